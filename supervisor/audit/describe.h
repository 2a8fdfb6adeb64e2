/* The policy in force, for 'hutch policy show' and the audit log. */
#pragma once

#include "supervisor/audit/event.h"

/*
 * An object with "workspace", perhaps "profile", "warnings", and "settings": each of those has a
 * section, key, value and origin. Values that could hold a credential are left out unless `whole`.
 */
json_t *describe_policy(const struct policy *policy, bool whole);

/* What was ignored, and what the user should think twice about. */
void describe_warnings(const struct policy *policy, struct strings *warnings);
