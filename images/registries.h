/*
 * The @apt and @npm presets. Their hosts come from the user's and the system's configuration of
 * those clients, so that a company's mirrors work, and never from the workspace.
 */
#pragma once

#include "policy/policy.h"

/* What the guest's npm needs to use the same registries as the host's. It holds no credential. */
struct npm_settings {
	struct buffer npmrc;
	char *ca_file;
};

/* Turns the presets that the policy names into rules. Dies if one leads to no host. */
void registries_expand(struct policy *policy, struct npm_settings *npm);
