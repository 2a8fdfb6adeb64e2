/*
 * 'hutch cp'. A task in the guest is one end of the stream, and a jailed child the other; see
 * workspace/copy.h. The client only hears what they have to say.
 */
#pragma once

#include "protocol/children.h"
#include "supervisor/execs.h"

enum {
	COPY_LIMIT = 8
};

struct copy {
	struct exec *exec; /* NULL: the place is free */
	int client_fd;	   /* or -1 once it has hung up */
	const struct child_role *role;
	struct copy_settings *settings;
	pid_t pid; /* or 0 once the child has ended */
	bool child_succeeded;
	struct channel reports;
	int stream_fd;	  /* a copy of the child's, to cut it off with */
	int64_t deadline; /* once it has been cut off; otherwise 0 */
	struct complaints {
		int fd;
		struct buffer text;
	} complaints[2]; /* the standard error of either end */
	unsigned notice_count;
};

struct copies {
	struct copy items[COPY_LIMIT];
};

/* Serves a request, and takes over `*client_fd`; or returns why not, to be freed. */
char *copies_start(struct supervisor *supervisor, const struct control_request *request,
		   int *client_fd);

void copies_watch(const struct copies *copies, struct loop *loop);
/* After execs_turn. */
void copies_turn(struct supervisor *supervisor, struct loop *loop);

/* When the VM ends: cuts them off, and waits until each writer has removed its unfinished file. */
void copies_close(struct supervisor *supervisor);
