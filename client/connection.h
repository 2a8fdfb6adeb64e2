/*
 * A connection to a VM's supervisor, for the rest of client/.
 *
 * Nothing in this folder prints or exits. A function that returns `char *` returns NULL, or a
 * message for the user, which the caller frees.
 */
#pragma once

#include "base/json.h"
#include "protocol/control.h"

/* Takes a line that the user should see. */
struct client_listener {
	void (*notice)(void *context, const char *text);
	void *context;
};

/* Sends a header, with `passed_fd` unless that is -1. -1, with errno, if nobody listens. */
int connection_open(const char *name, struct control_header header, int passed_fd);

/* Waits for a message, but not for ever: a supervisor may have been suspended. */
bool connection_await(int fd);

/* Takes a reply that has come. False if the supervisor has hung up. */
bool connection_receive(int fd, struct control_reply *reply);

/* Sends a request, and waits until it is done or refused. `listener` may be NULL. */
char *connection_request(const char *name, const struct control_request *request,
			 const struct client_listener *listener, struct control_reply *reply,
			 int *fd);
