/*
 * Asking the host's git about commits, within the jail. A repository can make git wait for ever, so
 * all the questions share one deadline, and after it none is answered.
 */
#pragma once

#include "policy/glob.h"
#include "workspace/diff/ref_change.h"

enum {
	ANCESTRY_PATIENCE_MS = 5000
};

struct ancestry {
	const char *folder;		   /* of the repository, in the jail */
	int64_t deadline;		   /* as now_ms */
	const struct patterns *alternates; /* as in struct sharing, or NULL */
};

/* For an ID, and another ID or the name of a ref. */
enum ref_fate ancestry_compare(const struct ancestry *ancestry, const char *old, const char *new);

/* Fills in the commits that `change->new` has and `known`, arguments of git log, lack. */
void ancestry_list(const struct ancestry *ancestry, struct ref_change *change,
		   const struct strings *known);

/* The first line that git prints for these words, or NULL if it fails. To be freed. */
char *ancestry_ask(const struct ancestry *ancestry, const char *words);
