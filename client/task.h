/*
 * A further task in a running VM. The client has its three streams, and the supervisor all the
 * rest, its deadline too. client/connection.h says how errors come back.
 */
#pragma once

#include "client/connection.h"

struct client_task {
	uint32_t id;
	bool has_terminal;
	int streams[3]; /* -1 if it starts detached */
	int control_fd; /* for connection_receive. Closing it detaches the task. */
};

/*
 * `request` has the command, and may have the options "root", "user", "workdir" and "timeout",
 * variables, a folder, terminals with their window, and `detached`.
 */
char *client_exec(const char *name, struct control_request *request, struct client_task *task);

/* Takes a task from wherever it is attached. An `id` of 0 is that of 'hutch run -d', or the newest.
 */
char *client_attach(const char *name, uint32_t id, struct winsize window, struct client_task *task);

/* A second SIGTERM, or a SIGHUP, ends the task within seconds. */
void client_signal(const struct client_task *task, int number);
void client_resize(const struct client_task *task, struct winsize window);
