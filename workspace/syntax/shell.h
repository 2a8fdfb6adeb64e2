/* Between the reader of a shell's syntax, shell.c, and what knows the programs, programs.c. */
#pragma once

#include "base/text.h"
#include "workspace/syntax/references.h"

/* With its quotes removed and its variables expanded. */
struct word {
	char *text;
	char *written; /* if it has a variable or wildcard whose value is not known; or NULL */
	unsigned line;
};

enum {
	SHELL_FOLDER_LIMIT = 8, /* that one command's paths may start at */
	SHELL_STACK_LIMIT = 16,
};

struct shell {
	const struct source *source;
	enum command_use use;
	unsigned nesting;
	struct strings variables; /* NAME=VALUE */
	char *folder;		  /* the current one */
	char *previous;		  /* for cd - */
	char *fallback;		  /* where commands run if a cd has failed; or NULL */
	struct strings stack;	  /* of pushd and of subshells */
};

/* Reads commands that this shell has another run, as sh -c does, starting at `folder`. */
void shell_read_nested(const struct shell *shell, const char *folder, const char *text,
		       unsigned line);

/* Reports what one simple command runs and is given. Returns whether that is a shell. */
bool programs_read(const struct shell *shell, const struct word *words, size_t count);

/* `path` from `folder`, to be freed. */
char *shell_join(const char *folder, const char *path);

static inline bool word_is_assignment(const char *text)
{
	size_t length = text_variable_length(text);

	return length > 0 && text[length] == '=';
}
