/*
 * Requests that are answered later. A lock that is taken elsewhere is tried again when the guest
 * releases one, and on a timer for those of the host, so no thread ever blocks on a lock.
 *
 * Each keeps a place in the virtqueue, so their number is bounded well below its size.
 */
#pragma once

#include "vmm/fs/lock_table.h"
#include "vmm/fs/server.h"

enum {
	BLOCKED_LIMIT = 256,
	WAITER_LIMIT = 384,
};

enum waiter_state {
	WAITER_BLOCKED,
	WAITER_STALE,	   /* it has the lock, but the guest's cache of the file may be old */
	WAITER_REFRESHING, /* guest-init is seeing to that */
	WAITER_IDLE,	   /* guest-init's own request, for work */
	WAITER_ANSWERED,
	WAITER_STATE_COUNT,
};

struct waiter {
	TAILQ_ENTRY(waiter) link;
	enum waiter_state state;
	uint32_t ticket;
	uint64_t unique;
	uint32_t thread;
	uint64_t node_id;
	struct lock lock;
	struct stamp stamp; /* of the file when it was locked, or zeros if that proves nothing */
	bool was_checked;   /* for a signal, in this round */
	int error;
	struct lock_work *work; /* the answer to guest-init, or NULL */
};

struct waiters {
	TAILQ_HEAD(, waiter) in[WAITER_STATE_COUNT]; /* the oldest first */
	size_t counts[WAITER_STATE_COUNT];
	size_t total;
	int timer_fd;
	int64_t timer_ms; /* when it rings, or 0 */
	int64_t check_ms; /* when guest-init was last asked about signals */
};

void waiters_init(struct waiters *waiters);
void waiters_free(struct waiters *waiters);

/* Keeps a copy of `waiter`, in the state that it has. There must be room. */
void waiter_add(struct waiters *waiters, const struct waiter *waiter);
void waiter_move(struct waiters *waiters, struct waiter *waiter, enum waiter_state state);
void waiter_answer(struct waiters *waiters, struct waiter *waiter, int error);
void waiters_fail_all(struct waiters *waiters, int error);

/* Takes in what guest-init has done, and says that it waits for more. */
void waiters_take_work(struct waiters *waiters, struct nodes *nodes, const struct lock_work *done);

/* Gives guest-init any work that there is, and sets the timer. Call it after every change. */
void waiters_settle(struct waiters *waiters, struct nodes *nodes);

/* True once for each time that the timer has rung. */
bool waiters_are_due(struct waiters *waiters);

/* See server_take_answer. */
bool waiters_take_answer(struct waiters *waiters, struct server_answer *answer);
