/*
 * Streams beyond the task's own: to the ssh agent and for hutch-read, which the guest opens, and to
 * published ports, which the host does. Each has a thread that blocks, and there are only so many.
 */
#pragma once

#include "cli/audit.h"
#include "cli/loop.h"
#include "cli/ssh/grant.h"

enum {
	SERVICE_LIMIT = 32,
	FORWARD_LIMIT = 200,
};

struct services {
	const struct policy *policy;
	const struct sharing *sharing;
	struct ssh_grant ssh;
	int link_fd; /* to the vm process */
	int listeners[PUBLISH_LIMIT];
	_Atomic unsigned forward_count;
	uint32_t last_stream;
	struct channel
		reports[SERVICE_LIMIT]; /* from each thread, as from a child; closed if free */
};

/* Listens on the published ports, and says where. `services` must last as long as the process. */
void services_open(struct services *services, struct audit *audit, const struct sharing *sharing);

/* `guest` is NULL until the task runs. */
void services_watch(const struct services *services, struct loop *loop,
		    const struct channel *guest);
void services_turn(struct services *services, const struct loop *loop, struct channel *guest);
