/* Giving this process's streams, terminal and signals to a task in a running VM. */
#pragma once

#include "client/task.h"

/*
 * Starts the request's command, or without one attaches to the task in its header. Says how that
 * ended, and returns hutch's exit status. Dies if the supervisor refuses.
 */
int follow_task(const char *name, struct control_request *request);

/* Prints each notice as one of hutch's lines. */
extern const struct client_listener follow_notices;
