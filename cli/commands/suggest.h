/* The rules that a run would have needed, from the refusals in its audit log. */
#pragma once

#include "base/alloc.h"
#include "base/json.h"

/* All zeros is empty. */
struct suggestions {
	char *workspace;
	struct strings lines;
	bool more;
};

void suggestions_add(struct suggestions *suggestions, const json_t *event);

/* As a section for the user's policy file. Frees them. */
void suggestions_print(struct suggestions *suggestions);
