/*
 * While the VM runs this thread prints nothing: a reader that has stopped taking standard error
 * would hold it up, and the deadlines with it.
 */
#include "supervisor/supervisor.h"

#include <fcntl.h>
#include <malloc.h>
#include <sys/timerfd.h>

#include "base/io.h"
#include "base/log.h"
#include "supervisor/ending.h"

enum {
	RESET_GRACE_SECONDS = 30,
	LOST_GRACE_MS = 2000,
	EDIT_BACKLOG_LIMIT = 32 * KIB,
};

/* Each part watches at most this much, and a few descriptors are the supervisor's own. */
_Static_assert(CLIENT_LIMIT + 5 * EXEC_LIMIT + 4 * COPY_LIMIT + SERVICE_LIMIT + PUBLISH_LIMIT +
			       2 * SECRET_LIMIT + APPROVER_LIMIT + 2 * CHILD_LASTING_COUNT + 20 <=
		       LOOP_LIMIT,
	       "the loop has room for every descriptor");

/* A timer on the wall clock fires after a suspend too, and this flag makes it tell of one. */
static void set_alarm(const struct supervisor *supervisor, time_t time)
{
	const struct itimerspec when = { .it_value.tv_sec = time ?: INT64_MAX / 2000000000 };

	if (timerfd_settime(supervisor->clock_fd, TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET,
			    &when, NULL) < 0 &&
	    errno != ECANCELED)
		die("cannot set a timer: %m");
}

static void take_alarm(struct supervisor *supervisor)
{
	time_t reset_at = supervisor->boot->reset_at;
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);

	bool due = reset_at && now.tv_sec >= reset_at;

	set_alarm(supervisor, due ? 0 : reset_at);
	task_tell(&supervisor->task, GUEST_CLOCK, &now, sizeof(now));
	if (!due || supervisor->task.phase != PHASE_RUNNING)
		return;

	AUTO_FREE char *warning =
		xformat("%s is due for its reset; its tasks get SIGTERM now, and have %d s to end",
			supervisor->boot->name, RESET_GRACE_SECONDS);

	execs_notify(&supervisor->execs, warning);
	audit_note(&supervisor->dispatch.audit, REPORT_RESET, supervisor->boot->name);
	task_stop(&supervisor->task, RESET_GRACE_SECONDS * UINT64_C(1000));
}

static void begin_running(struct supervisor *supervisor)
{
	const struct policy *policy = &supervisor->boot->policy;
	AUTO_CLOSE int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
	struct task *task = &supervisor->task;

	if (!policy->quiet)
		findings_print_warnings(&supervisor->dispatch.audit.findings, policy);
	if (supervisor->boot->detaches)
		dup2(null, STDERR_FILENO);
	/* The configuration has gone out, and with the certificates it was a megabyte. */
	if (task->control.output.size == 0)
		buffer_free(&task->control.output);
	malloc_trim(0);
	if (supervisor->boot->detached)
		detached_begin(supervisor);
	else if (!task->idle)
		stdio_start(&supervisor->stdio, supervisor->launch.streams, false);
}

static void take_message(struct supervisor *supervisor, const struct message *message)
{
	struct launch *launch = &supervisor->launch;

	if (message->type == GUEST_HELLO)
		snapshot_keep(&launch->snapshot);
	if (message->type == GUEST_PAUSE && supervisor->task.phase == PHASE_PREPARING) {
		snapshot_note_working_set(&launch->snapshot, launch->children[CHILD_VM].pid);
		task_tell(&supervisor->task, GUEST_PAUSE, NULL, 0);
	}
	if (message->type == GUEST_STARTED && supervisor->task.phase == PHASE_PREPARING)
		begin_running(supervisor);
	task_take(&supervisor->task, message);
}

/* With a guest that does not keep up, some are dropped. */
static void forward_edits(struct supervisor *supervisor, struct channel *guest)
{
	struct buffer *edits = &supervisor->dispatch.edits;

	FOR_EACH_RECORD(path, edits)
		if (guest && guest->output.size < EDIT_BACKLOG_LIMIT)
			channel_put_text(guest, GUEST_HOST_EDIT, path);
	buffer_consume(edits, edits->size);
}

/* The guest is configured once the gateway, if there is one, has sent its certificate. */
static void configure_guest(struct supervisor *supervisor)
{
	const char *authority = supervisor->dispatch.authority;
	struct task *task = &supervisor->task;

	if (task->phase == PHASE_BOOTED &&
	    (authority || !policy_has_network(&supervisor->boot->policy))) {
		struct guest_start start = supervisor->config.start;
		bool is_detached = supervisor->boot->detached;

		start.terminals =
			is_detached ? TERMINAL_ALL : supervisor->stdio.terminal.descriptors;
		start.pauses = supervisor->launch.snapshot.lacks_working_set;
		guest_config_send(&supervisor->config, authority, &task->control);
		task_start(task, start,
			   is_detached ? ATTACHMENT_FIRST_WINDOW
				       : stdio_window(&supervisor->stdio));
	}
	if (supervisor->awaits_authority && authority) {
		guest_trust_send(&supervisor->config.trust, authority, &task->control);
		supervisor->awaits_authority = false;
	}
}

static void notify_clients(const struct supervisor *supervisor, const char *text)
{
	const struct detached *detached = supervisor->boot->detached;

	execs_notify(&supervisor->execs, text);
	if (detached)
		control_send_text(detached->attachment.client_fd, REPLY_NOTICE, text);
}

static void pass_on_news(struct supervisor *supervisor)
{
	char **news = &supervisor->dispatch.approvals.news;

	if (*news)
		notify_clients(supervisor, *news);
	free(*news);
	*news = NULL;
}

