/*
 * May this operation touch this name? Every request that changes anything asks here first.
 * The answer is 0 or a negative errno, and a refusal is reported to the supervisor.
 */
#pragma once

#include "policy/protect.h"
#include "vmm/fs/node.h"

struct guard {
	enum zone workspace_zone;
	int report_fd;
};

/* To make or remove the name `place`, for a file of this type. */
int guard_name(const struct guard *guard, const struct place *place, mode_t type);

/* To change the content or the attributes of the file at `place`. */
int guard_file(const struct guard *guard, const struct place *place);

/* To give the file at `from`, and all beneath it, the name `to`. */
int guard_move(const struct guard *guard, const struct place *from, const struct place *to);
