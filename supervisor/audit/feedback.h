/*
 * What a task, or the model behind it, is told of its refusals. What the guest does not know stays
 * out: the address behind a name, where a path leads on the host, and the place of a rule.
 */
#pragma once

#include "supervisor/audit/event.h"

enum {
	FEEDBACK_LIMIT = 20
};

/* The latest refusals, the newest last. All zeros is empty. */
struct feedback {
	struct refusal {
		struct report report; /* which owns its fields */
		int64_t time_ms;
	} items[FEEDBACK_LIMIT];
	size_t count;
};

/* Takes a child's report of a refusal, which is not trusted. A repeat replaces the earlier one. */
void feedback_add(struct feedback *feedback, const struct report *report);

/* A line for each, with what the user could do about it. To be freed. */
char *feedback_list(const struct feedback *feedback, const struct policy *policy);

/* What an event of the audit log refused, and why. To be freed. */
char *feedback_describe(const json_t *event);
