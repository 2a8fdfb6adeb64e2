/*
 * Between a VM's supervisor and the user's other commands. Each VM listens in a folder that is the
 * user's alone, under its name or else its run's. A connection carries one request.
 */
#pragma once

#include "base/json.h"
#include "policy/policy.h"

enum {
	/* Also covers what guest-init is told, which a client speaks to it directly. */
	CONTROL_VERSION = 1,
	VM_NAME_LIMIT = 48,
};

enum control_kind {
	CONTROL_STATUS, /* the reply is JSON. This and the next work across versions. */
	CONTROL_STOP,	/* brings a descriptor for the report, and is held to the end */
	/*
	 * The reply is a struct prompt, if a question waits. One byte answers, 1 for yes, and comes
	 * back if in time.
	 */
	CONTROL_PROMPT,
	/* The reply is followed by the task's four streams, and later by notices for its user. */
	CONTROL_EXEC,
	CONTROL_ATTACH,
	CONTROL_ADD_RULE,
	CONTROL_REMOVE_RULE,
	CONTROL_PUBLISH,
	CONTROL_UNPUBLISH,
};

struct control_request {
	uint32_t version;
	enum control_kind kind;
	dev_t device;  /* the client's terminal, or 0 */
	uint32_t task; /* to attach; 0 for the newest */
	bool terminal;
	char command[128];
	struct rule rule;
	struct publication publication;
};

struct control_reply {
	bool done;
	uint32_t task;
	bool terminal;
	char text[512]; /* why not, or what the user should know */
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

/* Dies on failure. */
int control_listen(const char *name);
void control_unlink(const char *name);
bool control_is_own_user(int fd);

/* The VMs that run. The sockets of those that were killed are removed on the way. */
void control_list(struct strings *names);

/*
 * Sends a request, with `passed_fd` unless that is -1. Returns the connection, or -1 if that VM
 * does not run.
 */
int control_send(const char *name, struct control_request request, int passed_fd);

/* Waits for a message of that size, but not for ever: a supervisor may have been suspended. */
bool control_receive(int fd, void *data, size_t size);

/*
 * Sends a request and takes its reply. Dies unless that says it was done. Returns the connection.
 */
int control_demand(const char *name, struct control_request request, struct control_reply *reply);

/* NULL if that VM does not run. */
json_t *control_status(const char *name);
