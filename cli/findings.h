/* The report on a task: what it was refused and what to review, gathered from the children. */
#pragma once

#include "base/channel.h"
#include "base/report.h"

enum {
	FINDING_LIMIT = 20
}; /* of each kind */

struct finding {
	char *subject;
	char *detail;
};

/* All zeros is empty. */
struct findings {
	struct {
		struct finding items[FINDING_LIMIT];
		size_t count;
		bool more;
	} kinds[REPORT_KIND_COUNT];
};

/* Takes a child's report, which is not trusted. Repeats count once. */
void findings_add(struct findings *findings, const struct message *report);

/* Says each of those kinds, with the flag that would allow it or the command that mends it. */
void findings_print(const struct findings *findings, enum report_kind first, enum report_kind last);

void findings_free(struct findings *findings);
