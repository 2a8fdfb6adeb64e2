/*
 * Streams beyond the task's own: to the ssh agent and for hutch-read, which the guest opens, and to
 * published ports, which the host does. The first go to a jailed child. Each of the others has a
 * thread that blocks, and there are only so many. One for hutch-refusals is answered at once.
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
	int ssh_link_fd; /* to its filter, if there is a grant */
	int link_fd;	 /* to the vm process */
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
/* NULL if nothing is published there. */
struct port *services_find_port(struct services *services, uint16_t host_port);
/* Connections that are open stay so. */
void services_unpublish(struct port *port, struct audit *audit);

/*
 * Lets the guest connect to that many new streams, numbered from `*first`, and gives the host's
 * ends. False, with errno, if they cannot all be had.
 */
bool services_offer_streams(struct services *services, uint32_t count, int ends[], uint32_t *first);

/* `guest` is NULL until the task runs. */
void services_watch(const struct services *services, struct loop *loop,
		    const struct channel *guest);
void services_turn(struct services *services, struct audit *audit, const struct loop *loop,
		   struct channel *guest);
