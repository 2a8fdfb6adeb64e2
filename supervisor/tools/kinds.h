/* The tools that hutch knows by name. Any other program can be lent too, but never by auto. */
#pragma once

#include "base/util.h"

struct tool_kind {
	const char *names; /* with spaces between them, the usual one first */
	const char *program;
	const char *version_flag;
	size_t series;	      /* the parts of its version that a substitute must have too */
	bool stands_alone;    /* the program works without the rest of an installation */
	const char *siblings; /* programs beside such a one, which go with it */
	const char *in_image; /* its version in the default image, or NULL */
};

/* NULL if it has none of those names. */
const struct tool_kind *tool_kind_find(const char *name);

/* The kind's usual name, or else `name`. To be freed. */
char *tool_usual_name(const char *name);
