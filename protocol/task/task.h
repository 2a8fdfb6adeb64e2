/*
 * The host's side of one task: its streams, its terminal, its signals and its deadlines. The
 * supervisor has one for a VM's first task, and 'hutch exec' for any other.
 *
 * The guest is asked to do things, and is given a deadline where it matters. When one passes the
 * task counts as ended, so nothing here depends on the guest's good will.
 */
#pragma once

#include "base/loop.h"
#include "protocol/guest.h"
#include "protocol/task/streams.h"
#include "protocol/task/terminal.h"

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

enum ending {
	ENDING_NONE,
	ENDING_EXITED,
	ENDING_SIGNALLED, /* hutch was, and the task did not get to end by itself */
	ENDING_TIMED_OUT,
	ENDING_NO_BOOT,
	ENDING_STOPPED, /* the VM, or one of its processes, or the audit log */
	ENDING_DETACHED,
};

struct task {
	/* For the owner to set. */
	uint64_t timeout_ms;
	bool detachable; /* a lost terminal leaves it running */
	bool idle;	 /* it is no process, and has no streams: the VM only stays up */

	struct channel control;
	int sockets[3];
	struct streams streams;
	struct terminal terminal;
	int signal_fd;
	size_t backlog_limit;

	enum phase phase;
	int64_t deadline; /* or 0 */
	bool timed_out;
	bool child_ended; /* of hutch's own; for the owner to clear */
	uint64_t outputs_ended;
	enum ending ending;
	int status;	 /* the task's, or -1 */
	int stop_signal; /* the last SIGTERM or SIGHUP, or 0 */
	char *notice;	 /* from the guest, on why the task could not start */
};

/* Call before starting anything, so that no signal is lost or can leave the terminal raw. */
void task_block_signals(void);

/* Takes over the streams. `task` must last as long as the process. */
void task_open(struct task *task, const int streams[GUEST_PORT_COUNT], uint64_t boot_timeout_ms);

/* In PHASE_BOOTED, after the rest of the set-up has been queued on the control channel. */
void task_start(struct task *task, struct guest_start start);

/* Queues a message, unless the guest has left too many unread. */
void task_tell(struct task *task, enum guest_message type, const void *data, size_t size);

/* Sends SIGTERM, and after the grace SIGKILL. */
void task_stop(struct task *task, uint64_t grace_ms);

/* A turn: watch, wait, take each message that task_next gives, and last task_turn. */
void task_watch(const struct task *task, struct loop *loop);
bool task_next(struct task *task, struct loop *loop, struct message *message);
void task_take(struct task *task, const struct message *message);
void task_turn(struct task *task, const struct loop *loop);

/* Gives the terminal back. */
void task_close(struct task *task);
/* Once nothing is left to clean up: if printing blocks, a signal may end hutch. */
void task_unblock_signals(const struct task *task);

/*
 * For the endings up to ENDING_TIMED_OUT: says what is to be said, and returns hutch's exit status.
 */
int task_explain(const struct task *task);
