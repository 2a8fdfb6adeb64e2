/*
 * Telling the inert parts of a git configuration file from the rest. Only the plain form that git
 * itself writes is understood; any other line counts as able to run a program.
 */
#pragma once

#include "base/alloc.h"

enum {
	GIT_CONFIG_LIMIT = 256 * KIB
};

/*
 * Whether two versions differ only in inert keys with inert values. core.worktree counts as one,
 * so the caller must look at where it leads.
 */
bool git_config_change_is_inert(const char *before, const char *after);

/*
 * Adds the values of `section`.`key`, under any subsection; with a NULL key, those of all that is
 * not inert. This reading is generous: it is for finding what to protect.
 */
void git_config_values(const char *text, const char *section, const char *key,
		       struct strings *values);
