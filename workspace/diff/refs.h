/*
 * What became of the refs and the stash of each repository that has changed. Nothing was read
 * before the task: a ref's old value follows from the kept files and from those that have not
 * changed. This runs in a jail.
 */
#pragma once

#include "workspace/diff/ref_change.h"
#include "workspace/undo/changes.h"

enum {
	REFS_LIMIT = 100 /* of the losses, and of the rest */
};

/* All zeros is empty. */
struct ref_changes {
	struct ref_change items[2 * REFS_LIMIT];
	size_t count, losses;
	size_t more_losses, more_others; /* that had no room */
};

enum refs_detail {
	REFS_ALONE,
	REFS_WITH_COMMITS,
};

/* It looks at the repositories among `paths`, which are as for differences_are_wanted. */
void refs_compare(struct ref_changes *refs, struct changes *changes, const char *paths,
		  enum refs_detail detail);