/* A task sees only a full disk, so its client is told: once, until there is another task. */
static void pass_on_undo_refusal(struct supervisor *supervisor)
{
	AUTO_FREE char *refusal = supervisor->dispatch.undo_refusal;

	supervisor->dispatch.undo_refusal = NULL;
	if (!refusal || supervisor->told_of_undo == supervisor->execs.last_id)
		return;
	supervisor->told_of_undo = supervisor->execs.last_id;
	execs_notify(&supervisor->execs, refusal);
}

/*
 * Without the control stream no status can come. The guest's kernel usually panics, which says
 * more, but not while a thread of guest-init waits for the file server.
 */
static bool has_lost_guest(struct supervisor *supervisor)
{
	if (!supervisor->task.control.closed || supervisor->task.outcome.status >= 0)
		return false;
	if (!supervisor->give_up_ms)
		supervisor->give_up_ms = now_ms() + LOST_GRACE_MS;
	return now_ms() >= supervisor->give_up_ms;
}

static bool has_delivered_output(const struct supervisor *supervisor)
{
	const struct detached *detached = supervisor->boot->detached;

	if (!detached)
		return supervisor->stdio.outputs_open == 0;
	return relay_has_all(&detached->attachment.relay) &&
	       !relay_is_delivering(&detached->attachment.relay);
}

static void turn_first_task(struct supervisor *supervisor, const struct loop *loop)
{
	struct stdio *stdio = &supervisor->stdio;
	struct stdio_events events = stdio_turn(stdio, loop);
	struct task *task = &supervisor->task;
	struct task_outcome *outcome = &task->outcome;

	if (events.signal)
		task_signal(task, events.signal);
	if (events.resized && task->phase >= PHASE_PREPARING) {
		struct winsize window = stdio_window(stdio);

		task_tell(task, GUEST_RESIZE, &window, sizeof(window));
	}
	task_turn(task);
	if (outcome->status >= 0 && has_delivered_output(supervisor))
		outcome->ending = task_own_ending(task);
	if (supervisor->dispatch.audit.error || stdio->error ||
	    (outcome->ending == ENDING_NONE && has_lost_guest(supervisor)) ||
	    (events.child_ended && outcome->ending == ENDING_NONE &&
	     children_any_ended(&supervisor->children)))
		outcome->ending = ENDING_STOPPED;
}

static void turn(struct supervisor *supervisor)
{
	struct task *task = &supervisor->task;
	struct dispatch *dispatch = &supervisor->dispatch;
	struct channel *running = task->phase >= PHASE_RUNNING ? &task->control : NULL;
	struct detached *detached = supervisor->boot->detached;
	struct loop loop = {};
	struct message message;

	task_watch(task, &loop);
	loop_wake_at(&loop, supervisor->give_up_ms);
	stdio_watch(&supervisor->stdio, &loop);
	if (detached)
		attachment_watch(&detached->attachment, &loop);
	children_watch(&supervisor->children, &loop);
	dispatch_watch(dispatch, &loop, running);
	execs_watch(&supervisor->execs, &loop);
	copies_watch(&supervisor->copies, &loop);
	clients_watch(&supervisor->clients, &loop);
	loop_watch(&loop, running ? supervisor->clock_fd : -1);
	loop_wait(&loop);

	children_turn(&supervisor->children, &loop);
	dispatch_turn(dispatch, &loop, running);
	forward_edits(supervisor, running);
	if (loop_is_ready(&loop, supervisor->clock_fd))
		take_alarm(supervisor);
	while (task_next(task, &loop, &message))
		take_message(supervisor, &message);
	configure_guest(supervisor);
	pass_on_undo_refusal(supervisor);
	if (detached)
		attachment_turn(&detached->attachment, task, &loop);
	execs_turn(supervisor, &loop);
	copies_turn(supervisor, &loop);
	clients_turn(supervisor, &loop);
	pass_on_news(supervisor);
	turn_first_task(supervisor, &loop);
}

int supervisor_run(struct supervisor *supervisor)
{
	const struct boot *boot = supervisor->boot;
	const struct launch *launch = &supervisor->launch;
	struct task *task = &supervisor->task;
	struct dispatch *dispatch = &supervisor->dispatch;

	supervisor->started = time(NULL);
	supervisor->started_ms = now_ms();
	supervisor->clock_fd = timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC | TFD_NONBLOCK);
	set_alarm(supervisor, boot->reset_at);
	task->idle = boot->command.count == 0;
	task_open(task, launch->streams[GUEST_PORT_CONTROL], boot->policy.boot_timeout_ms,
		  task->idle ? 0 : boot->policy.timeout_ms);
	stdio_open(&supervisor->stdio, !task->idle && !boot->detached);
	children_init(&supervisor->children, launch, dispatch);
	dispatch->services.link_fd = launch->link_fd;
	secrets_start(&dispatch->secrets, &boot->policy, &dispatch->audit,
		      children_find(&supervisor->children, CHILD_GATEWAY));
	approvals_open(&dispatch->approvals, &dispatch->audit,
		       task->idle ? boot->name : boot->command.items[0]);
	clients_open(supervisor, task->idle || boot->detached ? boot->name : dispatch->audit.run);
	while (task->outcome.ending == ENDING_NONE)
		turn(supervisor);

	stdio_close(&supervisor->stdio);
	clients_close(&supervisor->clients);
	execs_close(supervisor);
	copies_close(supervisor);
	children_end(&supervisor->children);
	dispatch_close(dispatch);
	if (boot->detached)
		detached_end(supervisor);
	stdio_unblock_signals(&supervisor->stdio, &task->outcome);
	return ending_explain(supervisor);
}
