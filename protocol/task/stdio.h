/*
 * The user's side of one task: this process's standard streams, terminal and signals, while the
 * task has them. The supervisor has one for a VM's first task, and 'hutch exec' for any other.
 */
#pragma once

#include <sys/ioctl.h>

#include "base/loop.h"
#include "protocol/task/outcome.h"
#include "protocol/task/streams.h"
#include "protocol/task/terminal.h"

struct stdio {
	struct streams streams;
	struct terminal terminal;
	int signal_fd;
	bool started;
	uint64_t outputs_open;
	int error; /* why the streams could not be carried, or 0 */
};

/* What happened in one turn. */
struct stdio_events {
	int signal; /* for the task, or 0 */
	bool resized;
	bool child_ended;   /* one of this process's own */
	bool output_broken; /* its reader has gone */
	bool detached;	    /* by the keys */
};

/* Call before starting anything, so that no signal is lost or can leave the terminal raw. */
void stdio_block_signals(void);

/* Without `has_streams` it only takes signals. `stdio` must last as long as the process. */
void stdio_open(struct stdio *stdio, bool has_streams);

/* When the task runs: makes the terminal raw and takes over the sockets, or sets `error`. */
void stdio_start(struct stdio *stdio, const int sockets[3], bool detachable);

/* All zeros if the task has no terminal. */
struct winsize stdio_window(const struct stdio *stdio);

void stdio_watch(const struct stdio *stdio, struct loop *loop);
struct stdio_events stdio_turn(struct stdio *stdio, const struct loop *loop);

/* Gives the terminal back. */
void stdio_close(struct stdio *stdio);

/* Once nothing is left to clean up: if printing blocks, a signal may end hutch. */
void stdio_unblock_signals(const struct stdio *stdio, const struct task_outcome *outcome);

/*
 * After an `error`, and for the endings up to ENDING_TIMED_OUT: says what is to be said, and
 * returns hutch's exit status.
 */
int stdio_explain(const struct stdio *stdio, const struct task_outcome *outcome);
