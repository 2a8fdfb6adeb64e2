/* The settings of the user's own git that hutch needs. */
#pragma once

#include "policy/policy.h"

/* Each is NULL if it is not set. */
struct git_user {
	char *name, *email, *hooks_path;
};

struct git_user git_user_read(const struct policy *policy);
void git_user_free(struct git_user *user);

#define AUTO_GIT_USER CLEANUP(git_user_free) struct git_user
