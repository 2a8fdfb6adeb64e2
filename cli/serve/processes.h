/*
 * The commands that run in sandboxes. Each has a thread, which turns its output into the lines of
 * E2B's events, for whoever listens at the time. A listener that is slow holds the command back.
 */
#pragma once

#include <pthread.h>
#include <sys/queue.h>

#include "cli/serve/job.h"

struct processes {
	pthread_mutex_t lock;
	LIST_HEAD(, process) all;
};

/*
 * Takes over the job. `about` is as E2B lists it, and gets its "pid", which is the task's number.
 * Returns a socket with its events, or -1 with errno.
 */
int processes_adopt(struct processes *processes, const char *sandbox, struct job *job,
		    json_t *about);

json_t *processes_list(struct processes *processes, const char *sandbox);

/* `selector` has a "pid" or a "tag". These fail with ESRCH if there is no such process. */
int processes_listen(struct processes *processes, const char *sandbox, const json_t *selector);
int processes_open_input(struct processes *processes, const char *sandbox, const json_t *selector);
bool processes_signal(struct processes *processes, const char *sandbox, const json_t *selector,
		      int number);
bool processes_resize(struct processes *processes, const char *sandbox, const json_t *selector,
		      struct winsize window);

void processes_kill_all(struct processes *processes, const char *sandbox);
