/* Translating the settings of Claude Code and of sandbox-runtime into a policy file. */
#pragma once

#include "base/alloc.h"

/*
 * Appends the policy, with comments on all that it leaves out. Returns NULL, or "LINE: cause" or
 * " KEY: cause", which the caller frees.
 */
char *import_settings(const struct buffer *json, struct buffer *policy);
