/*
 * The review process. It follows the file server's notes while the task runs, and once the VM has
 * ended reports the changes to look at before running anything on the host. It has the workspace
 * and its repository, read-only.
 */
#pragma once

#include "base/alloc.h"
#include "protocol/report.h"
#include "workspace/path_rules.h"

struct review_settings {
	int sharing_fd; /* a sealed file with a struct sharing */
	int notes_fd;
};

void review_main(void) NORETURN;

/* Sends a report on a path on the host. */
void review_report(const struct sharing *sharing, enum report_kind kind, const char *path,
		   const char *detail);
