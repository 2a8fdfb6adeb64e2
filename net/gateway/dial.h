/* Reaching a destination: resolving its name, checking each address, and connecting. */
#pragma once

#include "net/gateway/connection.h"

struct dialed {
	int fd;			   /* connected, and not blocking; or -1 */
	const char *failure;	   /* why not. It has been reported. */
	const struct proxy *proxy; /* if `fd` leads to one, and not through it */
};

/*
 * Calls `done` exactly once, perhaps before returning. The connection must last until then. Where a
 * proxy is to be used and `tunnel` is set, the result is a tunnel through it.
 */
void dial(struct connection *connection, bool tunnel,
	  void (*done)(const struct dialed *result, void *context), void *context);
