/*
 * What is stored of the copies that --copy makes. The code calls each an attempt, since a copy is
 * also what 'hutch cp' and the undo journal make. Each has a folder:
 *
 *   copy.json   the format's version, and its origin. The attempt exists if this does.
 *   paths       the four paths of struct attempt, each with its NUL
 *   files/      a stand-in for each writable share, under the share's name
 *   points/     a point for each run, which never expires. Together they tell what has changed.
 *   applied     what 'hutch apply' has brought over; see workspace/attempt/applied.h
 *   staging/    where 'hutch apply' prepares the commits
 *   lock        held by the one VM that uses it
 *
 * Whoever uses an attempt holds a shared lock on its folder, and whoever removes it the only one.
 */
#pragma once

#include <time.h>

#include "base/alloc.h"

#define ATTEMPT_FILES "files"
#define ATTEMPT_POINTS "points"
#define ATTEMPT_APPLIED "applied"
#define ATTEMPT_STAGING "staging"

enum {
	ATTEMPT_FORMAT_VERSION = 1
};

struct attempt {
	char *name; /* NULL for no attempt */
	int folder_fd, lock_fd;
	time_t created;
	char *commit; /* that HEAD was at, or empty */

	char *workspace;
	char *repository;	    /* the folder with the objects, if that was copied; or empty */
	char *git_top, *git_folder; /* as in struct sharing */
};

/* Lets go of its locks too. */
void attempt_close(struct attempt *attempt);

#define AUTO_ATTEMPT CLEANUP(attempt_close) struct attempt

/* That of a VM, and one that git takes for a branch. */
bool attempts_is_name(const char *name);
bool attempts_exists(const char *name);
void attempts_list(struct strings *names);

/* The caller frees it. `file` may be empty. */
char *attempts_path(const char *name, const char *file);

/* `given` itself, or the attempt of the latest run whose name starts so. NULL, or to be freed. */
char *attempts_find(const char *given);

/* These return NULL, or a message to be freed. `attempt` is to be closed in any case. */
char *attempt_open(const char *name, struct attempt *attempt);
/* For a VM. If there is no such attempt yet, `workspace` is NULL and its folder is bare. */
char *attempt_hold(const char *name, struct attempt *attempt);

/* Makes it exist. False with errno. */
bool attempt_write(const struct attempt *attempt);

/* Whether a VM has it. */
bool attempts_is_held(const char *name);

/* Removes a part of its folder, whatever modes and depth a guest has left there. */
bool attempt_clear(const struct attempt *attempt, const char *file);

/* False with errno, which is EWOULDBLOCK if another has it open. It can then only be closed. */
bool attempt_remove(const struct attempt *attempt);

/* Removes what interrupted fills and removals, and runs that never began, have left, and returns
 * its size. */
uint64_t attempts_sweep(bool dry);
