/* Translating the settings of Claude Code and of sandbox-runtime into a policy file. */
#pragma once

#include "base/alloc.h"

/*
 * Appends a policy that this host can run, with comments on all that it leaves out. `own_folder` is
 * where the settings lie if they are the user's own, and NULL for a project's. Returns NULL, or
 * "LINE: cause" or " KEY: cause", which the caller frees.
 */
char *import_settings(const struct buffer *json, const char *own_folder, struct buffer *policy);
