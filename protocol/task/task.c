#include "protocol/task/task.h"

#include <signal.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>

#include "base/io.h"
#include "base/log.h"

enum {
	GRACE_MS = 2000, /* after SIGTERM, and again after SIGKILL */
	/* Instead of the second, for a VM whose disk lasts, and has to be written out. */
	SYNC_MS = 20000,
	NOTICE_LIMIT = 1024,
	BACKLOG_LIMIT = 1 * MIB, /* of messages that the guest does not read */
};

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

void task_block_signals(void)
{
	sigset_t set = handled_signals();

	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGTTIN, SIG_IGN);
	signal(SIGTTOU, SIG_IGN);
	sigprocmask(SIG_BLOCK, &set, NULL);
}

static void enter_phase(struct task *task, enum phase phase, uint64_t limit_ms)
{
	task->phase = phase;
	task->deadline = limit_ms ? now_ms() + (int64_t)limit_ms : 0;
}

void task_open(struct task *task, const int streams[GUEST_PORT_COUNT], uint64_t boot_timeout_ms)
{
	sigset_t signals = handled_signals();

	memcpy(task->sockets, streams, sizeof(task->sockets));
	task->control =
		(struct channel){ .fd = streams[GUEST_PORT_CONTROL], .limit = NOTICE_LIMIT };
	task->streams.done_fd = -1;
	task->status = -1;
	task->backlog_limit = BACKLOG_LIMIT;
	task->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	if (task->signal_fd < 0)
		die("cannot watch for signals: %m");
	if (!task->idle)
		terminal_init(&task->terminal);
	enter_phase(task, PHASE_BOOTING, boot_timeout_ms);
}

void task_tell(struct task *task, enum guest_message type, const void *data, size_t size)
{
	if (task->control.output.size < task->backlog_limit)
		channel_put(&task->control, type, data, size);
}

static void send_window(struct task *task)
{
	struct winsize window;

	if (task->terminal.descriptors && ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0)
		task_tell(task, GUEST_RESIZE, &window, sizeof(window));
}

void task_start(struct task *task, struct guest_start start)
{
	task->phase = PHASE_PREPARING;
	task->backlog_limit += task->control.output.size;
	send_window(task);
	start.terminals |= task->terminal.descriptors;
	channel_put(&task->control, GUEST_START, &start, sizeof(start));
}

static void begin_running(struct task *task)
{
	enter_phase(task, PHASE_RUNNING, task->timeout_ms);
	if (task->idle) {
		task->outputs_ended = 2;
		return;
	}
	terminal_make_raw(&task->terminal);
	task->streams.detachable = task->detachable && task->terminal.descriptors;
	streams_start(&task->streams, task->sockets);
}

void task_take(struct task *task, const struct message *message)
{
	uint8_t status;

	if (message->type == GUEST_HELLO && task->phase == PHASE_BOOTING)
		task->phase = PHASE_BOOTED;
	else if (message->type == GUEST_STARTED && task->phase == PHASE_PREPARING)
		begin_running(task);
	else if (message->type == GUEST_NOTICE && !task->notice)
		task->notice = message_text(message);
	else if (message->type == GUEST_EXITED && task->phase >= PHASE_RUNNING &&
		 message_get(message, &status, sizeof(status)))
		task->status = status;
}

static void signal_task(struct task *task, int number)
{
	task_tell(task, GUEST_SIGNAL, &number, sizeof(number));
}

void task_stop(struct task *task, uint64_t grace_ms)
{
	task->stop_signal = task->stop_signal ?: SIGTERM;
	if (task->phase < PHASE_RUNNING) {
		task->ending = ENDING_SIGNALLED;
	} else if (task->phase == PHASE_RUNNING) {
		signal_task(task, SIGTERM);
		enter_phase(task, PHASE_STOPPING, grace_ms);
	}
}

static void meet_deadline(struct task *task)
{
	if (task->phase < PHASE_RUNNING) {
		task->ending = ENDING_NO_BOOT;
	} else if (task->phase == PHASE_RUNNING) {
		task->timed_out = true;
		signal_task(task, SIGTERM);
		enter_phase(task, PHASE_STOPPING, GRACE_MS);
	} else if (task->phase == PHASE_STOPPING) {
		signal_task(task, SIGKILL);
		enter_phase(task, PHASE_KILLING, task->idle ? SYNC_MS : GRACE_MS);
	} else {
		task->ending = task->timed_out ? ENDING_TIMED_OUT : ENDING_SIGNALLED;
	}
}

