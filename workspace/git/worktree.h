/* --worktree: a git worktree beside the repository, made for one task. */
#pragma once

#include "policy/policy.h"
#include "workspace/git/repository.h"

struct worktree {
	struct repository origin;
	struct repository own;
	struct patterns alternates; /* as in struct sharing */
	bool has_own_lfs;	    /* the repository's own settings run git-lfs */
	char *parent;		    /* holds all such worktrees of this repository */
	char *start;		    /* the commit, if the branch was made for this task */
	/* Paths from the top where it has the user's file, or none, in place of the branch's. */
	struct strings withheld;
};

/* Makes the worktree, or takes up one that was kept, and moves the policy's workspace into it. */
void worktree_begin(struct worktree *worktree, struct policy *policy);

/* The start of that, which changes nothing. */
void worktree_check(struct worktree *worktree, const struct policy *policy);

/* Removes it if that loses nothing, and otherwise says where it is. */
void worktree_end(struct worktree *worktree, const struct policy *policy);
