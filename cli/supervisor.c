/*
 * The guest is asked to do things, and is given a deadline where it matters. When one passes, the
 * VM is killed from outside, so nothing here depends on the guest's good will.
 *
 * While the task runs this thread prints nothing: a reader that has stopped taking standard error
 * would hold it up, and the deadlines with it.
 */
#include "cli/supervisor.h"

#include <signal.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <time.h>

#include "base/io.h"
#include "base/log.h"
#include "cli/children.h"
#include "cli/setup.h"
#include "cli/streams.h"
#include "cli/terminal.h"

enum {
	GRACE_MS = 2000, /* after SIGTERM, and again after SIGKILL */
	NOTICE_LIMIT = 1024,
	BACKLOG_LIMIT = 64 * KIB, /* of messages that the guest does not read */
};

enum phase {
	PHASE_BOOTING,
	PHASE_PREPARING,
	PHASE_RUNNING,
	PHASE_STOPPING, /* the task has been told to end */
	PHASE_KILLING,	/* guest-init has been told to kill it */
};

enum ending {
	ENDING_NONE,
	ENDING_EXITED,
	ENDING_SIGNALLED, /* hutch was, and the task did not get to end by itself */
	ENDING_TIMED_OUT,
	ENDING_NO_BOOT,
	ENDING_STOPPED, /* the VM, or one of its processes */
};

struct supervisor {
	const struct policy *policy;
	const struct buffer *setup;
	struct children children;
	struct channel control;
	struct streams streams;
	struct terminal terminal;
	int signal_fd;

	enum phase phase;
	int64_t deadline; /* or 0 */
	bool timed_out;
	int stop_signal; /* the last SIGTERM or SIGHUP, or 0 */
	int status;	 /* the task's, or -1 */
	uint64_t outputs_ended;
	char *notice;
	enum ending ending;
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

void supervisor_block_signals(void)
{
	sigset_t set = handled_signals();

	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGTTIN, SIG_IGN);
	signal(SIGTTOU, SIG_IGN);
	sigprocmask(SIG_BLOCK, &set, NULL);
}

static void tell_guest(struct supervisor *supervisor, enum guest_message type, const void *data,
		       size_t size)
{
	if (supervisor->control.output.size < supervisor->setup->size + BACKLOG_LIMIT)
		channel_put(&supervisor->control, type, data, size);
}

static void send_window(struct supervisor *supervisor)
{
	struct winsize window;

	if (supervisor->terminal.descriptors && ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0)
		tell_guest(supervisor, GUEST_RESIZE, &window, sizeof(window));
}

static void send_setup(struct supervisor *supervisor)
{
	struct guest_start start = setup_user();
	struct timespec now;

	start.terminals = supervisor->terminal.descriptors;
	clock_gettime(CLOCK_REALTIME, &now);
	channel_put(&supervisor->control, GUEST_CLOCK, &now, sizeof(now));
	buffer_append(&supervisor->control.output, supervisor->setup->data,
		      supervisor->setup->size);
	send_window(supervisor);
	channel_put(&supervisor->control, GUEST_START, &start, sizeof(start));
}

static void enter_phase(struct supervisor *supervisor, enum phase phase, uint64_t limit_ms)
{
	supervisor->phase = phase;
	supervisor->deadline = limit_ms ? now_ms() + (int64_t)limit_ms : 0;
}

static void take_message(struct supervisor *supervisor, const struct message *message,
			 const int sockets[3])
{
	uint8_t status;

	if (message->type == GUEST_HELLO && supervisor->phase == PHASE_BOOTING) {
		supervisor->phase = PHASE_PREPARING;
		send_setup(supervisor);
	} else if (message->type == GUEST_STARTED && supervisor->phase == PHASE_PREPARING) {
		if (!supervisor->policy->quiet)
			findings_print(&supervisor->children.findings, REPORT_TRACKED,
				       REPORT_TRACKED);
		enter_phase(supervisor, PHASE_RUNNING, supervisor->policy->timeout_ms);
		terminal_make_raw(&supervisor->terminal);
		streams_start(&supervisor->streams, sockets);
	} else if (message->type == GUEST_NOTICE && !supervisor->notice) {
		supervisor->notice = message_text(message);
	} else if (message->type == GUEST_EXITED && supervisor->phase >= PHASE_RUNNING &&
		   message_get(message, &status, sizeof(status))) {
		supervisor->status = status;
	}
}

