/*
 * Between a VM's supervisor and its clients. Each VM listens in a folder that is the user's alone,
 * under its name or else its run's. A connection opens with one request, and the supervisor checks
 * all of it: a client is the same user, but may be a server that acts for others.
 */
#pragma once

#include <limits.h>
#include <sys/ioctl.h>

#include "base/alloc.h"
#include "protocol/task/outcome.h"

enum {
	CONTROL_VERSION = 5,
	CONTROL_FIRST_VERSION = 1,
};

enum control_kind {
	/*
	 * These three are sent as CONTROL_FIRST_VERSION and never change, nor do the first three
	 * fields of the header. So they work on a VM that was started before an upgrade.
	 */
	CONTROL_STATUS, /* the reply is JSON */
	CONTROL_STOP,	/* brings a descriptor for the report, and is held to the end */
	/*
	 * The reply is a struct prompt, if a question waits. One byte answers, 1 for yes, and comes
	 * back if in time.
	 */
	CONTROL_PROMPT,

	/* REPLY_DONE is followed by the task's three streams, unless it starts detached. Hanging up
	 * detaches it. */
	CONTROL_EXEC,
	CONTROL_ATTACH,
	CONTROL_UPDATE,
	/* REPLY_DONE is followed by notices, and then REPLY_ENDED. Hanging up cancels it. */
	CONTROL_COPY_IN,
	CONTROL_COPY_OUT,
	CONTROL_KILL, /* after REPLY_DONE it is held until the task has ended */

	/* Later, on a task's connection. They have no reply. */
	CONTROL_SIGNAL,
	CONTROL_RESIZE,

	/* A request again. REPLY_DONE is followed by a sealed file of JSON. */
	CONTROL_POLICY,
};

struct control_header {
	uint32_t version;
	enum control_kind kind;
	dev_t device;	    /* the client's terminal, or 0 */
	uint32_t task;	    /* to attach or kill; 0 to leave the choice */
	uint32_t terminals; /* bit N: the task's descriptor N is a terminal */
	struct winsize window;
	int signal;
	bool detached; /* from the start */
};

/* The lists travel in a sealed file, since a command can be larger than a datagram. */
struct control_request {
	struct control_header header;
	struct strings options;	    /* as in policy/options.h */
	struct strings removals;    /* the same, with the keys "remove" and "unpublish" */
	struct strings command;	    /* or a copy's source and target */
	struct strings environment; /* NAME=VALUE */
	struct strings folder;	    /* where the client is, if it knows */
	struct strings preferences; /* see task/preferences.h */
};

void control_request_free(struct control_request *request);

#define AUTO_CONTROL_REQUEST CLEANUP(control_request_free) struct control_request

enum control_reply_kind {
	REPLY_REFUSED, /* `text` says why */
	REPLY_DONE,
	REPLY_NOTICE,  /* `text` is for the user. One may come at any time. */
	REPLY_STARTED, /* the task runs, and its streams can be used */
	REPLY_EXITED,  /* `outcome` holds once the task's outputs have ended */
	REPLY_ENDED,   /* `outcome` holds now, whatever the streams do */
};

struct control_reply {
	enum control_reply_kind kind;
	uint32_t task;
	bool has_terminal;
	struct task_outcome outcome;
	char text[KIB];
};

struct prompt {
	bool is_read;
	char subject[PATH_MAX]; /* HOST:PORT, or a real path */
	char workspace[PATH_MAX];
	char command[128];
	unsigned seconds_left;
	unsigned waiting;   /* behind this one */
	dev_t terminals[4]; /* that a task there can draw on, or 0 */
};

/* These return a socket that does not block, or -1 with errno. */
int control_listen(const char *name);
int control_connect(const char *name);

void control_unlink(const char *name);
bool control_is_own_user(int fd);

/* The VMs that run. The sockets of those that were killed are removed on the way. */
void control_list(struct strings *names);

/* A request's lists as a sealed file, or -1 with errno; and back. */
int control_pack(const struct control_request *request);
bool control_unpack(int fd, struct control_request *request);

/* These never wait. A client that does not read loses notices, but has room for the rest. */
void control_send_reply(int fd, const struct control_reply *reply);
void control_send_text(int fd, enum control_reply_kind kind, const char *text);
