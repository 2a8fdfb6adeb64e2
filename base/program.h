/* Running one of the host's own programs to its end. */
#pragma once

#include "base/alloc.h"

/* The program's copy of the descriptor that program_run is given. */
#define PROGRAM_FILE "/proc/self/fd/3"

/*
 * Runs argv[0], a full path, in the root folder, with no input and only `environment`. Appends
 * its standard output, and its standard error if `errors`, to `output`. `fd` may be -1.
 * Returns whether it exited with 0. The program is killed if hutch is.
 */
bool program_run(char *const argv[], char *const environment[], int fd, bool errors,
		 struct buffer *output);
