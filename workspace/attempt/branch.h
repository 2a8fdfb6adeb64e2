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

/* Before the branch: the objects that Git LFS has added in the attempt, which is at /attempt. */
bool branch_add_lfs_objects(struct putter *putter, const char *repository,
			    const struct changes *attempt);

/* Reports the commits that touch a protected path. */
void branch_review(const struct guard *guard);
