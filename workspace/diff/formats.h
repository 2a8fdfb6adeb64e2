/* The forms that hutch diff has. */
#pragma once

#include "workspace/diff/comparison.h"
#include "workspace/diff/differ.h"
#include "workspace/diff/output.h"
#include "workspace/diff/refs.h"

struct diff {
	const struct differ_settings *settings;
	struct changes changes;
	struct differences differences;
	struct ref_changes refs;
	struct output output;
	size_t left_out; /* files that the patch lacks */
};

/* The files and symlinks, as git diff would. */
void format_patch(struct diff *diff);

/* A line for each difference, and one of totals. */
void format_stat(struct diff *diff);

void format_json(struct diff *diff);

/* A mode as git has it. */
static inline mode_t format_git_mode(mode_t mode)
{
	return S_ISLNK(mode) ? S_IFLNK : S_IFREG | (mode & S_IXUSR ? 0755 : 0644);
}
