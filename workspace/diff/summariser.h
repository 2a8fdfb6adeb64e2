/* hutch-summary: the jailed child that sums a task's changes up. summary.h is its parent's half. */
#pragma once

#include "workspace/undo/changes.h"

enum {
	SUMMARY_PATH_LIMIT = 1000
};

struct summariser_settings {
	struct sharing sharing;
	struct point_set set; /* may be empty */
	bool lists_paths;
	/* To tell the branch and commit: a repository, and HEAD's folder from there. Or empty. */
	char repository[PATH_MAX], head_folder[PATH_MAX];
};

void summariser_main(void) NORETURN;