/* A task may take its time over one SIGTERM. A second, or a lost terminal, ends it. */
static void forward_signal(struct task *task, int number)
{
	bool ends = number == SIGHUP || (number == SIGTERM && task->stop_signal);

	if (task->phase < PHASE_RUNNING || task->status >= 0) {
		task->stop_signal = number;
		task->ending = ENDING_SIGNALLED;
	} else if (task->idle) {
		task_stop(task, TASK_STOP_MS);
	} else if (task->detachable && number == SIGHUP) {
		task->ending = ENDING_DETACHED;
	} else {
		if (number == SIGHUP || number == SIGTERM)
			task->stop_signal = number;
		signal_task(task, number);
		if (ends && task->phase == PHASE_RUNNING)
			enter_phase(task, PHASE_STOPPING, GRACE_MS);
	}
}

static void take_signal(struct task *task)
{
	struct signalfd_siginfo info;

	if (read(task->signal_fd, &info, sizeof(info)) != sizeof(info))
		return;
	switch (info.ssi_signo) {
	case SIGCHLD:
		task->child_ended = true;
		break;
	case SIGTSTP:
		terminal_restore(&task->terminal);
		raise(SIGSTOP);
		break;
	case SIGCONT:
		if (task->phase >= PHASE_RUNNING)
			terminal_make_raw(&task->terminal);
		/* fall through */
	case SIGWINCH:
		if (task->phase >= PHASE_PREPARING)
			send_window(task);
		break;
	default:
		forward_signal(task, (int)info.ssi_signo);
	}
}

void task_watch(const struct task *task, struct loop *loop)
{
	loop_watch(loop, task->signal_fd);
	loop_watch(loop, task->streams.done_fd);
	loop_watch_channel(loop, &task->control);
	loop_wake_at(loop, task->deadline);
}

bool task_next(struct task *task, struct loop *loop, struct message *message)
{
	return channel_next(&task->control, message) ||
	       (loop_take_ready(loop, task->control.fd) && channel_fill(&task->control) &&
		channel_next(&task->control, message));
}

static void take_stream_events(struct task *task)
{
	eventfd_t events = 0;

	eventfd_read(task->streams.done_fd, &events);
	task->outputs_ended += events % STREAM_BROKEN;
	/* Its outputs outlast these streams, so it would not notice by itself. */
	if (task->detachable && events % STREAM_DETACHED >= STREAM_BROKEN)
		signal_task(task, SIGPIPE);
	if (events >= STREAM_DETACHED)
		task->ending = ENDING_DETACHED;
}

void task_turn(struct task *task, const struct loop *loop)
{
	if (loop_is_ready(loop, task->streams.done_fd))
		take_stream_events(task);
	if (loop_is_ready(loop, task->signal_fd))
		take_signal(task);
	if (task->deadline && now_ms() >= task->deadline)
		meet_deadline(task);
	channel_flush(&task->control);
	if (task->status >= 0 && task->outputs_ended == 2)
		task->ending = task->timed_out ? ENDING_TIMED_OUT : ENDING_EXITED;
}

void task_close(struct task *task)
{
	terminal_restore(&task->terminal);
}

void task_unblock_signals(const struct task *task)
{
	sigset_t signals = handled_signals();

	/* That one has had its effect, and a lost terminal sends more. */
	if (task->ending == ENDING_DETACHED)
		sigdelset(&signals, SIGHUP);
	sigprocmask(SIG_UNBLOCK, &signals, NULL);
	if (task->phase >= PHASE_RUNNING &&
	    (task->ending != ENDING_EXITED || task->status > EXIT_SIGNAL_BASE))
		terminal_leave_full_screen(&task->terminal);
}

int task_explain(const struct task *task)
{
	int error = task->streams.streams[STDOUT_FILENO].error
			    ?: task->streams.streams[STDERR_FILENO].error;

	if (task->ending == ENDING_SIGNALLED)
		return EXIT_SIGNAL_BASE + task->stop_signal;
	if (task->ending == ENDING_TIMED_OUT) {
		say("the task was ended after its --timeout of %g s",
		    (double)task->timeout_ms / 1000);
		return EXIT_TIMEOUT;
	}
	if (task->notice)
		say("%s", task->notice);
	if (!error || task->stop_signal)
		return task->status;
	say("cannot write the task's output: %s", strerror(error));
	return EXIT_HUTCH;
}
