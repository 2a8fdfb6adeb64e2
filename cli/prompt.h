/*
 * Between a supervisor and 'hutch approve'. A run with --ask listens on a socket in the user's own
 * folder. Whoever connects is sent its oldest question, if it has one, and may send one byte, 1 for
 * yes. The byte comes back if that settled the question.
 */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "base/alloc.h"

struct prompt {
	bool is_read;
	char subject[PATH_MAX]; /* HOST:PORT, or a real path */
	char workspace[PATH_MAX];
	char command[128];
	unsigned seconds_left;
	unsigned waiting;   /* behind this one */
	dev_t terminals[3]; /* that the task can draw on, or 0 */
};

/* Dies on failure. */
int prompt_listen(const char *run);
void prompt_unlink(const char *run);

void prompt_list_runs(struct strings *runs);
/* -1 if the run has gone. */
int prompt_connect(const char *run);
