/* Where the formats of policy/format.h are: the user's own, or else the built-in ones. */
#pragma once

#include "policy/policy.h"

/* Reads those that the policy's rules name into policy->agent.formats. Dies on failure. */
void formats_load(struct policy *policy);
