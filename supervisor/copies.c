#include "supervisor/copies.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/io.h"
#include "base/path.h"
#include "policy/outside.h"
#include "policy/trusted.h"
#include "protocol/tree.h"
#include "supervisor/request_policy.h"
#include "supervisor/supervisor.h"
#include "workspace/copy.h"
#include "workspace/route.h"

enum {
	COMPLAINT_LIMIT = 8 * KIB,
	LINE_LIMIT = 8, /* of each end's complaints */
	NOTICE_LIMIT = 20,
};

static char *check_readable(const struct policy *policy, const char *path)
{
	const struct entry *denial =
		outside_find_denial(policy, path, false) ?: outside_find_denial(policy, path, true);

	return denial ? xformat("cannot copy %s: no guest may read %s (%s)", path, denial->value,
				denial->place)
		      : NULL;
}

/* Sets `*path` to the real path of the host's end. `policy` is the request's. */
static char *find_host_end(const struct control_request *request, const struct policy *vm,
			   const struct policy *policy, char **path)
{
	bool outward = request->header.kind == CONTROL_COPY_OUT;
	const char *source = request->command.items[0];
	const char *given = outward ? request->command.items[1] : source;

	if (*given != '/' && request->folder.count == 0)
		return xformat("the current folder is gone; name %s by its whole path", given);

	AUTO_FREE char *whole =
		*given == '/' ? xstrdup(given) : xformat("%s/%s", request->folder.items[0], given);

	if (path_escapes(&vm->writable, whole))
		return xformat(
			"%s leads out of the workspace by a symlink in it; name its real path",
			given);
	*path = outward ? tree_find_target(source, whole) : path_real(whole);
	if (!*path || strlen(*path) >= PATH_MAX)
		return xformat("%.500s leads nowhere", given);
	return outward ? NULL : check_readable(vm, *path) ?: check_readable(policy, *path);
}

static char *launch_guest_end(struct supervisor *supervisor, const struct control_request *request,
			      const struct policy *policy, struct exec **exec, int streams[3])
{
	AUTO_CONTROL_REQUEST task = {};

	strings_add(&task.command, GUEST_TOOLS "/" GUEST_COPY_COMMAND);
	strings_add(&task.command, request->command.items[0]);
	if (request->header.kind == CONTROL_COPY_IN)
		strings_add(&task.command, request->command.items[1]);
	strings_add_all(&task.folder, &request->folder);
	return execs_launch(supervisor, &task, policy, exec, streams);
}

static bool launch_host_end(struct copy *copy, enum child_kind kind)
{
	struct copy_settings *settings = copy->settings;
	struct spawn spawn = child_prepare(kind, settings, sizeof(*settings));
	struct child child;

	spawn.other_uid = settings->sharing.owner_uid;
	spawn.other_gid = settings->sharing.owner_gid;
	settings->stream_fd = spawn_give(&spawn, fcntl(copy->stream_fd, F_DUPFD_CLOEXEC, 0));
	if (settings->stream_fd < 0 || !spawn_try(&spawn, &child))
		return false;
	copy->role = &child_roles[kind];
	copy->pid = child.pid;
	copy->reports = (struct channel){ .fd = child.report_fd, .limit = REPORT_SIZE_LIMIT };
	copy->complaints[0].fd = child.output_fd;
	FOR_EACH(complaints, copy->complaints)
		set_nonblocking(complaints->fd);
	return true;
}

static void release(struct copy *copy)
{
	exec_forget(copy->exec);
	copy->exec = NULL;
	free(copy->settings);
	close_fd(&copy->client_fd);
	close_fd(&copy->stream_fd);
	channel_close(&copy->reports);
	FOR_EACH(complaints, copy->complaints) {
		close_fd(&complaints->fd);
		buffer_free(&complaints->text);
	}
}

