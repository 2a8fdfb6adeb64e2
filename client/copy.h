/*
 * Copying into a running VM and out of it. The supervisor does the work, under that VM's policy.
 * client/connection.h says how errors come back.
 */
#pragma once

#include "client/connection.h"

struct client_copy {
	bool outward; /* the source is in the guest */
	const char *source, *target;
	bool as_root; /* in the guest */
};

/* Once it has begun, what fails or is left out goes to the listener and clears `*complete`. */
char *client_copy(const char *name, const struct client_copy *copy,
		  const struct client_listener *listener, bool *complete);
