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
		size_t count, printed;
		bool more;
	} kinds[REPORT_FINDING_COUNT];
	struct policy *presets; /* that hints may name, or NULL */
};

/* Takes a child's report, which is not trusted. Repeats count once, and other kinds not at all. */
void findings_add(struct findings *findings, const struct report *report);

/* Lets the hints name presets. If a host was blocked, this runs the host's package clients. */
void findings_look_up_presets(struct findings *findings, const struct policy *policy);

/*
 * Say each finding once, with the flag that would allow it or the command that mends it: the
 * warnings as the task starts, and the rest at its end.
 */
void findings_print_warnings(struct findings *findings, const struct policy *policy);
void findings_print_rest(struct findings *findings, const struct policy *policy);

/* An array of events, and whether some did not fit in it. */
json_t *findings_to_json(const struct findings *findings, const struct policy *policy);
bool findings_are_cut(const struct findings *findings);
