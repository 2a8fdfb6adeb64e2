/* Running one of the host's own programs to its end. */
#pragma once

#include "base/alloc.h"

/* How the program can open its standard input again, by name. */
#define PROGRAM_FILE "/proc/self/fd/0"

/* Whether that is a file which this user may execute. */
bool program_is_at(const char *path);

struct program {
	char *const *argv; /* argv[0] is a full path */
	char *const *environment;
	int input_fd;  /* or -1 for nothing */
	bool errors;   /* go with the output, and are not dropped */
	bool detached; /* it leads a session of its own, with no terminal */
};

/*
 * Starts it in the root folder, with a pipe for its output. It is killed if this thread ends.
 * -1, with errno, if there is no process to be had.
 */
pid_t program_start(const struct program *program, int *output_fd);

/* Runs one to its end, and appends its output to `output`. Returns whether it exited with 0. */
bool program_run(char *const argv[], char *const environment[], int fd, bool errors,
		 struct buffer *output);
