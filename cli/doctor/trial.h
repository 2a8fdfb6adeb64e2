/*
 * Runs of hutch itself, as a user would start them. They have a workspace, a policy, a state and
 * data of their own, in a folder within the real state folder. The cache and the administrator's
 * policy are real.
 */
#pragma once

#include <stdio.h>

#include "base/alloc.h"
#include "base/json.h"

#define TRIAL_SECRET "HUTCH_TEST_SECRET"

struct trial {
	char *folder, *workspace;
	char *secret; /* the value of TRIAL_SECRET */
	int lock;
	struct strings environment;
	struct strings flags; /* for each run */

	pid_t pid; /* of the hutch that runs, or 0 */
	FILE *output;
	int input_fd;
	struct strings messages; /* that it has printed since trial_explain */
};

/* These die on failure. */
void trial_open(struct trial *trial, const struct strings *flags);
void trial_close(struct trial *trial);

/* A file of the workspace, or with "../" one beside it. Reading gives "" if there is none; free
 * that. */
void trial_write(const struct trial *trial, const char *name, const char *text);
char *trial_read(const struct trial *trial, const char *name);

/* Starts a guest with a shell that waits for trial_ask. `more` are further flags. */
void trial_start_guest(struct trial *trial, const struct strings *more);

/* The command's output, as one line to be freed. NULL if the guest has gone. */
char *trial_ask(struct trial *trial, const char *command);

/* Ends the guest, and returns the report of its run; or NULL if that failed. */
json_t *trial_end_guest(struct trial *trial);

/* Runs 'hutch undo' for the last guest. */
bool trial_undo(struct trial *trial);

/* `what` went wrong, with the last things that hutch or the guest has printed. To be freed. */
char *trial_explain(struct trial *trial, const char *what);
