/*
 * A further task in a running VM. The supervisor hands out its streams, and has no more part in it.
 */
#pragma once

#include "protocol/control.h"
#include "protocol/task/task.h"

struct exec_client {
	const char *name;
	json_t *status;		/* the VM's, from before the task */
	struct strings command; /* empty to attach */
	struct strings environment;
	struct guest_start start;
	struct task task;
	struct control_reply reply;
	int control_fd;
};

/* Asks for the task, and sends it its set-up. The streams are then in `task.sockets`. */
void exec_begin(struct exec_client *client);
