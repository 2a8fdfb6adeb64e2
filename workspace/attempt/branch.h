/*
 * Storing what commits_prepare has staged: a pack, and then the branch. These run in the jail of
 * hutch-apply, which has the staging folder at /staging. Nothing in the repository is replaced.
 */
#pragma once

#include "workspace/attempt/commits.h"
#include "workspace/undo/put.h"

/* `repository` starts with a share's name. False means that the reason has been reported. */
bool branch_may_add(struct putter *putter, const char *repository, const struct commits *commits);
bool branch_add(struct putter *putter, const char *repository, const struct commits *commits);

/* Reports the commits that touch a protected path. */
void branch_review(const struct guard *guard);
