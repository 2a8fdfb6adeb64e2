/* The user's pager, for long output on a terminal. */
#pragma once

#include "base/alloc.h"

/*
 * Starts $PAGER, or else less, and makes its input this process's standard output. It finds no
 * program in the folders that a task could write. Returns its ID, or 0 if there is none.
 */
pid_t pager_start(const struct strings *writable);

/* Closes standard output, and waits until the user has left the pager. False if the shell could not
 * run it. */
bool pager_end(pid_t pager);
