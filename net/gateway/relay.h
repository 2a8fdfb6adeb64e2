/* One connection, from the guest's first byte to the server's last. */
#pragma once

#include "net/gateway/dial.h"

struct relays {
	struct dialer dialer;
	size_t count;
	size_t limit;
};

/* Takes over `stream`, a Unix stream from the stack, and frees itself when both sides are done. */
void relay_start(struct relays *relays, const struct net_destination *destination, int stream);
