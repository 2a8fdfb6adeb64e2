/* The life of a running task: its streams, its signals, and the end of everything it started. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/io.h"
#include "base/log.h"
#include "base/pump.h"
#include "guest-init/init.h"

struct session {
	struct task *task;
	struct channel *control;
	struct pump pumps[3];
	int children_fd;
	int status; /* the task's, or -1 while it runs */
};

/* The terminal's output goes on the stream of standard output. */
static void join_streams(struct session *session, const int streams[3])
{
	const struct task *task = session->task;

	for (int i = 0; i < 3; i++) {
		struct pump *pump = &session->pumps[i];
		int inner = task->pipes[i] >= 0 || i == STDERR_FILENO ? task->pipes[i]
								      : dup(task->terminal);

		set_nonblocking(streams[i]);
		pump->from = i == STDIN_FILENO ? streams[i] : inner;
		pump->to = i == STDIN_FILENO ? inner : streams[i];
		if (inner < 0)
			pump_end(pump);
	}
}

static void reap(struct session *session, int flags)
{
	int status;
	pid_t pid;

	while ((pid = waitpid(-1, &status, flags | __WALL)) > 0)
		if (pid == session->task->pid)
			session->status = WIFEXITED(status) ? WEXITSTATUS(status)
							    : EXIT_SIGNAL_BASE + WTERMSIG(status);
}

/* Setting only the modification time gives the file's watchers IN_MODIFY. */
static void replay_edit(const struct message *message)
{
	const struct timespec times[] = { { .tv_nsec = UTIME_OMIT },
					  { GUEST_REPLAY_SECONDS, GUEST_REPLAY_NANOSECONDS } };
	AUTO_FREE char *path = message_text(message);

	utimensat(AT_FDCWD, path, times, AT_SYMLINK_NOFOLLOW);
}

static void obey_host(struct session *session)
{
	struct message message;
	struct guest_forward forward;
	struct winsize window;
	int number;

	while (channel_next(session->control, &message)) {
		if (message.type == GUEST_RESIZE && message_get(&message, &window, sizeof(window)))
			ioctl(session->task->terminal, TIOCSWINSZ, &window);
		if (message.type == GUEST_SIGNAL && message_get(&message, &number, sizeof(number)))
			task_signal(session->task, number);
		if (message.type == GUEST_HOST_EDIT)
			replay_edit(&message);
		if (message.type == GUEST_FORWARD &&
		    message_get(&message, &forward, sizeof(forward)))
			forward_to_server(&forward);
	}
}

static void turn(struct session *session)
{
	struct pollfd polls[] = {
		pump_poll(&session->pumps[0]),
		pump_poll(&session->pumps[1]),
		pump_poll(&session->pumps[2]),
		{ .fd = session->control->closed ? -1 : session->control->fd, .events = POLLIN },
		{ .fd = session->children_fd, .events = POLLIN },
		{ .fd = session->task->agent, .events = POLLIN },
	};
	struct signalfd_siginfo signal_info;

	poll(polls, ARRAY_SIZE(polls), -1);
	for (int i = 0; i < 3; i++)
		if (polls[i].revents && pump_move(&session->pumps[i]))
			pump_move(&session->pumps[i]);
	if (polls[3].revents && channel_fill(session->control))
		obey_host(session);
	if (polls[4].revents && read(session->children_fd, &signal_info, sizeof(signal_info)) > 0)
		reap(session, WNOHANG);
	if (polls[5].revents)
		forward_to_agent(session->task->agent);
}

/* Nobody is left to write, so a pump with nothing to read has ended. */
static void drain(struct session *session)
{
	struct pump *out = &session->pumps[STDOUT_FILENO], *errors = &session->pumps[STDERR_FILENO];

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
}

uint8_t session_run(struct task *task, struct channel *control, const int streams[3])
{
	AUTO_FREE struct session *session = xalloc(sizeof(*session));
	sigset_t children;

	sigemptyset(&children);
	sigaddset(&children, SIGCHLD);
	sigprocmask(SIG_BLOCK, &children, NULL);
	session->children_fd = signalfd(-1, &children, SFD_CLOEXEC | SFD_NONBLOCK);
	session->task = task;
	session->control = control;
	session->status = -1;
	join_streams(session, streams);
	obey_host(session);
	reap(session, WNOHANG);
	while (session->status < 0)
		turn(session);

	/* A process writes its mapped pages back as it exits. syncfs waits for the last of them. */
	AUTO_CLOSE int workspace = open(task->workspace, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	kill(-1, SIGKILL);
	reap(session, 0);
	syncfs(workspace);
	drain(session);
	return (uint8_t)session->status;
}
