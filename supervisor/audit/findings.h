/* The report on a task: what it was refused and what to review, gathered from the children. */
#pragma once

#include "supervisor/audit/event.h"

enum {
	FINDING_LIMIT = 20
}; /* of each kind */

/* All zeros is empty. */
struct findings {
	struct {
		struct report items[FINDING_LIMIT]; /* which own their fields */
		size_t count;
		bool more;
	} kinds[REPORT_FINDING_COUNT];
};

/* Takes a child's report, which is not trusted. Repeats count once, and other kinds not at all. */
void findings_add(struct findings *findings, const struct report *report);

/* Says each of those kinds, with the flag that would allow it or the command that mends it. */
void findings_print(const struct findings *findings, const struct policy *policy,
		    enum report_kind first, enum report_kind last);

/* An array of events, and whether some did not fit in it. */
json_t *findings_to_json(const struct findings *findings, const struct policy *policy);
bool findings_are_cut(const struct findings *findings);
