/* What git may be given as the place of a remote or a submodule. */
#pragma once

#include "base/util.h"

/* Whether `value` is a URL, a path or a remote's name with which git runs nothing but ssh. */
bool git_location_is_inert(const char *value);
