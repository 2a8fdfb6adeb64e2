/* Running one of an attempt's jailed children to its end. */
#pragma once

#include "policy/sharing.h"
#include "protocol/children.h"

struct attempt_child {
	struct spawn spawn;
	enum child_kind kind;
	const struct sharing *sharing; /* says whom it acts as, and answers its REPORT_WANT_PATH */
	/* Gets the other reports that its row allows. */
	void (*take)(void *context, int child_fd, const struct report *report);
	void *context;
};

/* Returns its exit status if that is 0 or 1. Otherwise -1, and `*problem` is set, to be freed. */
int attempt_child_run(struct attempt_child *job, char **problem);
