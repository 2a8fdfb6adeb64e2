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

#include "base/io.h"
#include "base/log.h"
#include "cli/ending.h"
#include "cli/streams.h"
#include "cli/terminal.h"

enum {
	GRACE_MS = 2000, /* after SIGTERM, and again after SIGKILL */
	NOTICE_LIMIT = 1024,
	BACKLOG_LIMIT = 64 * KIB, /* of messages that the guest does not read */
};

enum phase {
	PHASE_BOOTING,
	PHASE_BOOTED, /* the set-up may still need the gateway's certificate */
	PHASE_PREPARING,
	PHASE_RUNNING,
	PHASE_STOPPING, /* the task has been told to end */
	PHASE_KILLING,	/* guest-init has been told to kill it */
};

struct supervisor {
	const struct policy *policy;
	const struct setup *setup;
	size_t backlog_limit;
	struct desk *desk;
	struct children children;
	struct channel control;
	struct streams streams;
	struct terminal terminal;
	int signal_fd;

	enum phase phase;
	int64_t deadline; /* or 0 */
	bool timed_out;
	uint64_t outputs_ended;
	struct ending ending;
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
	if (supervisor->control.output.size < supervisor->backlog_limit)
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
	const struct policy *policy = supervisor->policy;
	const char *authority = supervisor->desk->authority;
	struct guest_start start = supervisor->setup->start;

	if (!authority && policy_has_network(policy) && rules_inspect_anything(&policy->rules))
		return;
	supervisor->phase = PHASE_PREPARING;
	setup_send(supervisor->setup, authority, &supervisor->control);
	supervisor->backlog_limit = supervisor->control.output.size + BACKLOG_LIMIT;
	send_window(supervisor);
	start.terminals = supervisor->terminal.descriptors;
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
		supervisor->phase = PHASE_BOOTED;
	} else if (message->type == GUEST_STARTED && supervisor->phase == PHASE_PREPARING) {
		if (!supervisor->policy->quiet)
			findings_print(&supervisor->desk->audit.findings, supervisor->policy,
				       REPORT_TRACKED, REPORT_TRACKED);
		supervisor->ending.started = true;
		enter_phase(supervisor, PHASE_RUNNING, supervisor->policy->timeout_ms);
		terminal_make_raw(&supervisor->terminal);
		streams_start(&supervisor->streams, sockets);
	} else if (message->type == GUEST_NOTICE && !supervisor->ending.notice) {
		supervisor->ending.notice = message_text(message);
	} else if (message->type == GUEST_EXITED && supervisor->phase >= PHASE_RUNNING &&
		   message_get(message, &status, sizeof(status))) {
		supervisor->ending.status = status;
	}
}

static void signal_task(struct supervisor *supervisor, int number)
{
	tell_guest(supervisor, GUEST_SIGNAL, &number, sizeof(number));
}

static void meet_deadline(struct supervisor *supervisor)
{
	if (supervisor->phase < PHASE_RUNNING) {
		supervisor->ending.kind = ENDING_NO_BOOT;
	} else if (supervisor->phase == PHASE_RUNNING) {
		supervisor->timed_out = true;
		signal_task(supervisor, SIGTERM);
		enter_phase(supervisor, PHASE_STOPPING, GRACE_MS);
	} else if (supervisor->phase == PHASE_STOPPING) {
		signal_task(supervisor, SIGKILL);
		enter_phase(supervisor, PHASE_KILLING, GRACE_MS);
	} else {
		supervisor->ending.kind =
			supervisor->timed_out ? ENDING_TIMED_OUT : ENDING_SIGNALLED;
	}
}

/* A task may take its time over one SIGTERM. A second, or a lost terminal, ends it. */
static void forward_signal(struct supervisor *supervisor, int number)
{
	bool ends = number == SIGHUP || (number == SIGTERM && supervisor->ending.stop_signal);

	if (supervisor->phase < PHASE_RUNNING || supervisor->ending.status >= 0) {
		supervisor->ending.stop_signal = number;
		supervisor->ending.kind = ENDING_SIGNALLED;
		return;
	}
	if (number == SIGHUP || number == SIGTERM)
		supervisor->ending.stop_signal = number;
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
			supervisor->ending.kind = ENDING_STOPPED;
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
		if (supervisor->phase >= PHASE_PREPARING)
			send_window(supervisor);
		break;
	default:
		forward_signal(supervisor, (int)info.ssi_signo);
	}
}

