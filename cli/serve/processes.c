#include "cli/serve/processes.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>

#include "base/base64.h"
#include "base/thread.h"

enum {
	LISTENER_LIMIT = 8
};

struct process {
	LIST_ENTRY(process) link;
	struct processes *processes;
	char *sandbox;
	json_t *about;
	struct job job;
	int listeners[LISTENER_LIMIT]; /* or -1 */
};

static void unlock(struct processes **processes)
{
	int error = errno;

	pthread_mutex_unlock(&(*processes)->lock);
	errno = error;
}

#define LOCK(of)                                                \
	CLEANUP(unlock) struct processes *locked UNUSED = (of); \
	pthread_mutex_lock(&locked->lock)

static bool send_event(int fd, const json_t *event)
{
	AUTO_FREE char *text = json_dumps(event, JSON_COMPACT);
	AUTO_FREE char *line = xformat("{\"event\":%s}\n", text);

	return link_print(&(struct link){ fd }, line);
}

/* A copy, since sending may take long, and the place be given to another meanwhile. */
static int copy_listener(struct process *process, size_t index)
{
	LOCK(process->processes);
	int fd = process->listeners[index];

	return fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

static void tell(struct process *process, json_t *event)
{
	for (size_t i = 0; i < LISTENER_LIMIT; i++) {
		AUTO_CLOSE int fd = copy_listener(process, i);

		if (fd >= 0)
			send_event(fd, event);
	}
	json_decref(event);
}

static void pass_output(struct process *process, struct pollfd *polled, const char *name)
{
	char data[32 * KIB];
	ssize_t size = polled->revents ? read(polled->fd, data, sizeof(data)) : 0;
	AUTO_FREE char *text = size > 0 ? base64_encode(data, (size_t)size) : NULL;

	if (text)
		tell(process, json_pack("{s{ss}}", "data", name, text));
	else if (polled->revents)
		polled->fd = -1;
}

static void tell_end(struct process *process)
{
	const struct task_outcome *outcome = &process->job.outcome;
	AUTO_FREE char *note = NULL;
	int status = outcome_explain(outcome, &note);
	AUTO_FREE char *words = xformat("exit status %d", status);

	/* Without an end, the client learns that the sandbox has gone. */
	if (outcome->ending != ENDING_STOPPED)
		tell(process, json_pack("{s{si sb ss so*}}", "end", "exitCode", status, "exited",
					true, "status", words, "error",
					status ? json_escaped(note ?: words) : NULL));
}

static void leave(struct process *process)
{
	LOCK(process->processes);

	LIST_REMOVE(process, link);
}

static void free_process(struct process *process)
{
	job_close(&process->job);
	FOR_EACH(fd, process->listeners)
		close_fd(fd);
	json_decref(process->about);
	free(process->sandbox);
	free(process);
}

/* Once it has exited, the guest has sent all of its output, and ends both streams. */
static void *follow(void *argument)
{
	struct process *process = argument;
	struct job *job = &process->job;
	struct pollfd polls[] = { { job->output.fd, POLLIN },
				  { job->task.streams[STDERR_FILENO], POLLIN },
				  { job->task.control_fd, POLLIN } };

	while (!job->has_ended || polls[0].fd >= 0 || polls[1].fd >= 0) {
		if (poll(polls, ARRAY_SIZE(polls),
			 job->has_ended ? LINK_PATIENCE_SECONDS * 1000 : -1) == 0)
			break;
		pass_output(process, &polls[0], job->task.has_terminal ? "pty" : "stdout");
		pass_output(process, &polls[1], "stderr");
		if (polls[2].revents)
			job_hear(job);
		if (job->has_ended)
			polls[2].fd = -1;
	}
	leave(process);
	tell_end(process);
	free_process(process);
	return NULL;
}

static int add_listener(struct process *process)
{
	AUTO_JSON *start = json_pack("{s{si}}", "start", "pid", process->job.task.id);
	int pair[2];

	FOR_EACH(fd, process->listeners) {
		if (*fd >= 0 && poll(&(struct pollfd){ *fd }, 1, 0) == 0)
			continue;
		close_fd(fd);
		if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
			return -1;
		*fd = pair[0];
		send_event(*fd, start);
		return pair[1];
	}
	errno = EUSERS;
	return -1;
}

static int begin_following(struct process *process)
{
	LOCK(process->processes);
	AUTO_CLOSE int listener = add_listener(process);

	if (listener < 0 || !thread_try_start(follow, process))
		return -1;
	LIST_INSERT_HEAD(&process->processes->all, process, link);
	return take_fd(&listener);
}

int processes_adopt(struct processes *processes, const char *sandbox, struct job *job,
		    json_t *about)
{
	struct process *process = xalloc(sizeof(*process));

	*process = (struct process){ {}, processes, xstrdup(sandbox), json_deep_copy(about), *job };
	*job = (struct job){
		{ .streams = { -1, -1, -1 }, .control_fd = -1 }, { -1 }, { -1 }, true
	};
	json_object_set_new(process->about, "pid", json_integer(process->job.task.id));
	FOR_EACH(fd, process->listeners)
		*fd = -1;

	int listener = begin_following(process), error = errno;

	if (listener < 0)
		free_process(process);
	errno = error;
	return listener;
}

json_t *processes_list(struct processes *processes, const char *sandbox)
{
	LOCK(processes);
	json_t *list = json_array();
	const struct process *process;

	LIST_FOREACH(process, &processes->all, link)
		if (equal(process->sandbox, sandbox))
			json_array_insert_new(list, 0, json_deep_copy(process->about));
	return list;
}

static struct process *find(struct processes *processes, const char *sandbox,
			    const json_t *selector)
{
	const char *key = json_object_get(selector, "pid") ? "pid" : "tag";
	struct process *process;

	LIST_FOREACH(process, &processes->all, link)
		if (equal(process->sandbox, sandbox) &&
		    json_equal(json_object_get(process->about, key),
			       json_object_get(selector, key)))
			return process;
	errno = ESRCH;
	return NULL;
}

int processes_listen(struct processes *processes, const char *sandbox, const json_t *selector)
{
	LOCK(processes);
	struct process *process = find(processes, sandbox, selector);

	return process ? add_listener(process) : -1;
}

int processes_open_input(struct processes *processes, const char *sandbox, const json_t *selector)
{
	LOCK(processes);
	const struct process *process = find(processes, sandbox, selector);

	return process ? fcntl(process->job.input.fd, F_DUPFD_CLOEXEC, 0) : -1;
}

bool processes_signal(struct processes *processes, const char *sandbox, const json_t *selector,
		      int number)
{
	LOCK(processes);
	const struct process *process = find(processes, sandbox, selector);

	if (process)
		client_signal(&process->job.task, number);
	return process;
}

bool processes_resize(struct processes *processes, const char *sandbox, const json_t *selector,
		      struct winsize window)
{
	LOCK(processes);
	const struct process *process = find(processes, sandbox, selector);

	if (process)
		client_resize(&process->job.task, window);
	return process;
}

void processes_kill_all(struct processes *processes, const char *sandbox)
{
	LOCK(processes);
	const struct process *process;

	LIST_FOREACH(process, &processes->all, link)
		if (equal(process->sandbox, sandbox))
			client_signal(&process->job.task, SIGKILL);
}
