/*
 * The guest's side of one task, the first or a further one: its control stream and its deadlines.
 *
 * The guest is asked to do things, and is given a deadline where it matters. When one passes the
 * task counts as ended, so nothing here depends on the guest's good will.
 */
#pragma once

#include <sys/ioctl.h>

#include "base/loop.h"
#include "protocol/guest.h"
#include "protocol/task/outcome.h"

enum {
	TASK_STOP_MS = 10000 /* the grace of 'hutch stop' */
};

enum phase {
	PHASE_BOOTING,
	PHASE_BOOTED, /* the guest waits for task_start */
	PHASE_PREPARING,
	PHASE_RUNNING,
	PHASE_STOPPING, /* the task has been told to end */
	PHASE_KILLING,	/* guest-init has been told to kill it */
};

struct task {
	bool idle; /* for the owner to set: it is no process, and the VM only stays up */
	struct channel control;
	size_t backlog_limit;
	enum phase phase;
	int64_t deadline; /* or 0 */
	bool timed_out;
	struct task_outcome outcome;
};

/* Takes over the stream. A timeout of 0 is none. */
void task_open(struct task *task, int control_fd, uint64_t boot_timeout_ms, uint64_t timeout_ms);

/* In PHASE_BOOTED, after the rest of the configuration has been queued on the control stream. */
void task_start(struct task *task, struct guest_start start, struct winsize window);

/* Queues a message, unless the guest has left too many unread. */
void task_tell(struct task *task, enum guest_message type, const void *data, size_t size);

/* Passes on a signal that hutch got. */
void task_signal(struct task *task, int number);

/* Sends SIGTERM, and after the grace SIGKILL. */
void task_stop(struct task *task, uint64_t grace_ms);

/* A turn: watch, wait, take each message that task_next gives, and last task_turn. */
void task_watch(const struct task *task, struct loop *loop);
bool task_next(struct task *task, struct loop *loop, struct message *message);
void task_take(struct task *task, const struct message *message);
void task_turn(struct task *task);

/* For a task that has a status: how it ends once its output has been delivered. */
static inline enum ending task_own_ending(const struct task *task)
{
	return task->timed_out ? ENDING_TIMED_OUT : ENDING_EXITED;
}
