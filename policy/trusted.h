/* Keeps the workspace from steering hutch through the programs and files that it uses. */
#pragma once

#include "base/alloc.h"

/*
 * Whether the guest could change what `path` leads to: some step of it, symlinks followed, is a
 * writable name in `workspace` (a real path). The path need not exist.
 */
bool path_is_exposed(const char *workspace, const char *path);

/* Whether it leads out of the workspace by way of something that the guest could have put there. */
bool path_escapes(const char *workspace, const char *path);

/* The real path of a program in PATH or the system's folders that is not exposed, or NULL. */
char *program_find(const char *workspace, const char *name);

/*
 * Adds hutch's own environment, but for the variables and the parts of PATH that lead into the
 * workspace.
 */
void environment_copy_trusted(const char *workspace, struct strings *environment);
