/* The administrator's [limits]: what a run may not ask for, whatever its other settings say. */
#pragma once

#include "policy/policy.h"

/* The entry that forbids this word, or NULL. */
const struct entry *limits_find_ban(const struct policy *policy, const char *word);

/*
 * Once all is read and the presets are expanded. Lowers the defaults to their caps. Returns NULL,
 * or a message to be freed on what was asked for beyond the limits.
 */
char *limits_enforce(struct policy *policy);