static void signal_task(struct supervisor *supervisor, int number)
{
	tell_guest(supervisor, GUEST_SIGNAL, &number, sizeof(number));
}

static void meet_deadline(struct supervisor *supervisor)
{
	if (supervisor->phase < PHASE_RUNNING) {
		supervisor->ending = ENDING_NO_BOOT;
	} else if (supervisor->phase == PHASE_RUNNING) {
		supervisor->timed_out = true;
		signal_task(supervisor, SIGTERM);
		enter_phase(supervisor, PHASE_STOPPING, GRACE_MS);
	} else if (supervisor->phase == PHASE_STOPPING) {
		signal_task(supervisor, SIGKILL);
		enter_phase(supervisor, PHASE_KILLING, GRACE_MS);
	} else {
		supervisor->ending = supervisor->timed_out ? ENDING_TIMED_OUT : ENDING_SIGNALLED;
	}
}

/* A task may take its time over one SIGTERM. A second, or a lost terminal, ends it. */
static void forward_signal(struct supervisor *supervisor, int number)
{
	bool ends = number == SIGHUP || (number == SIGTERM && supervisor->stop_signal);

	if (supervisor->phase < PHASE_RUNNING || supervisor->status >= 0) {
		supervisor->stop_signal = number;
		supervisor->ending = ENDING_SIGNALLED;
		return;
	}
	if (number == SIGHUP || number == SIGTERM)
		supervisor->stop_signal = number;
	signal_task(supervisor, number);
	if (ends && supervisor->phase == PHASE_RUNNING)
		enter_phase(supervisor, PHASE_STOPPING, GRACE_MS);
}

static void take_signal(struct supervisor *supervisor)
{
	struct signalfd_siginfo info;

	if (read(supervisor->signal_fd, &info, sizeof(info)) != sizeof(info))
		return;
	switch (info.ssi_signo) {
	case SIGCHLD:
		if (children_any_ended(&supervisor->children))
			supervisor->ending = ENDING_STOPPED;
		break;
	case SIGTSTP:
		terminal_restore(&supervisor->terminal);
		raise(SIGSTOP);
		break;
	case SIGCONT:
		if (supervisor->phase >= PHASE_RUNNING)
			terminal_make_raw(&supervisor->terminal);
		/* fall through */
	case SIGWINCH:
		if (supervisor->phase != PHASE_BOOTING)
			send_window(supervisor);
		break;
	default:
		forward_signal(supervisor, (int)info.ssi_signo);
	}
}

/* With a guest that does not keep up, some are dropped. */
static void forward_edits(struct supervisor *supervisor)
{
	struct buffer *edits = &supervisor->children.edits;

	FOR_EACH_RECORD(path, edits)
		if (supervisor->phase >= PHASE_RUNNING &&
		    supervisor->control.output.size < BACKLOG_LIMIT / 2)
			channel_put_text(&supervisor->control, GUEST_HOST_EDIT, path);
	buffer_consume(edits, edits->size);
}

static void turn(struct supervisor *supervisor, const int sockets[3])
{
	enum {
		SIGNALS,
		CONTROL,
		OUTPUTS,
		CHILDREN
	};
	struct channel *control = &supervisor->control;
	struct pollfd polls[CHILDREN + CHILDREN_POLL_COUNT] = {
		[SIGNALS] = { .fd = supervisor->signal_fd, .events = POLLIN },
		[CONTROL] = { .fd = control->closed ? -1 : control->fd,
			      .events = channel_events(control) },
		[OUTPUTS] = { .fd = supervisor->streams.done_fd, .events = POLLIN },
	};
	int64_t wait = supervisor->deadline ? MAX(supervisor->deadline - now_ms(), 0) : -1;
	struct message message;
	eventfd_t ended;

	children_fill_polls(&supervisor->children, polls + CHILDREN);
	poll(polls, ARRAY_SIZE(polls), (int)MIN(wait, INT32_MAX));
	children_read(&supervisor->children, polls + CHILDREN);
	forward_edits(supervisor);
	if (polls[CONTROL].revents)
		channel_fill(control);
	while (channel_next(control, &message))
		take_message(supervisor, &message, sockets);
	if (polls[OUTPUTS].revents && eventfd_read(supervisor->streams.done_fd, &ended) == 0)
		supervisor->outputs_ended += ended;
	if (polls[SIGNALS].revents)
		take_signal(supervisor);
	if (supervisor->deadline && now_ms() >= supervisor->deadline)
		meet_deadline(supervisor);
	channel_flush(control);
	if (supervisor->status >= 0 && supervisor->outputs_ended == 2)
		supervisor->ending = supervisor->timed_out ? ENDING_TIMED_OUT : ENDING_EXITED;
}

