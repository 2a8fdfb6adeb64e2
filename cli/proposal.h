/* What 'hutch init' proposes for a project. */
#pragma once

#include "policy/policy.h"

/*
 * Adds the KEY = VALUE lines that `policy` lacks, and prints the reason for each. They are made of
 * hutch's own words, whatever the project's files hold. `options` are those that gave the policy.
 */
void proposal_make(const struct policy *policy, const struct strings *options,
		   struct strings *lines);
