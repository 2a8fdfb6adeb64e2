/* What the gateway's connections share. */
#pragma once

#include <event2/dns.h>
#include <event2/event.h>
#include <sys/queue.h>

#include "base/json.h"
#include "net/gateway/tls.h"
#include "net/gateway/vault.h"

struct gateway {
	struct net_policy policy;
	const struct gateway_terms *terms;
	struct event_base *events;
	struct evdns_base *resolver;
	int link_fd;		/* to the stack */
	struct channel answers; /* from the supervisor */
	int pipe[2];		/* for the relays, and empty between their turns */
	struct vault vault;
	struct tls tls;
	json_t *formats; /* by their names */

	LIST_HEAD(, connection) connections;
	size_t connection_count;
	size_t connection_limit;
	uint64_t last_ticket;
	uint64_t taken;	     /* from the guest, on all connections */
	size_t stream_bytes; /* that HTTP/2 streams hold, on all connections */
	size_t held_bytes;   /* that the bodies of net/gateway/api.h do */
};
