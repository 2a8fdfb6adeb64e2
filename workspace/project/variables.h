/* The ${NAME} and ${SCOPE:NAME:DEFAULT} of devcontainer.json. */
#pragma once

#include "base/alloc.h"

struct reference {
	const char *scope; /* empty if there is none */
	const char *name;
	const char *fallback;
};

/* Returns what takes its place, or NULL to leave it as it stands. */
typedef const char *reference_resolver(void *context, const struct reference *reference);

/* To be freed. Dies if the result is more than a program can be given. */
char *variables_expand(const char *text, reference_resolver *resolve, void *context);
