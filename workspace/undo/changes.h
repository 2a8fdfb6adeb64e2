/*
 * What one or more points say has changed: for each path, its state before the first change and
 * after the last. This runs in a jail and trusts nothing, since the vm process wrote the journals.
 * Paths start with a share's name.
 */
#pragma once

#include "base/jail/jail.h"
#include "protocol/points.h"
#include "workspace/host.h"
#include "workspace/path_table.h"

enum {
	POINT_SET_LIMIT = 1000
};

/* Points of one workspace, the oldest first. It has no pointers, so a child can be sent it. */
struct point_set {
	char store[PATH_MAX];
	char names[POINT_SET_LIMIT][64];
	size_t count;
	bool lacks_workspace; /* that was a worktree and is gone, so only the repository is left */
	struct {
		struct timespec start, end;
	} undos[64]; /* the latest in that project, or zeros */
};

struct change {
	const char *path;
	struct file_state before, after;
	bool was_edited; /* on the host between two changes, and `before` is what that left */
	bool is_mixed;	 /* `after` has edits from the host that were not kept */

	/* The old content. */
	enum keeping keeping;
	size_t point;
	uint64_t offset, size, inode;
	struct timespec linked;

	/* The old extended attributes, as in struct journal_xattrs. */
	bool knows_xattrs, touches_xattrs;
	struct buffer xattrs;
	uint64_t xattrs_after; /* 0 if that is not known */

	bool is_void;	      /* the change was refused or failed */
	time_t pending_until; /* the writer died in a change, which shows up to then; or 0 */
	char *outside_name;   /* in a folder of --write: its path from the workspace; or NULL */
};

struct changes {
	const struct point_set *set;
	struct host host;
	struct change **items; /* in order, so a folder comes before what is in it */
	size_t count;
	struct timespec opened; /* the first point */
	struct path_table table;
	int copies_fd; /* of the point that was read last */
	size_t copies_point;
};

#define FOR_EACH_CHANGE(change, of)                                \
	for (struct change **at_##change = (of)->items, *(change); \
	     at_##change < (of)->items + (of)->count && ((change) = *at_##change); at_##change++)

/* Before jail_enter: shows the points, read-only. */
void changes_bind(struct jail *jail, const struct point_set *set);

/*
 * Dies if a journal cannot be read. `changes` must not move afterwards. With `from_start`, `before`
 * is the first state even where the host has edited the file in between.
 */
void changes_load(struct changes *changes, const struct point_set *set, struct host host,
		  bool from_start);
void changes_free(struct changes *changes);

/* NULL if the path has not changed. */
struct change *changes_find(struct changes *changes, const char *path);

/* What is at a path now. Nothing is, if a symlink or a file stands on the way. */
struct file_state changes_look(const struct changes *changes, const char *path);

/* Whether `now` is what the task left. */
bool change_is_as_left(const struct changes *changes, const struct change *change,
		       const struct file_state *now);

/* Whether the task has touched the extended attributes there, and they are not the old ones. */
bool change_has_other_xattrs(const struct changes *changes, const struct change *change);

/* Whether `now` has the old type, mode, content and those, whatever its times. It may read both. */
bool change_is_as_before(struct changes *changes, const struct change *change,
			 const struct file_state *now);

/* A file's bytes, or a symlink's target. */
struct content {
	int fd;
	off_t offset;
	uint64_t size;
	bool is_spoiled;    /* it was kept by a link or in place, and has since been written to */
	bool is_whole_file; /* it is all of a link */
};

void content_close(struct content *content);
#define AUTO_CONTENT(variable) CLEANUP(content_close) struct content variable = { .fd = -1 }

/* For a `before` that is a file or a symlink. These fail with errno set. */
bool change_open_old(struct changes *changes, const struct change *change, struct content *content);
bool changes_open_current(const struct changes *changes, const char *path, struct content *content);

/* More than `limit` bytes is EFBIG. */
bool content_read(const struct content *content, size_t limit, struct buffer *out);
bool content_equal(const struct content *a, const struct content *b);

/* Whether it was only added to, so that the old content is the start of what the task left. */
static inline bool change_has_grown(const struct change *change)
{
	return change->keeping == KEPT_IN_PLACE && S_ISREG(change->before.mode) &&
	       change->after.size != change->before.size;
}

/* Whether it is the index of a repository, which even git status writes anew. */
bool change_is_git_index(const struct change *change);
