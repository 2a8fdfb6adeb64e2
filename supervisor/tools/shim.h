/* A shim is a version manager's stand-in for a program, which picks the real one as it runs. */
#pragma once

#include "base/alloc.h"

/*
 * The program of that name on PATH, with no symlink followed, or what its shim leads to outside
 * any project. NULL if there is none that no task can change. To be freed.
 */
char *shim_find_program(const struct strings *writable, const char *name);

/* Runs a program of the user's own, away from the workspace. False if it fails. */
bool shim_ask(const struct strings *writable, char *const argv[], bool errors,
	      struct buffer *output);
