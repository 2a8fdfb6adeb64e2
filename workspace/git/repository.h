/*
 * Finding the git repository that a folder belongs to, without letting the folder steer the search.
 */
#pragma once

#include "base/util.h"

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

/* The jailed child that reads such a file. */
void pointer_main(void) NORETURN;