static char *launch(struct supervisor *supervisor, const struct control_request *request,
		    const struct policy *policy, const char *path, struct copy *copy)
{
	bool outward = request->header.kind == CONTROL_COPY_OUT;
	struct exec *exec = NULL;
	int streams[3];
	char *problem = launch_guest_end(supervisor, request, policy, &exec, streams);

	if (!exec)
		return problem;
	close(streams[outward ? STDIN_FILENO : STDOUT_FILENO]);
	*copy = (struct copy){ .exec = exec,
			       .client_fd = -1,
			       .settings = xalloc(sizeof(*copy->settings)),
			       .reports.fd = -1,
			       .stream_fd = streams[outward ? STDOUT_FILENO : STDIN_FILENO],
			       .complaints = { { -1 }, { streams[STDERR_FILENO] } } };
	if (outward)
		copy_plan_writer(copy->settings, &supervisor->sharing, path);
	else
		copy_plan_reader(copy->settings, &supervisor->sharing, path);
	if (launch_host_end(copy, outward ? CHILD_WRITER : CHILD_READER))
		return NULL;
	problem = xformat("cannot start a process for the copy: %m");
	release(copy);
	return problem;
}

char *copies_start(struct supervisor *supervisor, const struct control_request *request,
		   int *client_fd)
{
	const struct request_terms terms = { (const char *const[]){ "root", NULL },
					     .reads_user_files = true };
	const struct policy *vm = &supervisor->boot->policy;
	AUTO_FREE char *path = NULL;
	struct copy *copy = NULL;

	FOR_EACH(place, supervisor->copies.items)
		if (!place->exec)
			copy = place;
	if (!copy)
		return xformat("it has %d copies under way, which is the limit", COPY_LIMIT);
	if (request->command.count != 2)
		return xstrdup("a copy needs a source and a target");

	AUTO_POLICY policy;
	char *problem = request_policy_make(&policy, vm, &terms, &request->options);

	if (!problem)
		problem = find_host_end(request, vm, &policy, &path);
	if (!problem)
		problem = launch(supervisor, request, &policy, path, copy);
	if (problem)
		return problem;
	copy->client_fd = take_fd(client_fd);
	control_send_text(copy->client_fd, REPLY_DONE, "");
	return NULL;
}

static void take_report(struct audit *audit, struct copy *copy, struct report *report)
{
	const struct sharing *sharing = &copy->settings->sharing;
	const char *format = "left out %s: %s";

	if (report->kind == REPORT_WANT_PATH) {
		if (copy->reports.output.size < REPORT_SIZE_LIMIT)
			route_answer(sharing, &copy->reports, report->fields[0]);
		return;
	}
	if (report->kind == REPORT_REFERENCED)
		format = "review %s: the copy changed it, and %s points to it";
	if (report->kind == REPORT_UNSCANNED)
		format = "cannot tell what %s points to: %s";

	/* The guard gives a path from its first share, which need not be the VM's workspace. */
	AUTO_FREE char *path = path_join(sharing_workspace(sharing), report->fields[0]);
	AUTO_FREE char *text = xformat(format, path, report->fields[1]);

	report->fields[0] = path;
	audit_record(audit, report);
	if (copy->notice_count <= NOTICE_LIMIT)
		control_send_text(
			copy->client_fd, REPLY_NOTICE,
			copy->notice_count++ < NOTICE_LIMIT ? text : "and more; see 'hutch log'");
}

static void read_reports(struct audit *audit, struct copy *copy)
{
	struct message message;
	struct report report;

	channel_fill(&copy->reports);
	while (channel_next(&copy->reports, &message))
		if (report_read(&message, &report) && copy->role->reports & BIT(report.kind))
			take_report(audit, copy, &report);
	channel_flush(&copy->reports);
}

/* Keeps only the start. */
static void read_complaints(struct complaints *complaints)
{
	char data[COMPLAINT_LIMIT];
	ssize_t got = read(complaints->fd, data, sizeof(data));

	if (got > 0)
		buffer_append(&complaints->text, data,
			      MIN((size_t)got, COMPLAINT_LIMIT - complaints->text.size));
	else if (got == 0 || errno != EAGAIN)
		close_fd(&complaints->fd);
}

