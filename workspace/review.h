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
	struct sharing sharing;
	int notes_fd;
};

void review_main(void) NORETURN;

/* review_git.c */
struct git_state {
	struct buffer index; /* as git ls-files --stage -z prints it */
	struct buffer tips;  /* of every ref and reflog, each on a line */
	bool read;
};

void git_state_read(const struct sharing *sharing, struct git_state *state);
void git_report_tracked(struct path_rules *rules, const struct git_state *state);
void git_report_changes(struct path_rules *rules, const struct git_state *before);

/* Sends a report on a path on the host. */
void review_report(const struct sharing *sharing, enum report_kind kind, const char *path,
		   const char *detail);
