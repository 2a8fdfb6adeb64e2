/* The user's terminal, while a task has it. */
#pragma once

#include <termios.h>

#include "base/alloc.h"

#define TERMINAL_ALL (BIT(STDIN_FILENO) | BIT(STDOUT_FILENO) | BIT(STDERR_FILENO))

struct terminal {
	uint32_t descriptors; /* bit N: the task's descriptor N is a terminal; 0 if none is */
	bool raw;
	struct termios saved;
};

/* The task gets a terminal if input and output are one, and hutch is in its foreground. */
void terminal_init(struct terminal *terminal);

/* Adds the variables that tell of the terminal, if standard output is one. */
void terminal_add_variables(struct strings *environment);

/* Raw mode passes every key to the guest, Ctrl-C and Ctrl-Z included. */
void terminal_make_raw(struct terminal *terminal);
void terminal_restore(struct terminal *terminal);

/* Undoes the modes of a full-screen program that was killed before it could. */
void terminal_leave_full_screen(const struct terminal *terminal);