/* Each line starts with the name of the process that printed it. */
static void pass_on_complaints(const struct copy *copy, struct complaints *complaints)
{
	AUTO_STRINGS struct strings lines = {};

	read_complaints(complaints);
	strings_add_split(&lines, complaints->text.data ?: "", "\n");
	for (size_t i = 0; i < lines.count && i < LINE_LIMIT; i++) {
		const char *line = lines.items[i];
		const char *colon = after_prefix(line, "hutch-") ? strstr(line, ": ") : NULL;

		control_send_text(copy->client_fd, REPLY_NOTICE, colon ? colon + 2 : line);
	}
}

static void finish(struct copy *copy)
{
	bool whole = copy->child_succeeded && copy->exec->task.outcome.status == 0;

	FOR_EACH(complaints, copy->complaints)
		pass_on_complaints(copy, complaints);
	control_send_reply(
		copy->client_fd,
		&(struct control_reply){
			.kind = REPLY_ENDED,
			.outcome = { ENDING_EXITED, whole ? EXIT_SUCCESS : EXIT_FAILURE } });
	release(copy);
}

/* Both ends find the stream at its end. A writer then removes the file that it has begun. */
static void cut_off(struct copy *copy)
{
	shutdown(copy->stream_fd, SHUT_RDWR);
	if (!copy->deadline)
		copy->deadline = now_ms() + copy->role->patience_ms;
}

/* The signal does nothing to a child that is exiting, and ends one that has only hung up. */
static void reap(struct copy *copy)
{
	int status;

	kill(copy->pid, SIGKILL);
	copy->child_succeeded = waitpid(copy->pid, &status, 0) == copy->pid && status == 0;
	copy->pid = 0;
	channel_close(&copy->reports);
	close_fd(&copy->stream_fd);
	/* A task's output outlasts its stream, so a sender would not notice by itself. */
	if (!copy->child_succeeded && copy->role == &child_roles[CHILD_WRITER])
		task_signal(&copy->exec->task, SIGHUP);
}

static void turn_copy(struct audit *audit, struct copy *copy, struct loop *loop)
{
	const struct task_outcome *guest = &copy->exec->task.outcome;

	if (loop_take_ready(loop, copy->client_fd))
		close_fd(&copy->client_fd);
	if (loop_take_ready(loop, copy->reports.fd))
		read_reports(audit, copy);
	FOR_EACH(complaints, copy->complaints)
		if (loop_take_ready(loop, complaints->fd))
			read_complaints(complaints);
	if (copy->pid && (copy->reports.closed || (copy->deadline && now_ms() >= copy->deadline)))
		reap(copy);
	if (copy->client_fd < 0 || guest->ending != ENDING_NONE)
		cut_off(copy);
	if (!copy->pid && (copy->deadline || guest->status >= 0))
		finish(copy);
}

void copies_watch(const struct copies *copies, struct loop *loop)
{
	FOR_EACH(copy, copies->items) {
		if (!copy->exec)
			continue;
		loop_watch(loop, copy->client_fd);
		loop_watch_channel(loop, &copy->reports);
		FOR_EACH(complaints, copy->complaints)
			loop_watch(loop, complaints->fd);
		loop_wake_at(loop, copy->deadline);
	}
}

void copies_turn(struct supervisor *supervisor, struct loop *loop)
{
	FOR_EACH(copy, supervisor->copies.items)
		if (copy->exec)
			turn_copy(&supervisor->dispatch.audit, copy, loop);
}

void copies_close(struct supervisor *supervisor)
{
	FOR_EACH(copy, supervisor->copies.items) {
		if (copy->exec) {
			close_fd(&copy->client_fd);
			cut_off(copy);
		}
	}
	FOR_EACH(copy, supervisor->copies.items) {
		while (copy->exec) {
			struct loop loop = {};

			copies_watch(&supervisor->copies, &loop);
			loop_wait(&loop);
			copies_turn(supervisor, &loop);
		}
	}
}
