/*
 * Finding the git repository that a folder belongs to, without letting the folder steer the search.
 */
#pragma once

#include "base/alloc.h"

/* Real paths. */
struct repository {
	char *top;    /* of the working tree; NULL if there is no repository */
	char *folder; /* what git calls GIT_DIR */
	char *common; /* the same, but for a linked worktree */
};

/*
 * Looks in `workspace` and above, but not as far as the home folder. A .git file counts only if
 * the repository that it names points back; if it does not, `*stray` is set to that file's folder.
 */
struct repository repository_find(const char *workspace, char **stray);
void repository_free(struct repository *repository);

#define AUTO_REPOSITORY CLEANUP(repository_free) struct repository

/*
 * These add to a list of settings, as in config.h: the few of the repository's own that hutch asks
 * about, with no subsection in their keys; and its branch, under the key "branch".
 */
void repository_read_settings(const struct repository *repository, struct strings *settings);
void repository_read_branch(const struct repository *repository, struct strings *settings);

/* Adds the paths that a folder of objects borrows from. `writable` is as in policy/trusted.h. */
void repository_read_alternates(const struct strings *writable, const char *objects,
				struct strings *paths);

/* The jailed child that parses all these files. */
void pointer_main(void) NORETURN;
