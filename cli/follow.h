/* Giving this process's streams, terminal and signals to a task in a running VM. */
#pragma once

#include "client/task.h"

struct followed {
	uint32_t id;
	enum ending ending;
	int status; /* for hutch to exit with */
	bool did_not_start;
};

/*
 * Starts the request's command, or without one attaches to the task in its header. Says how that
 * ended. Dies if the supervisor refuses.
 */
struct followed follow_task(const char *name, struct control_request *request);

/* Prints each notice as one of hutch's lines. */
extern const struct client_listener follow_notices;
