/* Looking at the shared folders by path, for the rules' own needs. No symlink is ever followed. */
#pragma once

#include <dirent.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "policy/sharing.h"

struct host {
	const struct sharing *sharing;
	int root_fd;
};

/* These take a path on the host, and fail if it is not in a writable share. */

/* The file's type, or 0 if there is none. */
mode_t host_type(struct host host, const char *path);

/* As lstat. Unlike the rest it may pass through a symlink, so it only tells of changes. */
bool host_status(struct host host, const char *path, struct stat *status);

/* Whether the file system takes the last name of `path` for the same in any letter case. */
bool host_ignores_case(struct host host, const char *path);

/* Whether `path` leads to a file that its folder lists under another name, as on NTFS and FAT. */
bool host_is_short_name(struct host host, const char *path);

/* Reads a regular file. Fails with errno set: EFBIG beyond `limit`, and EINVAL for another type. */
bool host_read(struct host host, const char *path, size_t limit, struct buffer *content);

/* As readlink. */
ssize_t host_read_link(struct host host, const char *path, char *target, size_t size);

/*
 * Lists a folder as strings that each begin with one byte for the type, as in d_type, and go on
 * with the name. False if it cannot be read to the end.
 */
bool host_list(struct host host, const char *path, struct strings *entries);

static inline mode_t entry_type(const char *entry)
{
	return DTTOIF((mode_t)(unsigned char)*entry);
}
