/* Paths in the shares. They start with a share's name. */
#pragma once

#include <limits.h>

/* PATH_MAX, from any folder that is itself within PATH_MAX. */
enum {
	SHARED_PATH_MAX = 2 * PATH_MAX + NAME_MAX
};
