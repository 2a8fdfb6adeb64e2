#include "protocol/task/stdio.h"

#include <signal.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>

#include "base/log.h"

static sigset_t handled_signals(void)
{
	static const int numbers[] = { SIGCHLD, SIGWINCH, SIGTSTP, SIGCONT, SIGHUP, SIGINT,
				       SIGQUIT, SIGTERM,  SIGUSR1, SIGUSR2, SIGALRM };
	struct sigaction action;
	sigset_t set;

	sigemptyset(&set);
	/* Under nohup, SIGHUP stays ignored. */
	FOR_EACH(number, numbers)
		if (*number != SIGHUP ||
		    (sigaction(SIGHUP, NULL, &action) == 0 && action.sa_handler != SIG_IGN))
			sigaddset(&set, *number);
	return set;
}

void stdio_block_signals(void)
{
	sigset_t set = handled_signals();

	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGTTIN, SIG_IGN);
	signal(SIGTTOU, SIG_IGN);
	sigprocmask(SIG_BLOCK, &set, NULL);
}

void stdio_open(struct stdio *stdio, bool has_streams)
{
	sigset_t signals = handled_signals();

	*stdio = (struct stdio){ .streams.done_fd = -1,
				 .signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK) };
	if (stdio->signal_fd < 0)
		die("cannot watch for signals: %m");
	if (has_streams)
		terminal_init(&stdio->terminal);
}

void stdio_start(struct stdio *stdio, const int sockets[3], bool detachable)
{
	stdio->started = true;
	stdio->outputs_open = 2;
	stdio->streams.detachable = detachable && stdio->terminal.descriptors;
	terminal_make_raw(&stdio->terminal);
	if (!streams_start(&stdio->streams, sockets))
		stdio->error = errno;
}

struct winsize stdio_window(const struct stdio *stdio)
{
	struct winsize window = {};

	if (stdio->terminal.descriptors)
		ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
	return window;
}

void stdio_watch(const struct stdio *stdio, struct loop *loop)
{
	loop_watch(loop, stdio->signal_fd);
	loop_watch(loop, stdio->streams.done_fd);
}

static void take_signal(struct stdio *stdio, struct stdio_events *events)
{
	struct signalfd_siginfo info;

	if (read(stdio->signal_fd, &info, sizeof(info)) != sizeof(info))
		return;
	switch (info.ssi_signo) {
	case SIGCHLD:
		events->child_ended = true;
		break;
	case SIGTSTP:
		terminal_restore(&stdio->terminal);
		raise(SIGSTOP);
		break;
	case SIGCONT:
		if (stdio->started)
			terminal_make_raw(&stdio->terminal);
		/* fall through */
	case SIGWINCH:
		events->resized = stdio->terminal.descriptors;
		break;
	default:
		events->signal = (int)info.ssi_signo;
	}
}

struct stdio_events stdio_turn(struct stdio *stdio, const struct loop *loop)
{
	struct stdio_events events = {};
	eventfd_t sum = 0;

	if (loop_is_ready(loop, stdio->streams.done_fd))
		eventfd_read(stdio->streams.done_fd, &sum);
	stdio->outputs_open -= sum % STREAM_BROKEN;
	events.output_broken = sum % STREAM_DETACHED >= STREAM_BROKEN;
	events.detached = sum >= STREAM_DETACHED;
	if (loop_is_ready(loop, stdio->signal_fd))
		take_signal(stdio, &events);
	return events;
}

void stdio_close(struct stdio *stdio)
{
	terminal_restore(&stdio->terminal);
}

void stdio_unblock_signals(const struct stdio *stdio, const struct task_outcome *outcome)
{
	sigset_t signals = handled_signals();

	/* These have had their effect. A lost terminal sends more, and so does timeout(1). */
	if (outcome->ending == ENDING_DETACHED) {
		sigdelset(&signals, SIGHUP);
		sigdelset(&signals, SIGTERM);
	}
	sigprocmask(SIG_UNBLOCK, &signals, NULL);
	if (stdio->started &&
	    (outcome->ending != ENDING_EXITED || outcome->status > EXIT_SIGNAL_BASE))
		terminal_leave_full_screen(&stdio->terminal);
}

int stdio_explain(const struct stdio *stdio, const struct task_outcome *outcome)
{
	int error = stdio->streams.streams[STDOUT_FILENO].error
			    ?: stdio->streams.streams[STDERR_FILENO].error;

	if (stdio->error) {
		say("cannot start a thread for the task's streams: %s; check the limit on "
		    "processes",
		    strerror(stdio->error));
		return EXIT_HUTCH;
	}

	AUTO_FREE char *note = NULL;
	int status = outcome_explain(outcome, &note);

	if (note)
		say("%s", note);
	if (!error || outcome->stop_signal || outcome->ending != ENDING_EXITED)
		return status;
	say("cannot write the task's output: %s", strerror(error));
	return EXIT_HUTCH;
}
