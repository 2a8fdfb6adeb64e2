/*
 * Private data, untrusted content and a way out to anyone: with all three, one injected prompt is a
 * leak. A workspace is taken for the first two, so it comes down to the way out.
 */
#pragma once

#include "policy/policy.h"

/* A warning to be freed, or NULL if no allowed destination is known to take data for anyone. */
char *trifecta_warn(const struct policy *policy);
