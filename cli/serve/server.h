/*
 * hutch serve: E2B's API, on local VMs. Each connection has a thread, which blocks. Each sandbox
 * that runs has a supervisor of its own, and all that happens in it is a task there, through
 * client/.
 */
#pragma once

#include "cli/serve/call.h"
#include "cli/serve/processes.h"
#include "cli/serve/sandboxes.h"

/* The SDK decides by it what to ask for: closing input, plain uploads, but no metadata on files. */
#define SERVER_ENVD_VERSION "0.5.7"

struct server {
	const struct policy *policy; /* the ceiling */
	const char *key;
	char *domain; /* of the sandboxes' ports, or NULL for the one that each request names */
	struct sandboxes sandboxes;
	struct processes processes;
};

/* Reads the request, checks who sent it, and answers. */
void server_answer(struct call *call);

/* These answer a call that has shown its right. `name` is the sandbox's, which runs. */
void api_answer(struct call *call);
void commands_answer(struct call *call, const char *name, const char *method);
void files_answer(struct call *call, const char *name, const char *method);
void files_transfer(struct call *call, const char *name);
void ports_answer(struct call *call, const char *name, uint16_t port);

/* Dies if it cannot listen, and otherwise serves until a signal. Returns the exit status. */
int server_run(struct server *server, bool shows_key);
