/* The host's variables that a preset reads, or passes on to its agent. */
#pragma once

#include "policy/policy.h"

/* Its value from --env, or NULL. */
const char *agent_find_given(const struct policy *policy, const char *name);

/* Its value from --env or else on the host. NULL if that is missing or empty. */
const char *agent_find_variable(const struct policy *policy, const char *name);

/* The rest return NULL, or a message to be freed. */

/* Takes NAME[=VALUE], as --env does. The user's own variables win. */
char *agent_grant_variable(struct policy *policy, const char *text, const char *place);

/* Passes on those of the preset's 'pass' that cannot hold a secret, with a notice for the rest. */
char *agent_pass_variables(struct policy *policy);

/* Sets `*host`, to be freed, to that value with each ${NAME} replaced, and passes those on. */
char *agent_expand_host(struct policy *policy, const struct agent_value *value, char **host);
