#include "supervisor/task.h"

#include <signal.h>
#include <stdio.h>

#include "base/io.h"

enum {
	GRACE_MS = 2000, /* after SIGTERM, and again after SIGKILL */
	/* Instead of the second, for a VM whose disk lasts, and has to be written out. */
	SYNC_MS = 20000,
	NOTICE_LIMIT = 1024,
	BACKLOG_LIMIT = 1 * MIB, /* of messages that the guest does not read */
};

static void enter_phase(struct task *task, enum phase phase, uint64_t limit_ms)
{
	task->phase = phase;
	task->deadline = limit_ms ? now_ms() + (int64_t)limit_ms : 0;
}

void task_open(struct task *task, int control_fd, uint64_t boot_timeout_ms, uint64_t timeout_ms)
{
	task->control = (struct channel){ .fd = control_fd, .limit = NOTICE_LIMIT };
	task->outcome = (struct task_outcome){ .status = -1, .timeout_ms = timeout_ms };
	task->backlog_limit = BACKLOG_LIMIT;
	enter_phase(task, PHASE_BOOTING, boot_timeout_ms);
}

void task_tell(struct task *task, enum guest_message type, const void *data, size_t size)
{
	if (task->control.output.size < task->backlog_limit)
		channel_put(&task->control, type, data, size);
}

void task_start(struct task *task, struct guest_start start, struct winsize window)
{
	task->phase = PHASE_PREPARING;
	task->backlog_limit += task->control.output.size;
	channel_put(&task->control, GUEST_RESIZE, &window, sizeof(window));
	channel_put(&task->control, GUEST_START, &start, sizeof(start));
}

void task_take(struct task *task, const struct message *message)
{
	struct task_outcome *outcome = &task->outcome;
	uint8_t status;

	if (message->type == GUEST_HELLO && task->phase == PHASE_BOOTING)
		task->phase = PHASE_BOOTED;
	else if (message->type == GUEST_STARTED && task->phase == PHASE_PREPARING)
		enter_phase(task, PHASE_RUNNING, outcome->timeout_ms);
	else if (message->type == GUEST_NOTICE && !*outcome->notice)
		snprintf(outcome->notice, sizeof(outcome->notice), "%.*s", (int)message->size,
			 message->data);
	else if (message->type == GUEST_EXITED && task->phase >= PHASE_RUNNING &&
		 message_get(message, &status, sizeof(status)))
		outcome->status = status;
}

static void send_signal(struct task *task, int number)
{
	task_tell(task, GUEST_SIGNAL, &number, sizeof(number));
}

void task_stop(struct task *task, uint64_t grace_ms)
{
	task->outcome.stop_signal = task->outcome.stop_signal ?: SIGTERM;
	if (task->phase < PHASE_RUNNING) {
		task->outcome.ending = ENDING_SIGNALLED;
	} else if (task->phase == PHASE_RUNNING) {
		send_signal(task, SIGTERM);
		enter_phase(task, PHASE_STOPPING, grace_ms);
	}
}

static void meet_deadline(struct task *task)
{
	if (task->phase < PHASE_RUNNING) {
		task->outcome.ending = ENDING_NO_BOOT;
	} else if (task->phase == PHASE_RUNNING) {
		task->timed_out = true;
		send_signal(task, SIGTERM);
		enter_phase(task, PHASE_STOPPING, GRACE_MS);
	} else if (task->phase == PHASE_STOPPING) {
		send_signal(task, SIGKILL);
		enter_phase(task, PHASE_KILLING, task->idle ? SYNC_MS : GRACE_MS);
	} else {
		task->outcome.ending = task->timed_out ? ENDING_TIMED_OUT : ENDING_SIGNALLED;
	}
}

/* A task may take its time over one SIGTERM. A second, or a lost terminal, ends it. */
void task_signal(struct task *task, int number)
{
	bool ends = number == SIGHUP || (number == SIGTERM && task->outcome.stop_signal);

	if (task->phase < PHASE_RUNNING || task->outcome.status >= 0) {
		task->outcome.stop_signal = number;
		task->outcome.ending = ENDING_SIGNALLED;
	} else if (task->idle) {
		task_stop(task, TASK_STOP_MS);
	} else {
		if (number == SIGHUP || number == SIGTERM)
			task->outcome.stop_signal = number;
		send_signal(task, number);
		if (ends && task->phase == PHASE_RUNNING)
			enter_phase(task, PHASE_STOPPING, GRACE_MS);
	}
}

void task_watch(const struct task *task, struct loop *loop)
{
	loop_watch_channel(loop, &task->control);
	loop_wake_at(loop, task->deadline);
}

bool task_next(struct task *task, struct loop *loop, struct message *message)
{
	return channel_next(&task->control, message) ||
	       (loop_take_ready(loop, task->control.fd) && channel_fill(&task->control) &&
		channel_next(&task->control, message));
}

void task_turn(struct task *task)
{
	if (task->deadline && now_ms() >= task->deadline)
		meet_deadline(task);
	channel_flush(&task->control);
}
