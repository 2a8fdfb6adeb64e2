/* The supervisor's side of the control socket, and the tasks that were started through it. */
#pragma once

#include "base/loop.h"
#include "protocol/control.h"
#include "protocol/guest.h"

enum {
	CLIENT_LIMIT = 96,
	EXEC_LIMIT = 64,
};

struct supervisor;

struct exec {
	uint32_t id; /* 0: the place is free */
	bool terminal;
	bool ended; /* and it waits to be attached */
	char command[128];
};

struct clients {
	const char *name;
	int listener;
	struct client {
		int fd;	      /* or -1 */
		dev_t device; /* its terminal, or 0 */
		bool held;    /* its request has been served, and it stays for notices */
	} items[CLIENT_LIMIT];
	struct exec execs[EXEC_LIMIT];
	uint32_t last_id;
};

void clients_open(struct clients *clients, const char *name);
void clients_watch(const struct clients *clients, struct loop *loop);
void clients_turn(struct supervisor *supervisor, const struct loop *loop);

/* To everyone who has a task here. */
void clients_notify(struct clients *clients, const char *text);

/* The guest's word, which decides nothing but what is listed. */
void clients_take_end(struct supervisor *supervisor, const struct guest_task_end *end);

/* Takes no more requests. The connections last as long as the process. */
void clients_close(struct clients *clients);
