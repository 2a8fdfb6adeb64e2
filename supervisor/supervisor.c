/*
 * While the VM runs this thread prints nothing: a reader that has stopped taking standard error
 * would hold it up, and the deadlines with it.
 */
#include "supervisor/supervisor.h"

#include <fcntl.h>
#include <malloc.h>
#include <sys/timerfd.h>

#include "base/log.h"
#include "supervisor/ending.h"

enum {
	RESET_GRACE_SECONDS = 30,
	EDIT_BACKLOG_LIMIT = 32 * KIB,
};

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

	clients_notify(&supervisor->clients, warning);
	audit_note(&supervisor->dispatch.audit, REPORT_RESET, supervisor->boot->name);
	task_stop(&supervisor->task, RESET_GRACE_SECONDS * UINT64_C(1000));
}

static void take_message(struct supervisor *supervisor, const struct message *message)
{
	const struct policy *policy = &supervisor->boot->policy;
	struct guest_task_end end;

	if (message->type == GUEST_HELLO)
		snapshot_keep(&supervisor->launch.snapshot);
	if (message->type == GUEST_STARTED && supervisor->task.phase == PHASE_PREPARING) {
		AUTO_CLOSE int null = open("/dev/null", O_WRONLY | O_CLOEXEC);

		if (!policy->quiet)
			findings_print_warnings(&supervisor->dispatch.audit.findings, policy);
		if (supervisor->boot->detaches)
			dup2(null, STDERR_FILENO);
		/* The set-up has gone out, and with the certificates it was a megabyte. */
		if (supervisor->task.control.output.size == 0)
			buffer_free(&supervisor->task.control.output);
		malloc_trim(0);
	}
	if (message->type == GUEST_TASK_ENDED && message_get(message, &end, sizeof(end)))
		clients_take_end(supervisor, &end);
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

static void turn(struct supervisor *supervisor)
{
	struct task *task = &supervisor->task;
	struct dispatch *dispatch = &supervisor->dispatch;
	struct channel *running = task->phase >= PHASE_RUNNING ? &task->control : NULL;
	struct loop loop = {};
	struct message message;

	task_watch(task, &loop);
	children_watch(&supervisor->children, &loop);
	dispatch_watch(dispatch, &loop, running);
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
	if (task->phase == PHASE_BOOTED &&
	    (dispatch->authority || !policy_has_network(&supervisor->boot->policy))) {
		guest_config_send(&supervisor->config, dispatch->authority, &task->control);
		task_start(task, supervisor->config.start);
	}
	clients_turn(supervisor, &loop);
	task_turn(task, &loop);
	if (dispatch->audit.error || (task->child_ended && task->ending == ENDING_NONE &&
				      children_any_ended(&supervisor->children)))
		task->ending = ENDING_STOPPED;
	task->child_ended = false;
}

int supervisor_run(struct supervisor *supervisor)
{
	const struct boot *boot = supervisor->boot;
	const struct launch *launch = &supervisor->launch;
	struct task *task = &supervisor->task;
	struct dispatch *dispatch = &supervisor->dispatch;

	supervisor->started = time(NULL);
	supervisor->clock_fd = timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC | TFD_NONBLOCK);
	set_alarm(supervisor, boot->reset_at);
	task->idle = boot->command.count == 0;
	task->timeout_ms = task->idle ? 0 : boot->policy.timeout_ms;
	task_open(task, launch->streams, boot->policy.boot_timeout_ms);
	children_init(&supervisor->children, launch, dispatch);
	dispatch->services.link_fd = launch->link_fd;
	secrets_start(&dispatch->secrets, &boot->policy, &dispatch->audit,
		      children_find(&supervisor->children, CHILD_GATEWAY));
	approvals_open(&dispatch->approvals, &dispatch->audit,
		       task->idle ? boot->name : boot->command.items[0]);
	clients_open(&supervisor->clients, task->idle ? boot->name : dispatch->audit.run);
	while (task->ending == ENDING_NONE)
		turn(supervisor);

	task_close(task);
	clients_close(&supervisor->clients);
	children_end(&supervisor->children);
	dispatch_close(dispatch);
	task_unblock_signals(task);
	return ending_explain(task, &supervisor->children);
}
