/* The settings of the guest's git. */
#pragma once

#include "base/channel.h"
#include "policy/policy.h"
#include "policy/sharing.h"
#include "workspace/git/worktree.h"

/* Queues /etc/gitconfig and what goes with it, and fills in the hooks paths of `sharing`. */
void guest_git_describe(struct channel *config, const struct policy *policy,
			struct sharing *sharing);

/*
 * Has the guest's git check the withheld files out into its own view before the task starts, so
 * that it does not take the user's versions for changes to commit.
 */
void guest_git_show_branch(struct channel *config, const struct worktree *worktree);
