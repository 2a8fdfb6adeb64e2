/* The life of a running task: its streams, its signals and its status. */
#include <fcntl.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/io.h"
#include "base/log.h"
#include "guest-init/init.h"

void session_connect_streams(uint32_t first, int streams[3])
{
	for (enum guest_port port = GUEST_PORT_STDIN; port <= GUEST_PORT_STDERR; port++)
		streams[port] = host_connect(first + port);
}

void session_connect(struct session *session, uint32_t first, int streams[3])
{
	session->control = (struct channel){ .fd = host_connect(first + GUEST_PORT_CONTROL),
					     .limit = 64 * MIB };
	message_send(session->control.fd, GUEST_HELLO, NULL, 0);
	session_connect_streams(first, streams);
}

void session_begin(struct session *session, struct task *task)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	if (getpid() != 1)
		sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	session->signals_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	session->task = task;
	session->status = -1;
	task_start(task, session->control.fd);
}

/* The terminal's output goes on the stream of standard output. */
void session_join(struct session *session, const int streams[3], bool lasting)
{
	struct task *task = session->task;

	for (int i = 0; i < 3; i++) {
		struct pump *pump = &session->pumps[i];
		int inner = lasting && i != STDIN_FILENO ? dup(task->pipes[i])
							 : take_fd(&task->pipes[i]);

		if (inner < 0 && i != STDERR_FILENO)
			inner = dup(task->terminal);
		/* What a closed output had left is still to be sent. */
		if (inner < 0 && i != STDIN_FILENO && pump->sent < pump->size)
			inner = open("/dev/null", O_RDONLY | O_CLOEXEC);
		set_nonblocking(streams[i]);
		pump->from = i == STDIN_FILENO ? streams[i] : inner;
		pump->to = i == STDIN_FILENO ? inner : streams[i];
		if (inner < 0)
			pump_end(pump);
	}
}

void session_reap(struct session *session, int flags)
{
	struct signalfd_siginfo info;
	int status;
	pid_t pid;

	while (read(session->signals_fd, &info, sizeof(info)) > 0)
		session->stopping |= info.ssi_signo == SIGTERM;
	while ((pid = waitpid(-1, &status, flags | __WALL)) > 0)
		if (pid == session->task->pid)
			session->status = WIFEXITED(status) ? WEXITSTATUS(status)
							    : EXIT_SIGNAL_BASE + WTERMSIG(status);
	if (pid < 0 && session->stopping && !session->task->pid)
		session->status = EXIT_SUCCESS;
}

/* A VM without a task of its own is stopped by signalling all that runs in it. */
static void take_signal(struct session *session, int number)
{
	if (session->task->pid) {
		task_signal(session->task, number);
		return;
	}
	session->stopping = true;
	kill(-1, number);
	kill(-1, SIGCONT); /* for what is stopped, as a snapshot's dockerd is */
	session_reap(session, WNOHANG);
}

/* A full-screen program draws itself anew only if the size changes. */
static void redraw(int terminal, struct winsize window)
{
	ioctl(terminal, TIOCSWINSZ, &(struct winsize){ window.ws_row, window.ws_col - 1 });
	poll(NULL, 0, 100);
	ioctl(terminal, TIOCSWINSZ, &window);
}

bool session_next(struct session *session, struct message *message)
{
	struct winsize window;
	int number;

	while (channel_next(&session->control, message)) {
		if (message->type == GUEST_RESIZE && message_get(message, &window, sizeof(window)))
			ioctl(session->task->terminal, TIOCSWINSZ, &window);
		else if (message->type == GUEST_REDRAW &&
			 message_get(message, &window, sizeof(window)))
			redraw(session->task->terminal, window);
		else if (message->type == GUEST_SIGNAL &&
			 message_get(message, &number, sizeof(number)))
			take_signal(session, number);
		else
			return true;
	}
	return false;
}

bool session_turn(struct session *session, int other_fd)
{
	struct pollfd polls[] = {
		pump_poll(&session->pumps[0]),
		pump_poll(&session->pumps[1]),
		pump_poll(&session->pumps[2]),
		{ session->control.closed ? -1 : session->control.fd, POLLIN },
		{ session->signals_fd, POLLIN },
		{ other_fd, POLLIN },
	};

	poll(polls, ARRAY_SIZE(polls), session->status < 0 ? -1 : 0);
	for (int i = 0; i < 3; i++)
		if (polls[i].revents && pump_move(&session->pumps[i]))
			pump_move(&session->pumps[i]);
	if (polls[3].revents)
		channel_fill(&session->control);
	if (polls[4].revents)
		session_reap(session, WNOHANG);
	return polls[5].revents;
}

/* The task has written its last, so a pump with nothing to read has ended. */
void session_finish(struct session *session)
{
	struct pump *out = &session->pumps[STDOUT_FILENO], *errors = &session->pumps[STDERR_FILENO];
	uint8_t status = (uint8_t)session->status;

	while (out->from >= 0 || errors->from >= 0) {
		for (struct pump *pump = out; pump <= errors; pump++) {
			while (pump_move(pump))
				;
			if (pump->sent == pump->size)
				pump_end(pump);
		}

		struct pollfd polls[] = { pump_poll(out), pump_poll(errors) };

		if (out->from >= 0 || errors->from >= 0)
			poll(polls, ARRAY_SIZE(polls), -1);
	}
	message_send(session->control.fd, GUEST_EXITED, &status, sizeof(status));
}
