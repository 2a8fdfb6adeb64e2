/*
 * Further tasks in a running VM. Each has a process that does for it what PID 1 does for the first.
 * When its streams go, the task carries on, and its output waits until the host gives it new ones.
 */
#include <signal.h>
#include <sys/wait.h>

#include "base/io.h"
#include "guest-init/init.h"

static void attach(struct session *session, const struct guest_attach *request)
{
	int streams[3];

	FOR_EACH(pump, session->pumps)
		pump_end(pump);
	session_connect_streams(request->first_stream, streams);
	message_send(session->control.fd, GUEST_STARTED, NULL, 0);
	session_join(session, streams, true);
}

static void await_order(struct session *session)
{
	struct pollfd polls[] = { { session->control.fd, POLLIN },
				  { session->signals_fd, POLLIN } };

	poll(polls, ARRAY_SIZE(polls), -1);
	session_reap(session, WNOHANG);
	if (polls[0].revents)
		channel_fill(&session->control);
}

/* Until the host closes the control stream, or the VM stops. */
static void serve(struct session *session)
{
	struct guest_attach request;
	struct message message;

	for (bool is_finished = false; !is_finished || !session->stopping;) {
		while (session_next(session, &message))
			if (message.type == GUEST_ATTACH &&
			    message_get(&message, &request, sizeof(request))) {
				attach(session, &request);
				is_finished = false;
			}
		if (session->control.closed)
			return;
		if (session->status < 0) {
			session_turn(session, -1);
		} else if (is_finished) {
			await_order(session);
		} else {
			session_finish(session);
			is_finished = true;
		}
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
	if (settings_receive_until(&task, &session->control, GUEST_START)) {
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
