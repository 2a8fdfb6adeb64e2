/* Reaching a destination: resolving its name, checking each address, and connecting. */
#pragma once

#include <event2/dns.h>
#include <event2/event.h>

#include "net/net.h"

struct dialer {
	struct event_base *events;
	struct evdns_base *resolver;
	struct rules rules;
	int report_fd;
};

/*
 * Calls `done` exactly once, perhaps before returning: with a connected socket that does not
 * block, or with -1 after reporting why there is none. `verdict` is the one on the destination.
 */
void dial(const struct dialer *dialer, const struct net_destination *destination,
	  enum verdict verdict, void (*done)(int fd, void *context), void *context);
