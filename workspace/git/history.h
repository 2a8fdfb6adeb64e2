/* The review's look at git. These run in its jail, and send their own reports. */
#pragma once

#include "workspace/git/versions.h"
#include "workspace/path_rules.h"

/* The repository as it was before the task wrote to it, and what the file server has said since. */
struct git_state {
	struct buffer index; /* as git ls-files --stage -z prints it */
	struct buffer tips;  /* of every ref and reflog, each on a line */
	bool expected;	     /* there was a repository */
	bool read;
	bool written;
	struct git_versions versions;
};

/* Only the first call does anything. */
void git_state_read(const struct sharing *sharing, struct git_state *state);

void git_report_tracked(struct path_rules *rules, struct git_state *state);
void git_report_changes(struct path_rules *rules, struct git_state *before);

#define GIT_LOG_OF_PATHS                                                        \
	"log --ignore-missing -m --root --no-renames --ignore-submodules=none " \
	"--no-show-signature --name-only -z --format=/%h"

/* Reports the commits that touch a protected path, from the output of that command. */
void git_report_commits(struct path_rules *rules, const struct buffer *log);
