/* hutch-undo: the jailed child that puts the old states back. */
#pragma once

#include "workspace/undo/changes.h"

struct restore_settings {
	struct sharing sharing;
	struct point_set set;
	bool is_forced;
	/* Each with its NUL, and an empty one after the last. With none, all is undone. */
	char paths[];
};

/* It reports each path, and exits with 1 if any was left. */
void restore_main(void) NORETURN;
