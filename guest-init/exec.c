/*
 * Further tasks in a running VM. Each has a process that does for it what PID 1 does for the first.
 * When its streams go, the task carries on, and the end of its output is kept for the next attach.
 */
#include <signal.h>
#include <sys/wait.h>

#include "base/io.h"
#include "guest-init/init.h"

static void detach(struct session *session)
{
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

static void turn_detached(struct session *session)
{
	const struct task *task = session->task;
	struct pollfd polls[] = { { session->control.fd, POLLIN },
				  { session->signals_fd, POLLIN },
				  { task->terminal, POLLIN },
				  { task->pipes[1], POLLIN },
				  { task->pipes[2], POLLIN } };

	poll(polls, ARRAY_SIZE(polls), -1);
	session_reap(session, WNOHANG);
	keep_output(session, STDOUT_FILENO);
	keep_output(session, STDERR_FILENO);
	if (polls[0].revents)
		channel_fill(&session->control);
}

/* A full-screen program draws itself anew only if the size changes. */
static void attach(struct session *session, const struct guest_attach *request)
{
	const struct winsize *window = &request->window;
	int streams[3];

	session_connect_streams(request->first_stream, streams);
	message_send(session->control.fd, GUEST_STARTED, NULL, 0);
	session_join(session, streams, true);
	if (!window->ws_col)
		return;
	ioctl(session->task->terminal, TIOCSWINSZ,
	      &(struct winsize){ window->ws_row, window->ws_col - 1 });
	poll(NULL, 0, 100);
	ioctl(session->task->terminal, TIOCSWINSZ, window);
}

/* Returns whether the task is attached afterwards. */
static bool take_orders(struct session *session, bool attached)
{
	struct guest_attach request;
	struct message message;

	while (session_next(session, &message)) {
		if (message.type != GUEST_ATTACH && message.type != GUEST_DETACH)
			continue;
		detach(session);
		attached = message_get(&message, &request, sizeof(request));
		if (attached)
			attach(session, &request);
	}
	return attached;
}

/* Until the host closes the control stream, or the VM stops. */
static void serve(struct session *session)
{
	bool attached = !session->task->start.detached, told = false;

	if (!attached)
		detach(session);
	for (;;) {
		attached = take_orders(session, attached);
		if (session->control.closed)
			return;
		if (session->status >= 0) {
			if (attached)
				session_finish(session);
			else if (!told)
				message_send(session->control.fd, GUEST_TASK_ENDED,
					     &(uint8_t){ (uint8_t)session->status }, 1);
			if (session->stopping)
				return;
			detach(session);
			attached = false;
			told = true;
		}
		if (attached)
			session_turn(session, -1);
		else
			turn_detached(session);
	}
}

void exec_start(const struct session *first, const struct guest_exec *request)
{
	if (fork() != 0)
		return;

	struct session *session = xalloc(sizeof(*session));
	struct task task = *first->task;
	int streams[3];

	close_range(STDERR_FILENO + 1, ~0U, 0);
	task.arguments = (struct strings){};
	task.preferences = (struct strings){};
	task.prelude = NULL;
	session_connect(session, request->first_stream, streams);
	if (settings_receive(&task, &session->control)) {
		if (task.preferences.count == 0)
			task.preferences = first->task->preferences;
		session_begin(session, &task);
		session_join(session, streams, true);
		serve(session);
		if (session->status < 0)
			task_signal(&task, SIGKILL);
	}
	_exit(EXIT_SUCCESS);
}
