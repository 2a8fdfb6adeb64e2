/* Running one of the host's own programs to its end. */
#pragma once

#include "base/alloc.h"

/* How the program can open its standard input again, by name. */
#define PROGRAM_FILE "/proc/self/fd/0"

/*
 * Runs argv[0], a full path, in the root folder, with only `environment`, and with `fd` or if that
 * is -1 nothing for its input. Appends its standard output, and its standard error if `errors`, to
 * `output`. Returns whether it exited with 0. The program is killed if hutch is.
 */
bool program_run(char *const argv[], char *const environment[], int fd, bool errors,
		 struct buffer *output);
