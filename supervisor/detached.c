#include "supervisor/detached.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/digest.h"
#include "base/disk.h"
#include "base/io.h"
#include "base/log.h"
#include "protocol/folders.h"
#include "protocol/vms.h"
#include "supervisor/attempt.h"
#include "supervisor/supervisor.h"

enum {
	NOTIFY_SECONDS = 5
};

static json_t *path_to_json(const char *path)
{
	return json_string(path) ?: json_escaped(path);
}

json_t *detached_describe(const struct supervisor *supervisor, const struct attachment *attachment,
			  time_t started)
{
	const struct policy *policy = &supervisor->boot->policy;

	return json_pack("{ss ss sI sI sb so ss? sb}", "name", supervisor->clients.name, "run",
			 supervisor->dispatch.audit.run, "task", (json_int_t)attachment->task,
			 "started", (json_int_t)started, "terminal", attachment->has_terminal,
			 "workspace", path_to_json(policy->workspace), "copy",
			 policy->copy ? policy->name : NULL, "undo", !policy->no_undo);
}

/* A copy has given its name by now. */
static void settle_name(struct policy *policy)
{
	while (!policy->name) {
		AUTO_FREE char *random = digest_random(), *name = xformat("run-%.4s", random);

		policy->name = outputs_count_live(name) ? NULL : xstrdup(name);
	}
	insist(vms_check_name(policy->name));
	if (vms_exists(policy->name))
		die("%s is a long-lived VM; use 'hutch exec -d %s', or choose another name",
		    policy->name, policy->name);
	if (!policy->copy && attempts_exists(policy->name))
		die("there is a copy named %s; add --copy to work on it, or choose another name",
		    policy->name);
}

/* The record comes first, so that of two runs at once at least one sees the other. */
static void claim_name(struct output *output, const struct policy *policy)
{
	const char *name = policy->name;
	AUTO_FREE char *top = outputs_path("", "");

	if (!output_create(output, json_pack("{ss so}", "name", name, "project",
					     path_to_json(policy->workspace))))
		die("cannot keep the task's output in %s: %m; make room there, or set %s", top,
		    folder_variable(FOLDER_STATE));
	if (outputs_count_live(name) > 1)
		die("%s is still running; see 'hutch wait %s' and 'hutch kill %s', or choose "
		    "another "
		    "name",
		    name, name, name);
}

/* hutch's own all close on exec. */
static void list_inherited(struct strings *inherited)
{
	AUTO_STRINGS struct strings all = {};

	disk_list("/proc/self/fd", &all);
	for (size_t i = 0; i < all.count; i++)
		if (fcntl((int)strtol(all.items[i], NULL, 10), F_GETFD) == 0)
			strings_add(inherited, all.items[i]);
}

/* A task that could not start is not detached, so its caller gets the reason and the status. */
void detached_begin(struct supervisor *supervisor)
{
	struct detached *detached = supervisor->boot->detached;
	struct attachment *attachment = &detached->attachment;
	AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	relay_open(&attachment->relay, supervisor->launch.streams);
	if (*supervisor->task.outcome.notice)
		return;
	if (null < 0 || prctl(PR_SET_PDEATHSIG, 0) < 0 || setsid() < 0 ||
	    !output_update(&attachment->relay.output,
			   detached_describe(supervisor, attachment, supervisor->started)))
		die("cannot detach the task: %m");
	for (size_t i = 0; i < detached->inherited.count; i++)
		dup2(null, (int)strtol(detached->inherited.items[i], NULL, 10));
	approvals_leave_terminals(&supervisor->dispatch.approvals);
	write_all(detached->caller_fd, "", 1);
	close_fd(&detached->caller_fd);
}

char *detached_attach(struct supervisor *supervisor, const struct control_request *request,
		      int *client_fd)
{
	struct attachment *attachment = &supervisor->boot->detached->attachment;
	struct task *task = &supervisor->task;
	char *problem = attachment_replace(attachment, task, &request->header, client_fd);

	if (!problem)
		attachment_tell(attachment, REPLY_STARTED, task->outcome, ENDING_NONE);
	return problem;
}

void detached_end(struct supervisor *supervisor)
{
	struct detached *detached = supervisor->boot->detached;
	struct attachment *attachment = &detached->attachment;
	AUTO_FREE char *path = outputs_path(attachment->relay.output.id, OUTPUT_REPORT);

	relay_cut(&attachment->relay);
	relay_detach(&attachment->relay);
	/* However it ended, the client finds that in the report. */
	attachment_tell(attachment, REPLY_EXITED,
			(struct task_outcome){ .status = supervisor->task.outcome.status },
			ENDING_EXITED);
	if (detached->caller_fd >= 0)
		return;

	AUTO_CLOSE int report = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	dup2(report, STDERR_FILENO);
	/* It is read later and anywhere, so what it says must not depend on the folder. */
	if (chdir("/") < 0)
		say("cannot leave the current folder: %m");
}

static int supervise(struct boot *boot, struct detached *detached)
{
	struct output *output = &detached->attachment.relay.output;

	claim_name(output, &boot->policy);
	boot_open_images(boot);
	boot->name = boot->policy.name;
	boot->detached = detached;

	int status = boot_run(boot);

	if (detached->caller_fd >= 0)
		return status;
	output_finish(output, json_pack("{si}", "status", status));
	alarm(NOTIFY_SECONDS);
	if (!detached->attachment.has_streams)
		notice_show_end(
			&(struct notice_end){ &boot->policy.writable, boot->name, 0, status });
	return status;
}

static int await_start(const struct policy *policy, pid_t supervisor, int started_fd)
{
	const char *name = policy->name;
	int status;

	if (read_all(started_fd, &(char){ 0 }, 1)) {
		if (!policy->quiet)
			say("%s runs detached; see 'hutch output %s --follow', 'hutch attach %s' "
			    "and "
			    "'hutch wait %s'",
			    name, name, name, name);
		puts(name);
		return EXIT_SUCCESS;
	}
	if (waitpid(supervisor, &status, 0) != supervisor || !WIFEXITED(status))
		die("the supervisor of %s was killed before the task started", name);
	return WEXITSTATUS(status);
}

int detached_run(struct boot *boot)
{
	/* Never freed, like `boot`. */
	struct detached *detached = xalloc(sizeof(*detached));
	pid_t caller = getpid();
	int started[2];

	attempt_settle_name(&boot->policy, NULL);
	settle_name(&boot->policy);
	list_inherited(&detached->inherited);
	make_pipe(started);
	detached->attachment = (struct attachment){ .has_terminal = true, .client_fd = -1 };
	detached->caller_fd = started[1];

	pid_t pid = fork();

	if (pid < 0)
		die("cannot start the VM's supervisor: %m");
	close(started[pid > 0]);
	if (pid > 0) {
		strings_free(&detached->inherited);
		free(detached);
		return await_start(&boot->policy, pid, started[0]);
	}
	if (prctl(PR_SET_PDEATHSIG, SIGTERM) < 0 || getppid() != caller)
		_exit(EXIT_HUTCH);
	_exit(supervise(boot, detached));
}
