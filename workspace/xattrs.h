/*
 * The extended attributes that a task may change: those under "user.", but for the ones that
 * programs on the host obey. A set holds all of one file's, by name: for each its name, a NUL, its
 * size in 32 bits and its value. Undo points store that. Failure is false, with errno set.
 */
#pragma once

#include "base/alloc.h"

#define XATTR_NAMESPACE "user."

enum {
	XATTRS_SIZE_LIMIT = 128 * KIB /* of a set */
};

bool xattr_steers_host(const char *name);

/* `set` starts empty, and stays so where the file system has none. Past the limit it is E2BIG. */
bool xattrs_read(int fd, struct buffer *set);

/* The same for a file or folder beneath `folder`. */
bool xattrs_read_at(int folder, const char *path, struct buffer *set);

/* Gives a file this set in place of its own. The set may be forged. */
bool xattrs_write(int fd, const struct buffer *set);

bool xattrs_equal(const struct buffer *a, const struct buffer *b);

/* Enough to tell that a set has changed. */
uint64_t xattrs_digest(const struct buffer *set);
