/*
 * The child of 'hutch apply'. It has the workspace behind the guard, and the attempt read-only. It
 * reports REPORT_APPLIED for each path that it brings over or passes over, and REPORT_CONFLICT,
 * REPORT_NOT_PUT or REPORT_WRITE for each that it cannot. It exits with 1 if there was one of
 * those.
 */
#pragma once

#include "workspace/attempt/commits.h"
#include "workspace/undo/changes.h"

struct apply_settings {
	struct sharing sharing; /* the workspace itself */
	struct point_set set;
	char files[PATH_MAX], staging[PATH_MAX]; /* the attempt's */
	char repository[PATH_MAX];		 /* as in struct attempt */
	struct commits commits;
	int applied_fd;
	bool is_forced, is_branch_only;
	char paths[]; /* each with its NUL, and then an empty one. With none, all are applied. */
};

void applier_main(void) NORETURN;
