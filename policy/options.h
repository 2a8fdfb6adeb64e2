/*
 * The settings that a caller chooses, as a list of KEY=VALUE with the keys of policy/settings.c.
 * Flags, a stored VM and a request to a supervisor all come down to this.
 */
#pragma once

#include "policy/policy.h"

void options_add(struct strings *options, const char *key, const char *value);

/*
 * Applies either those that are needed before the files can be read, or all the others. Returns
 * NULL, or a message to be freed.
 */
char *options_apply(const struct strings *options, struct policy *policy, bool first);

/* The first of them whose key is not in `keys`, which ends with NULL; or NULL. */
const char *options_find_other(const struct strings *options, const char *const *keys);

/* What follows the = if the option has that key, and otherwise NULL. */
const char *option_value(const char *option, const char *key);