/* With a guest that does not keep up, some are dropped. */
static void forward_edits(struct supervisor *supervisor)
{
	struct buffer *edits = &supervisor->desk->edits;

	FOR_EACH_RECORD(path, edits)
		if (supervisor->phase >= PHASE_RUNNING &&
		    supervisor->control.output.size < BACKLOG_LIMIT / 2)
			channel_put_text(&supervisor->control, GUEST_HOST_EDIT, path);
	buffer_consume(edits, edits->size);
}

static void turn(struct supervisor *supervisor, const int sockets[3])
{
	struct channel *control = &supervisor->control;
	struct channel *running = supervisor->phase >= PHASE_RUNNING ? control : NULL;
	struct loop loop = { .deadline = supervisor->deadline };
	struct message message;
	eventfd_t ended;

	loop_watch(&loop, supervisor->signal_fd);
	loop_watch(&loop, supervisor->streams.done_fd);
	loop_watch_channel(&loop, control);
	children_watch(&supervisor->children, &loop);
	desk_watch(supervisor->desk, &loop, running);
	loop_wait(&loop);

	children_turn(&supervisor->children, &loop);
	desk_turn(supervisor->desk, &loop, running);
	forward_edits(supervisor);
	if (loop_is_ready(&loop, supervisor->streams.done_fd) &&
	    eventfd_read(supervisor->streams.done_fd, &ended) == 0)
		supervisor->outputs_ended += ended;
	if (loop_is_ready(&loop, control->fd))
		channel_fill(control);
	while (channel_next(control, &message))
		take_message(supervisor, &message, sockets);
	if (supervisor->phase == PHASE_BOOTED)
		send_setup(supervisor);
	if (loop_is_ready(&loop, supervisor->signal_fd))
		take_signal(supervisor);
	if (supervisor->deadline && now_ms() >= supervisor->deadline)
		meet_deadline(supervisor);
	channel_flush(control);
	if (supervisor->ending.status >= 0 && supervisor->outputs_ended == 2)
		supervisor->ending.kind = supervisor->timed_out ? ENDING_TIMED_OUT : ENDING_EXITED;
	if (supervisor->desk->audit.error)
		supervisor->ending.kind = ENDING_STOPPED;
}

int supervisor_run(struct desk *desk, const struct launch *launch, const struct setup *setup)
{
	const struct policy *policy = desk->audit.policy;
	sigset_t signals = handled_signals();
	/* Never freed: the threads that carry the streams may outlive this call. */
	struct supervisor *supervisor = xalloc(sizeof(*supervisor));
	struct ending *ending = &supervisor->ending;

	supervisor->policy = policy;
	supervisor->setup = setup;
	supervisor->desk = desk;
	supervisor->control = (struct channel){ .fd = launch->streams[GUEST_PORT_CONTROL],
						.limit = NOTICE_LIMIT };
	supervisor->streams.done_fd = -1;
	ending->status = -1;
	supervisor->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	if (supervisor->signal_fd < 0)
		die("cannot watch for signals: %m");
	children_init(&supervisor->children, launch, desk);
	desk->services.link_fd = launch->link_fd;
	secrets_start(&desk->secrets, policy, &desk->audit,
		      children_find_gateway(&supervisor->children));
	terminal_init(&supervisor->terminal);
	enter_phase(supervisor, PHASE_BOOTING, policy->boot_timeout_ms);
	while (ending->kind == ENDING_NONE)
		turn(supervisor, launch->streams);

	terminal_restore(&supervisor->terminal);
	children_end(&supervisor->children);
	desk_close(desk);
	/* Nothing is left to clean up, so if printing blocks, a signal may end hutch. */
	sigprocmask(SIG_UNBLOCK, &signals, NULL);
	if (ending->started && (ending->kind != ENDING_EXITED || ending->status > EXIT_SIGNAL_BASE))
		terminal_leave_full_screen(&supervisor->terminal);
	ending->output_error = supervisor->streams.streams[STDOUT_FILENO].error
				       ?: supervisor->streams.streams[STDERR_FILENO].error;
	return ending_explain(ending, &supervisor->children);
}
