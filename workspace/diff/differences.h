/*
 * Which changes made a difference to the workspace's files. What lies in a repository or in a
 * folder of packages is only counted. This runs in a jail.
 */
#pragma once

#include "workspace/undo/changes.h"

enum difference_kind {
	DIFFERENCE_CHANGED,
	DIFFERENCE_ADDED,
	DIFFERENCE_DELETED,
	DIFFERENCE_RENAMED, /* and has the content that it had */
	DIFFERENCE_KIND_COUNT,
};

extern const char *const difference_names[DIFFERENCE_KIND_COUNT];

/*
 * Of a file or symlink, or else of what a patch cannot hold: a special file, or a folder whose
 * coming or going does not follow from its files.
 */
struct difference {
	enum difference_kind kind;
	const struct change *change;
	const struct change *source; /* that has the old state: the same, but for a rename */
	struct file_state old, new;
	bool is_later; /* it has changed since the task */
};

struct difference_counts {
	size_t files[DIFFERENCE_KIND_COUNT]; /* with the symlinks */
	size_t in_packages;
	size_t folders;
	size_t specials;
	bool has_git; /* something in a repository differs */
};

struct differences {
	struct difference *items; /* by path */
	size_t count;
	struct difference_counts counts;
	size_t reverted; /* files that the task changed, and that are as before again */
};

enum difference_basis {
	DIFFER_FROM_NOW,
	DIFFER_FROM_END, /* the state that the task left, which takes no look at most files */
};

/* `paths` are as for differences_are_wanted. */
void differences_find(struct differences *differences, struct changes *changes, const char *paths,
		      enum difference_basis basis);

/* `paths` each end with a NUL, and an empty one follows the last. With none, all are wanted. */
bool differences_are_wanted(const char *paths, const char *path);

/* The length of the start of `path` that is a .git, or the share of an outer one; or 0. */
size_t differences_git_length(const char *path);

/* Such as "3 changed, 1 added", or empty if nothing differs. To be freed. */
char *differences_describe(const struct difference_counts *counts);

static inline bool file_state_has_content(const struct file_state *state)
{
	return S_ISREG(state->mode) || S_ISLNK(state->mode);
}

/* The content of such a file was not kept, so nothing is known of a later edit. */
static inline bool change_left_content(const struct change *change)
{
	return change->keeping == KEPT_IN_PLACE && !change_has_grown(change);
}

/* A change's path, from the workspace. */
static inline const char *change_name(const struct change *change)
{
	const char *slash = strchr(change->path, '/');

	return change->outside_name ?: (slash ? slash + 1 : ".");
}
