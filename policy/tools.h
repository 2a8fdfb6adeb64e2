/* What --tool takes, and what of a lent installation the task never sees. */
#pragma once

#include "base/util.h"

#define TOOL_AUTO "auto"

/* Whether a value of --tool is a path, and not NAME[@VERSION]. */
bool tool_is_path(const char *value);

/* Whether a path, from the root of an installation, is one where tools keep logins. */
bool tool_may_hold_credentials(const char *inside);
