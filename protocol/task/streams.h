/*
 * The task's standard streams. Each has a thread that blocks, because hutch's own descriptors are
 * shared with other processes and must not be made non-blocking.
 */
#pragma once

#include <pthread.h>

#include "base/util.h"

/* What is added to the eventfd, besides 1 for each output that has ended. */
enum {
	STREAM_BROKEN = 1 << 8, /* its reader has gone */
	STREAM_DETACHED = 1 << 16,
};

struct stream {
	int number; /* 0, 1 or 2 */
	int socket;
	struct streams *all;
	_Atomic int error; /* why output was lost, unless its reader just went away */
};

struct streams {
	struct stream streams[3];
	bool detachable;	  /* by Ctrl-] and then d */
	int done_fd;		  /* an eventfd */
	pthread_mutex_t terminal; /* keeps one output out of the middle of the other's sequence */
};

/*
 * Takes over the sockets. `streams` must last as long as the process. False, with errno, if the
 * threads cannot be had.
 */
bool streams_start(struct streams *streams, const int sockets[3]);

/*
 * Copies to the end, with the filter if `to` is a terminal. Returns 0, or the errno of a failed
 * write.
 */
int streams_copy(int from, int to);
