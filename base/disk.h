/*
 * Keeping things on disk so that a crash leaves the old or the new. Failure is false or -1, with
 * errno.
 */
#pragma once

#include "base/alloc.h"

/* Through a file beside it, which is synced and renamed. Only the user can read it. */
bool disk_replace(const char *path, const void *data, size_t size);

/* Syncs a folder's files and the folder, renames it, and syncs that. */
bool disk_commit(const char *from, const char *to);

/* Like rm -rf. */
bool disk_remove(const char *path);

/* The room that a file or tree takes. */
uint64_t disk_usage(const char *path);

/* Adds a folder's names in order, but for those that start with a dot. */
void disk_list(const char *folder, struct strings *names);

/*
 * Opens a file or folder and locks it as flock does. If it was removed meanwhile, that is ENOENT.
 */
int disk_lock(const char *path, int operation);

/* A hard link if that can be, and else a copy. */
bool disk_link_or_copy(const char *from, const char *to);

/*
 * Copies `size` bytes to a place at or beyond the end of `to`, sharing blocks where the file system
 * can. Large holes stay holes. An early end of `from` is ENODATA.
 */
bool disk_copy_range(int from, off_t from_offset, int to, off_t to_offset, uint64_t size);

/* The same for a whole file, to an empty one. */
bool disk_copy(int from, int to);
