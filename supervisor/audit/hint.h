/* Which presets would allow what was blocked. */
#pragma once

#include "policy/policy.h"
#include "protocol/report.h"

/*
 * `subject` is HOST[:PORT] or METHOD HOST[:PORT]/PATH, and `presets` is from registries_expand_all.
 * Returns their names with " or " between, to be freed, or NULL if there is none.
 */
char *hint_find_presets(const struct policy *presets, const char *subject);

/* Whether it is the refusal of something that the agent asks for by itself, and does without. */
bool hint_is_background(const struct policy *policy, const struct report *report);
