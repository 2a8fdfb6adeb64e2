/* Starting the processes that make up one VM, and joining them with sockets. */
#pragma once

#include "base/guest.h"
#include "base/spawn.h"
#include "policy/policy.h"

enum {
	CHILD_LIMIT = 5
};

/* The supervisor's ends of it all. */
struct launch {
	struct child children[CHILD_LIMIT]; /* the review process first */
	size_t child_count;
	int streams[GUEST_PORT_COUNT];
	int link_fd; /* to the vm process, for more streams */
	int console_fd;
};

/* Chooses the engine and starts the VM booting. Dies on failure, and the children with it. */
void launch_vm(struct launch *launch, const struct policy *policy, const struct sharing *sharing,
	       const struct buffer *authorities);
