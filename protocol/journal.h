/*
 * The journal of an undo point, as it is stored: a header, and then one record for each path that
 * was about to change. The process that changes the files keeps it mapped, so it is up to date
 * whenever that process dies. Numbers are little-endian, and times are 64-bit pairs.
 */
#pragma once

#include <sys/stat.h>

#include "base/util.h"

enum {
	JOURNAL_SIZE_LIMIT = 256 * MIB
};

struct journal_header {
	uint64_t size;		/* of the header and the whole records */
	uint64_t copied;	/* the size of the point's file of copies */
	uint64_t linked;	/* the sum of the sizes of its links */
	struct timespec opened; /* by the clock that stamps files */
	struct timespec active; /* when the latest change began, or ended */
	uint32_t is_closed;	/* by the supervisor: further changes belong to the next point */
	uint32_t unused;
};

/* What is at a path. All zeros for nothing, and only the mode for a folder. */
struct file_state {
	uint32_t mode;
	uint32_t links;
	uint64_t size;
	uint64_t inode;
	struct timespec modified;
	struct timespec changed;
};

/* Where the old content of a file is, or the old target of a symlink. More may follow it there. */
enum keeping {
	KEPT_IN_PLACE, /* its attributes have changed, or it is large and has only grown */
	KEPT_AS_COPY,
	KEPT_AS_LINK, /* named after its inode. Other links to it may still be written through. */
};

struct journal_record {
	uint32_t size;		/* with the path, its NUL, and padding to a multiple of 8 */
	uint8_t keeping;	/* enum keeping */
	uint8_t is_pending;	/* a change is under way, so `after` may be out of date */
	uint8_t repeats;	/* the earlier records of this path, up to 255 */
	uint8_t is_mixed;	/* `after` has edits from the host that no record has kept */
	uint64_t offset;	/* of a copy */
	struct timespec linked; /* a link's time of modification when it was made */
	struct file_state before, after;
	char path[]; /* a share's name, and the way from there */
};

_Static_assert(sizeof(struct journal_header) == 64 && sizeof(struct journal_record) == 144,
	       "the stored format does not depend on the build");

/* It says nothing, and its path may be half written over. */
static inline bool journal_record_is_spare(const struct journal_record *record)
{
	return !record->before.mode && !record->after.mode && !record->is_pending &&
	       !record->repeats;
}

struct file_state file_state_of(const struct stat *status);

/* By type, mode, size and time of modification, which is what an undo brings back. */
bool file_state_is_like(const struct file_state *a, const struct file_state *b);

/* Less than, equal to or greater than 0, as strcmp. */
int time_compare(struct timespec a, struct timespec b);
