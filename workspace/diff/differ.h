/* hutch-diff: the jailed child that writes out what has changed. See output.h for what it sends. */
#pragma once

#include "workspace/undo/changes.h"

enum diff_format {
	DIFF_PATCH,
	DIFF_READABLE, /* the same, but for the content of binary files */
	DIFF_STAT,
	DIFF_JSON,
};

struct differ_settings {
	struct sharing sharing;
	struct point_set set;
	enum diff_format format;
	/* The workspace's place in its repository, with a final slash: git apply starts at the top.
	 */
	char prefix[PATH_MAX];
	/* Each with its NUL, and an empty one after the last. With none, all is shown. */
	char paths[];
};

/* It exits with 1 if it had to leave a file out. */
void differ_main(void) NORETURN;
