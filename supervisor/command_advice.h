/*
 * What to do about a command that the guest could not run.
 *
 * Of the guest's word it takes only that the command failed. The name that it looks for on the host
 * is the one that the user typed, nothing is run to find it, and the task has ended by then.
 */
#pragma once

#include "base/alloc.h"

struct failed_command {
	const struct strings *words;
	int status;
	bool did_not_start;
	bool has_docker;
	const struct strings *writable; /* as in policy/trusted.h */
	const char *vm;			/* its name, if it is a long-lived one */
};

/* Prints a line, if it has one. */
void command_advise(const struct failed_command *command);
