/* Asking an HTTP proxy for a tunnel. */
#pragma once

#include <event2/event.h>

#include "policy/proxy.h"

/* Takes over `fd`, which leads to the proxy. `done` gets it back as the tunnel, or -1 and why. */
void tunnel_open(struct event_base *events, int fd, const struct proxy *proxy, const char *endpoint,
		 void (*done)(int fd, const char *failure, void *context), void *context);
