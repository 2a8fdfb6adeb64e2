/*
 * What an undo has to know of git. A commit made after the task may build on the task's objects,
 * though it changes none of their files. And git status writes the index without changing what it
 * says.
 */
#pragma once

#include "workspace/undo/changes.h"

/* All zeros to begin with. */
struct repositories {
	struct path_table seen; /* by the path of a git folder, or of one that proved not to be */
};

enum git_advice {
	GIT_NO_ADVICE,
	GIT_ONLY_REFRESHED, /* an index that can be taken for the one that the task left */
	GIT_KEEP_OBJECT, /* the task added it, and something newer may need it. It does no harm. */
	GIT_KEEP_REPOSITORY, /* the task made the whole, and it has been used since */
};

/* Ask about all paths before changing any. */
enum git_advice repositories_advise(struct repositories *repositories, struct changes *changes,
				    const struct change *change, const struct file_state *now);
