/*
 * Keeps a task from steering hutch through the programs and files that it uses. `writable` lists
 * every folder that a task gets to write, by its real path, with the workspace first.
 */
#pragma once

#include "base/alloc.h"

/*
 * Whether the guest could change what `path` leads to: some step of it, symlinks followed, is a
 * name that a task can write. The path need not exist.
 */
bool path_is_exposed(const struct strings *writable, const char *path);

/* The same, or it leads into one of those folders at all, though to a protected name. */
bool path_touches(const struct strings *writable, const char *path);

/* Whether it leads out of one of them by way of something that the guest could have put there. */
bool path_escapes(const struct strings *writable, const char *path);

/* The real path of a program in PATH or the system's folders that is not exposed, or NULL. */
char *program_find(const struct strings *writable, const char *name);

/* Adds hutch's own environment, but for the variables and parts of PATH that touch the folders. */
void environment_copy_trusted(const struct strings *writable, struct strings *environment);
