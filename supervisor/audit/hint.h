/* Which presets would allow what was blocked. */
#pragma once

#include "policy/policy.h"

/*
 * `subject` is HOST[:PORT] or METHOD HOST[:PORT]/PATH, and `presets` is from registries_expand_all.
 * Returns their names with " or " between, to be freed, or NULL if there is none.
 */
char *hint_find_presets(const struct policy *presets, const char *subject);
