/* The supervisor's side of the control socket: it takes each request to the part that serves it. */
#pragma once

#include "base/loop.h"
#include "protocol/control.h"

enum {
	CLIENT_LIMIT = 96
};

struct supervisor;

enum client_state {
	CLIENT_IS_NEW,
	CLIENT_AWAITS_TRUST, /* its update has started a gateway, which the guest does not know yet
			      */
	CLIENT_AWAITS_END,
	CLIENT_AWAITS_TASK,
};

struct clients {
	const char *name;
	int listener;
	int presence; /* its lock; see protocol/presence.h */
	struct client {
		int fd; /* or -1 */
		enum client_state state;
		uint32_t task; /* whose end it awaits */
	} items[CLIENT_LIMIT];
};

/* Dies on failure. */
void clients_open(struct supervisor *supervisor, const char *name);
void clients_watch(const struct clients *clients, struct loop *loop);
void clients_turn(struct supervisor *supervisor, struct loop *loop);

/* Takes no more requests. The connections last as long as the process. */
void clients_close(struct clients *clients);
