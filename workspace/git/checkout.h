/*
 * Filling a worktree. An earlier task may have written the branch, and with it the code that the
 * repository's filters load, so git checks out into a staging folder and nothing it makes there is
 * trusted. A jailed child copies from there what the guard would let a task write. Any other file
 * comes from the user's own checkout, where no task can have written it.
 */
#pragma once

#include "policy/policy.h"
#include "workspace/git/repository.h"

struct checkout {
	const struct repository *origin, *worktree;
	const char *staged;	     /* the branch's files; NULL if the worktree has them already */
	const struct policy *policy; /* while its workspace is still in the origin */
};

/*
 * On success `output` has the paths that are not as they were to be, each with its NUL. On failure
 * it has the reason.
 */
bool checkout_run(const struct checkout *checkout, struct buffer *output);
void checkout_main(void) NORETURN;
