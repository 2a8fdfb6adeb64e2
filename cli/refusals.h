/* The report on a task: what it was refused and what to review, gathered from the children. */
#pragma once

#include "base/channel.h"
#include "base/report.h"

enum {
	REFUSAL_LIMIT = 20
}; /* of each kind */

struct refusal {
	char *subject;
	char *detail;
};

/* All zeros is empty. */
struct refusals {
	struct {
		struct refusal items[REFUSAL_LIMIT];
		size_t count;
		bool more;
	} kinds[REPORT_KIND_COUNT];
};

/* Takes a child's report, which is not trusted. Repeats count once. */
void refusals_add(struct refusals *refusals, const struct message *report);

/* Says each of those kinds, with the flag that would allow it or the command that mends it. */
void refusals_print(const struct refusals *refusals, enum report_kind first, enum report_kind last);

void refusals_free(struct refusals *refusals);
