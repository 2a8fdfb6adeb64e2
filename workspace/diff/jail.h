/* The jail in which changes are looked at: the points and the shares, read-only, and the host's
 * git. */
#pragma once

#include "workspace/undo/changes.h"

/* Where the paths of struct change start. */
#define DIFF_SHARES "/shares"

/* Completes a jail that the child has begun. */
struct host diff_jail_enter(struct jail *jail, const struct point_set *set,
			    const struct sharing *sharing);
