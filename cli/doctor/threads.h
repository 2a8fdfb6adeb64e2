/* Which thread of a process's children has worked hardest for a while. */
#pragma once

#include <sys/types.h>

#include "base/alloc.h"

struct threads {
	struct thread_use {
		long id;
		unsigned long ticks;
	} * items;
	size_t count;
};

void threads_free(struct threads *threads);
#define AUTO_THREADS CLEANUP(threads_free) struct threads

/* The CPU time that each has had so far. */
struct threads threads_measure(pid_t parent);

/* The id of the one that has had the most between the two, or 0 if none has had any. */
long threads_find_busiest(const struct threads *before, const struct threads *after);
