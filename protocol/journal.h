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
	uint32_t size;		/* with the path and what follows it. Its last byte is 0. */
	uint8_t keeping;	/* enum keeping */
	uint8_t is_pending;	/* a change is under way, so `after` may be out of date */
	uint8_t repeats;	/* the earlier records of this path, up to 255 */
	uint8_t is_mixed;	/* `after` has edits from the host that no record has kept */
	uint64_t offset;	/* of a copy */
	struct timespec linked; /* a link's time of modification when it was made */
	struct file_state before, after;
	char path[]; /* a share's name, and the way from there */
};

/*
 * The old extended attributes of a file or folder. They follow the path, at a multiple of 8, unless
 * they could not be read or the record is from a hutch that kept none.
 */
struct journal_xattrs {
	uint32_t size;	     /* of the set */
	uint32_t is_touched; /* they were changed, or left the path with their file */
	uint64_t after;	     /* if so, the digest of those of a folder that is there now */
	char set[];	     /* see workspace/xattrs.h */
};

_Static_assert(sizeof(struct journal_header) == 64 && sizeof(struct journal_record) == 144 &&
		       sizeof(struct journal_xattrs) == 16,
	       "the stored format does not depend on the build");

/* Of a record with nothing after its path. */
static inline size_t journal_record_size(const char *path)
{
	return roundup(sizeof(struct journal_record) + strlen(path) + 1, sizeof(uint64_t));
}

/* NULL if it has none, or they overrun it. */
static inline struct journal_xattrs *journal_record_xattrs(const struct journal_record *record)
{
	size_t start = journal_record_size(record->path),
	       end = start + sizeof(struct journal_xattrs);
	struct journal_xattrs *xattrs = (void *)((char *)record + start);

	return end < record->size && xattrs->size < record->size - end ? xattrs : NULL;
}

/* It says nothing, and its path may be half written over. */
static inline bool journal_record_is_spare(const struct journal_record *record)
{
	return !record->before.mode && !record->after.mode && !record->is_pending &&
	       !record->repeats;
}

static inline bool file_state_has_xattrs(const struct file_state *state)
{
	return S_ISREG(state->mode) || S_ISDIR(state->mode);
}

struct file_state file_state_of(const struct stat *status);

/* By type, mode, size and time of modification, which is what an undo brings back. */
bool file_state_is_like(const struct file_state *a, const struct file_state *b);

/* Less than, equal to or greater than 0, as strcmp. */
int time_compare(struct timespec a, struct timespec b);
