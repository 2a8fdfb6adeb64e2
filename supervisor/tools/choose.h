/* Which installations the values of --tool stand for. */
#pragma once

#include "policy/policy.h"

struct loans {
	struct strings paths; /* of programs and folders; the first comes first on PATH */
	struct strings files; /* for each, the one that named it, or empty */
	struct strings notices;
};

/* Dies if a tool that the user named cannot be found. One that the project named is a notice. */
struct loans loans_choose(const struct policy *policy, const struct strings *tools);
void loans_free(struct loans *loans);

#define AUTO_LOANS CLEANUP(loans_free) struct loans
