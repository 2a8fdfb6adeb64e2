/*
 * The server's sandboxes. Each has a disk with no name, which only the server and its supervisor
 * hold, and a thread that starts and stops that supervisor. The kernel kills a supervisor when its
 * thread ends, so nothing outlives the server, however that ends.
 */
#pragma once

#include <pthread.h>
#include <sys/queue.h>

#include "base/json.h"
#include "policy/policy.h"

enum {
	SANDBOX_NAME_LENGTH = sizeof("20260101-120000-123456789") - 1
};

struct sandboxes {
	const struct policy *policy;
	const struct strings *options; /* that it came from */
	int audit_fd;		       /* for --audit -, which supervisors inherit; or -1 */
	struct processes *processes;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	LIST_HEAD(, sandbox) all; /* the newest first */
	bool is_closed;
};

/* What went wrong, if the status is not 0. */
struct rejection {
	int status; /* as in HTTP */
	char message[KIB];
};

/* What a client asks for. It has been checked. */
struct sandbox_request {
	const char *image; /* NULL for the policy's */
	json_t *narrowing; /* as sandbox_main takes it */
	json_t *variables;
	json_t *facts; /* to be told again, as they are */
	uint64_t timeout_ms;
	bool pauses; /* then, and is not killed */
};

/* These wait until it runs, and return what sandboxes_describe would; or NULL. */
json_t *sandboxes_create(struct sandboxes *sandboxes, const struct sandbox_request *request,
			 struct rejection *rejection);
/* It gets at least that long. */
json_t *sandboxes_resume(struct sandboxes *sandboxes, const char *name, uint64_t timeout_ms,
			 struct rejection *rejection);

/* These wait until it is done. */
void sandboxes_pause(struct sandboxes *sandboxes, const char *name, struct rejection *rejection);
void sandboxes_kill(struct sandboxes *sandboxes, const char *name, struct rejection *rejection);
void sandboxes_close(struct sandboxes *sandboxes);

void sandboxes_set_timeout(struct sandboxes *sandboxes, const char *name, uint64_t timeout_ms,
			   struct rejection *rejection);

/* As E2B's API has it, with its tokens; or NULL. */
json_t *sandboxes_describe(struct sandboxes *sandboxes, const char *name);
json_t *sandboxes_list(struct sandboxes *sandboxes);

/* Adds its own, as NAME=VALUE. */
void sandboxes_add_variables(struct sandboxes *sandboxes, const char *name,
			     struct strings *variables);
