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

/* Appends SECTION[.SUBSECTION].NAME to a file, under a header of its own. */
void git_config_append(struct buffer *file, const char *key, const char *value);

/*
 * The key of an include for the repositories at `folder`, followed by the pattern `rest`; to be
 * freed. It can stand in single quotes, and before an equals sign.
 */
char *git_config_include_key(const char *folder, const char *rest);

/*
 * In a list of settings each is a key, a line feed and a value, as 'git config -z' prints them.
 * These give the value of one if it has that key, and of the last that has; or NULL.
 */
const char *git_setting_value(const char *setting, const char *key);
const char *git_settings_find(const struct strings *settings, const char *key);

/* NULL is false. */
bool git_value_is_true(const char *value);
