/* What the task was refused, gathered from the children and listed when it ends. */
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

/* Says each one, with the flag that would allow it if there is one. */
void refusals_print(const struct refusals *refusals);

void refusals_free(struct refusals *refusals);
