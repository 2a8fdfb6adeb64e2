/*
 * Streams beyond the task's own: to the ssh agent and for hutch-read, which the guest opens, and to
 * published ports, which the host does. Each has a thread that blocks, and there are only so many.
 */
#pragma once

#include "base/loop.h"
#include "supervisor/audit/audit.h"
#include "supervisor/ssh/grant.h"

enum {
	SERVICE_LIMIT = 32,
	FORWARD_LIMIT = 200,
};

struct services {
	struct policy policy; /* a copy for the threads, which no change of the rules disturbs */
	const struct sharing *sharing;
	struct ssh_grant ssh;
	int link_fd; /* to the vm process */
	struct port {
		int listener; /* or -1 */
		struct publication publication;
	} ports[PUBLISH_LIMIT];
	_Atomic unsigned forward_count;
	uint32_t streams_used;
	struct channel
		reports[SERVICE_LIMIT]; /* from each thread, as from a child; closed if free */
};

/* Listens on the published ports, and says where. `services` must last as long as the process. */
void services_open(struct services *services, struct audit *audit, const struct sharing *sharing);

/* Says whether it was done, and either way sets `*text`, to be freed. */
bool services_publish(struct services *services, struct audit *audit,
		      struct publication publication, char **text);
/* Returns NULL, or a message to be freed. Connections that are open stay so. */
char *services_unpublish(struct services *services, struct audit *audit, uint16_t host_port);

/* The first of that many new numbers for streams. */
uint32_t services_reserve_streams(struct services *services, uint32_t count);
/* Lets the guest connect to that stream, and returns the host's end, or -1. */
int services_offer_stream(const struct services *services, uint32_t stream);

/* `guest` is NULL until the task runs. */
void services_watch(const struct services *services, struct loop *loop,
		    const struct channel *guest);
void services_turn(struct services *services, const struct loop *loop, struct channel *guest);
