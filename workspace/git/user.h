/* The settings of the user's own git, as they hold in the workspace. */
#pragma once

#include "policy/policy.h"

struct git_user {
	/* As in config.h. A file that is withheld gives only the name and the email. */
	struct strings settings;
	/* Each core.hooksPath that holds, or that a task could make hold, from whatever file. */
	struct patterns hooks_paths;
	struct strings problems; /* a sentence for each file that was left out */
};

struct git_user git_user_read(const struct policy *policy);
void git_user_free(struct git_user *user);

#define AUTO_GIT_USER CLEANUP(git_user_free) struct git_user

/*
 * Reads the file that `value` names, or with NULL the one of that `name` in git's XDG folder. False
 * if there is none, or if it is left out.
 */
bool git_user_read_file(struct git_user *user, const struct policy *policy, const char *value,
			const char *name, struct buffer *content);
