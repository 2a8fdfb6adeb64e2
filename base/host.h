/* How large the host is, and how much of it this process may use. */
#pragma once

#include "base/util.h"

uint64_t host_memory(void);

struct host_share {
	unsigned cpus; /* rounded up */
	uint64_t memory;
};

/* By its affinity, and by the limits of its cgroup and those above, in version 2. */
struct host_share host_find_share(void);
