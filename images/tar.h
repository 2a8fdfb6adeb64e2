/* Reading tar files, compressed or not. These die on failure, so they belong in a jailed child. */
#pragma once

#include <archive.h>
#include <archive_entry.h>

#include "base/alloc.h"

/* From the start of `fd`, which stays the caller's. */
struct archive *tar_open(int fd);

/* The same, from where it stands, as for a pipe. */
struct archive *tar_open_stream(int fd);

/* NULL at the end. */
struct archive_entry *tar_next(struct archive *tar);

/* The next piece of the entry's data; 0 at its end. */
size_t tar_read(struct archive *tar, void *data, size_t size);

/* A writer of the pax format, which leaves names and attributes as the bytes that they are. */
struct archive *tar_create(int fd);
void tar_write_header(struct archive *tar, struct archive_entry *entry);
void tar_write(struct archive *tar, const void *data, size_t size);
void tar_finish(struct archive *tar);

/*
 * A member's path with no leading, final or doubled slash, and no dot. Dies if it has "..". To be
 * freed.
 */
char *tar_clean_path(const char *path);
