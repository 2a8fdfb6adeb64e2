/*
 * The folders from which a repository borrows objects, as after git clone --shared. A task can
 * write that list, so it shares nothing: only the user's --read does.
 */
#pragma once

#include "policy/policy.h"

/*
 * Adds to `granted` those of the repository `common` that --read covers. Returns NULL, or a
 * sentence about the rest with what to add, to be freed.
 */
char *alternates_find(const struct policy *policy, const char *common, struct patterns *granted);