static int explain_exit(const struct supervisor *supervisor)
{
	if (supervisor->notice)
		say("%s", supervisor->notice);
	for (int i = STDOUT_FILENO; i <= STDERR_FILENO; i++) {
		int error = supervisor->streams.streams[i].error;

		if (error && !supervisor->stop_signal) {
			say("cannot write the task's output: %s", strerror(error));
			return EXIT_HUTCH;
		}
	}
	return supervisor->status;
}

static int explain(const struct supervisor *supervisor)
{
	const char *rebuild =
		"if the kernel or image in hutch's cache is damaged, delete it and run 'make'";
	const struct policy *policy = supervisor->policy;

	switch (supervisor->ending) {
	case ENDING_EXITED:
		return explain_exit(supervisor);
	case ENDING_SIGNALLED:
		return EXIT_SIGNAL_BASE + supervisor->stop_signal;
	case ENDING_TIMED_OUT:
		say("the task was ended after its --timeout of %g s",
		    (double)policy->timeout_ms / 1000);
		return EXIT_TIMEOUT;
	case ENDING_NO_BOOT:
		children_print_console(&supervisor->children);
		say("the guest did not boot within %g s; on a busy host raise --boot-timeout, and "
		    "%s",
		    (double)policy->boot_timeout_ms / 1000, rebuild);
		return EXIT_HUTCH;
	default:
		if (!children_print_failure(&supervisor->children)) {
			children_print_console(&supervisor->children);
			say("the guest panicked or reset itself %s the task; if it ran out of "
			    "memory, raise --memory",
			    supervisor->phase < PHASE_RUNNING ? "before" : "during");
		}
		if (supervisor->phase < PHASE_RUNNING)
			say("%s", rebuild);
		return EXIT_HUTCH;
	}
}

int supervisor_run(const struct policy *policy, const struct launch *launch,
		   const struct buffer *setup)
{
	sigset_t signals = handled_signals();
	/* Never freed: the threads that carry the streams may outlive this call. */
	struct supervisor *supervisor = xalloc(sizeof(*supervisor));

	supervisor->policy = policy;
	supervisor->setup = setup;
	supervisor->control = (struct channel){ .fd = launch->streams[GUEST_PORT_CONTROL],
						.limit = NOTICE_LIMIT };
	supervisor->streams.done_fd = -1;
	supervisor->status = -1;
	supervisor->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	if (supervisor->signal_fd < 0)
		die("cannot watch for signals: %m");
	children_init(&supervisor->children, launch);
	terminal_init(&supervisor->terminal);
	enter_phase(supervisor, PHASE_BOOTING, policy->boot_timeout_ms);
	while (supervisor->ending == ENDING_NONE)
		turn(supervisor, launch->streams);

	terminal_restore(&supervisor->terminal);
	children_end(&supervisor->children);
	/* Nothing is left to clean up, so if printing blocks, a signal may end hutch. */
	sigprocmask(SIG_UNBLOCK, &signals, NULL);
	if (supervisor->phase >= PHASE_RUNNING &&
	    (supervisor->ending != ENDING_EXITED || supervisor->status > EXIT_SIGNAL_BASE))
		terminal_leave_full_screen(&supervisor->terminal);
	if (!policy->quiet)
		findings_print(&supervisor->children.findings, 0, REPORT_UNREVIEWED);
	if (!policy->quiet || supervisor->ending != ENDING_EXITED)
		children_print_output(&supervisor->children);
	return explain(supervisor);
}
