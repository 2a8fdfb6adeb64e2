/* What the tasks have changed in an attempt since it was filled. */
#pragma once

#include "protocol/attempts.h"
#include "workspace/undo/changes.h"

/*
 * Fills in what a child needs for changes_load, with the attempt's stand-ins for shares, and adds
 * its points. Returns NULL, or the problem, to be freed.
 */
char *work_prepare(const struct attempt *attempt, struct points *points, struct point_set *set,
		   struct sharing *sharing);

/* True if in doubt. An empty folder is no work, and nor is an index that git has written anew. */
bool work_is_in(const struct attempt *attempt);

void work_main(void) NORETURN;
