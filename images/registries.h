/*
 * Turning presets into rules. The hosts of @apt, @npm and @conda come from the user's and the
 * system's configuration of those clients, so that a company's mirrors work, and never from the
 * workspace.
 */
#pragma once

#include "policy/policy.h"

/* What the guest's clients need to use the same registries as the host's npm. No credential. */
struct npm_settings {
	struct strings registries; /* npmrc keys, and URLs that end with a slash, in turn */
	char *ca_file;
};

/* For the presets that the policy names. Dies if one leads to no host. */
void registries_expand(struct policy *policy, struct npm_settings *npm);

/* Adds to @apt the archives of the user's --image, if that is in the store. It can be repeated. */
void registries_follow_image(struct policy *policy);

/*
 * Makes `all` a policy that allows every preset that would work here. It never dies. conda can take
 * seconds to start, so it is asked only `with_conda`.
 */
void registries_expand_all(struct policy *all, const struct strings *writable, bool with_conda);
