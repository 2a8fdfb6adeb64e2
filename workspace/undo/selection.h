/* Some points of one workspace, made ready for a jailed child. This runs in its parent. */
#pragma once

#include "workspace/undo/changes.h"

/*
 * `chosen` has at least one, the oldest first; `all` is the whole store. Fills in `set`, and adds
 * the shares and their owner to `sharing`. They are those that the points name, since the task may
 * have deleted what led hutch to them. Returns NULL, or the problem, to be freed.
 */
char *selection_prepare(const struct points *chosen, const struct points *all,
			struct point_set *set, struct sharing *sharing);
