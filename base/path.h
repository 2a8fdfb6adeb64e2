/* Absolute paths, taken apart as text. Results of type char * are the caller's to free. */
#pragma once

#include <limits.h>

#include "base/util.h"

/* The rest of `path` if it lies beneath `folder`, "" if it is that folder, and otherwise NULL. */
const char *path_beneath(const char *folder, const char *path);

/* Copies a path into a message for a child. Dies if it does not fit. */
void path_store(char field[PATH_MAX], const char *path);

char *path_folder(const char *path);
const char *path_last_name(const char *path);

struct path_walker {
	/* As readlink. NULL takes nothing for a symlink. */
	ssize_t (*read_link)(void *context, const char *path, char *target, size_t size);
	/* Optional: sees each name on the way, whether or not it exists. False ends the walk. */
	bool (*visit)(void *context, const char *path, bool is_link);
	void *context;
	/* Optional: true ends the walk at that name, and the rest is appended as it stands. */
	bool (*stops)(void *context, const char *path);
};

/* For a walker that follows the symlinks that this process sees. */
ssize_t path_read_link(void *context, const char *path, char *target, size_t size);

/*
 * Where `path` leads from `folder`, which has no symlinks. Unlike realpath it goes on past a name
 * that does not exist. NULL if the walker ended it, or if the symlinks loop.
 */
char *path_walk(const char *folder, const char *path, const struct path_walker *walker);

/* The same, by the text alone. */
char *path_join(const char *folder, const char *path);

/* Where any path leads from the current folder, as with path_walk. */
char *path_real(const char *path);
