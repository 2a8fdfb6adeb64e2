/* The flags that come from the settings table, and their help. */
#pragma once

#include "policy/options.h"
#include "supervisor/configure.h"

/* The options that make sense only for a single task. */
#define FLAGS_OF_ONE_RUN "detach", "name", "worktree", "worktree-copy", "report"

struct usage {
	const char *opening,
		*closing; /* of the help, around the list of flags; without the second, no list */
	/*
	 * NULL: the first operand ends the flags, as a command's name does. Otherwise flags may
	 * follow operands, and these are switches of the command's own, which count as operands.
	 */
	const char *const *switches;
	/* If not 0, the operand after that many ends the flags all the same. */
	size_t leading_operands;
	bool serves;
	bool runs_command; /* the first operand, which may name an agent */
	/* For the list of flags: names of settings or [sections], up to a NULL. Without the first,
	 * all. */
	const char *const *lists, *const *leaves_out;
};

/* Adds the flags to `options`, and returns the operands. Dies on a mistake; exits after --help. */
struct strings flags_parse(const struct usage *usage, char **arguments, struct strings *options);

/* The same, and then configure. */
struct strings flags_configure(struct policy *policy, struct npm_settings *npm,
			       const struct usage *usage, char **arguments);

/* For a command that lacks what it needs: prints the help if that was asked for, or else dies. */
void flags_want_name(const struct usage *usage, char **arguments, const char *mistake) NORETURN;
