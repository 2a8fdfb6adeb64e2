/*
 * Keeping what a change is about to destroy. After the guard has said yes, whoever changes a share
 * calls journal_before for each path, makes the change, and calls journal_after.
 *
 * The journal has states of paths and no operations, so a move is one path emptied and another
 * filled. A file that leaves its path is kept by a hard link, unless it is so small that a copy is
 * cheaper. One that is written in place is copied, which shares blocks where the file system can.
 *
 * Each record also follows the state that the changes leave. That tells later edits from the
 * task's, after a crash too. If the host edits a file between two changes, it gets a second record.
 *
 * Paths start with a share's name. A result is 0, or a negative errno that has been reported: then
 * the change must not be made.
 */
#pragma once

#include "policy/sharing.h"
#include "protocol/journal.h"
#include "workspace/path_table.h"

enum {
	SPARE_SIZE_LIMIT = 512
};

enum change_kind {
	CHANGE_NOTHING,
	CHANGE_ATTRIBUTES,
	CHANGE_XATTRS,
	CHANGE_APPEND,
	CHANGE_CONTENT,
	CHANGE_NAME, /* the path gets a file, loses the one it has, or both */
};

/* With only the first four set, it asks for a point at the first change. All zeros keeps nothing.
 */
struct journal {
	const struct sharing *sharing;
	int root_fd;
	int parent_fd;
	bool is_of_undo; /* it avoids links, which would stay tied to the files that it puts back */

	struct journal_header *header; /* the mapping, or NULL without a point */
	int fd, copies_fd;
	uint64_t room; /* the size of the journal's file */
	uint64_t allowance;
	struct path_table records; /* of the latest struct journal_record * for each path */
	struct buffer pending;	   /* of the same */
	/* For each size, the place of a record whose file came and went. Its `offset` has the next.
	 */
	uint64_t spare[SPARE_SIZE_LIMIT / sizeof(uint64_t)];
	bool has_moved_folder; /* so a symlink may now stand on the way to one of those */
};

/* `folder` holds the last name of `path`. `status` is what is there, or NULL to look. */
int journal_before(struct journal *journal, int folder, const char *path, const struct stat *status,
		   enum change_kind kind);

/* For all that is in the folder `from`, which is about to move to `to`. */
int journal_before_move(struct journal *journal, const char *from, const char *to);

/* Whether or not the change was made. */
void journal_after(struct journal *journal);

void journal_close(struct journal *journal);
