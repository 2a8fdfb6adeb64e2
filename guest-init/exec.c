/*
 * Further tasks in a running VM. Each has a process that does for it what PID 1 does for the first.
 * When its streams go, the task carries on, and the end of its output is kept for the next attach.
 */
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/io.h"
#include "base/log.h"
#include "guest-init/init.h"

#define FIFO_FORMAT "/run/hutch-task-%u" /* on which the process hears of new streams */

enum {
	FIRST_CONTROL_FD = 3
};

static void tell_end(const struct session *session, uint32_t id, bool waits)
{
	const struct guest_task_end end = { id, (uint32_t)session->status, waits };

	message_send(FIRST_CONTROL_FD, GUEST_TASK_ENDED, &end, sizeof(end));
}

static void detach(struct session *session)
{
	channel_close(&session->control);
	FOR_EACH(pump, session->pumps)
		pump_end(pump);
}

/* The newest bytes stay in the pump. */
static void keep_output(struct session *session, int number)
{
	struct pump *pump = &session->pumps[number];
	int *from = session->task->pipes[number] >= 0 || number == STDERR_FILENO
			    ? &session->task->pipes[number]
			    : &session->task->terminal;
	char data[4 * KIB];
	ssize_t got = -1;

	for (int round = 0; round < 64 && (got = read(*from, data, sizeof(data))) > 0; round++) {
		size_t kept = MIN(pump->size - pump->sent, sizeof(pump->data) - (size_t)got);

		memmove(pump->data, pump->data + pump->size - kept, kept);
		memcpy(pump->data + kept, data, (size_t)got);
		pump->sent = 0;
		pump->size = kept + (size_t)got;
	}
	if (got == 0)
		close_fd(from);
}

/* Until there are new streams. */
static void stay_detached(struct session *session, uint32_t id, int fifo)
{
	const struct task *task = session->task;
	bool told = false;

	for (;;) {
		struct pollfd polls[] = { { fifo, POLLIN },
					  { session->signals_fd, POLLIN },
					  { task->terminal, POLLIN },
					  { task->pipes[1], POLLIN },
					  { task->pipes[2], POLLIN } };

		if (session->status >= 0 && !told)
			tell_end(session, id, true);
		told = session->status >= 0;
		if (session->status >= 0 && session->stopping)
			_exit(EXIT_SUCCESS);
		poll(polls, ARRAY_SIZE(polls), -1);
		session_reap(session, WNOHANG);
		keep_output(session, STDOUT_FILENO);
		keep_output(session, STDERR_FILENO);
		if (polls[0].revents)
			return;
	}
}

/* A full-screen program draws itself anew only if the size changes. */
static void attach(struct session *session, uint32_t first)
{
	struct task asked = {};
	int streams[3];

	session_connect(session, first, streams);
	settings_receive(&asked, &session->control);
	message_send(session->control.fd, GUEST_STARTED, NULL, 0);
	session_join(session, streams, true);
	if (!asked.window.ws_col)
		return;
	ioctl(session->task->terminal, TIOCSWINSZ,
	      &(struct winsize){ asked.window.ws_row, asked.window.ws_col - 1 });
	poll(NULL, 0, 100);
	ioctl(session->task->terminal, TIOCSWINSZ, &asked.window);
}

static void serve(struct task *task, const struct guest_exec *request, int fifo)
{
	struct session *session = xalloc(sizeof(*session));
	struct message unused;
	uint32_t first;
	int streams[3];

	session_connect(session, request->first_stream, streams);
	if (!settings_receive(task, &session->control)) {
		session->status = EXIT_HUTCH;
		tell_end(session, request->id, false);
		return;
	}
	session_begin(session, task);
	session_join(session, streams, true);
	for (bool taken = task->start.detached;; taken = false) {
		while (session->status < 0 && !session->control.closed && !taken) {
			while (session_next(session, &unused))
				;
			taken = session_turn(session, fifo);
		}
		if (session->status >= 0 && !taken) {
			tell_end(session, request->id, false);
			session_finish(session);
			return;
		}
		detach(session);
		stay_detached(session, request->id, fifo);
		if (!read_all(fifo, &first, sizeof(first)) || first == 0)
			return;
		attach(session, first);
	}
}

void exec_start(const struct session *first, const struct guest_exec *request)
{
	AUTO_FREE char *path = xformat(FIFO_FORMAT, request->id);
	struct task task = *first->task;

	if (fork() != 0)
		return;
	dup2(first->control.fd, FIRST_CONTROL_FD);
	close_range(FIRST_CONTROL_FD + 1, ~0U, 0);
	task.arguments = (struct strings){};
	task.prelude = NULL;
	mkfifo(path, 0600);
	serve(&task, request, open(path, O_RDWR | O_CLOEXEC));
	unlink(path);
	_exit(EXIT_SUCCESS);
}

/* If the task is no more, its streams are taken and closed, so that the client learns of that. */
void exec_attach(const struct session *first, const struct guest_exec *request)
{
	AUTO_FREE char *path = xformat(FIFO_FORMAT, request->id);
	AUTO_CLOSE int fifo = open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);

	if (write(fifo, &request->first_stream, sizeof(request->first_stream)) > 0 ||
	    !request->first_stream || fork() != 0)
		return;
	message_send(first->control.fd, GUEST_TASK_ENDED,
		     &(struct guest_task_end){ request->id, EXIT_HUTCH },
		     sizeof(struct guest_task_end));
	for (uint32_t port = 0; port < GUEST_PORT_COUNT; port++)
		close(host_connect(request->first_stream + port));
	_exit(EXIT_SUCCESS);
}
