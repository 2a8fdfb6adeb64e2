/*
 * The tasks that clients start in a running VM. The supervisor keeps each one's control stream and
 * deadline for as long as it lasts, whether or not a client is attached.
 */
#pragma once

#include "base/json.h"
#include "policy/policy.h"
#include "supervisor/attachment.h"

enum {
	EXEC_LIMIT = 64,
	EXEC_COMMAND_LIMIT = 128,
};

struct supervisor;

struct exec {
	uint32_t id; /* 0: the place is free */
	char command[EXEC_COMMAND_LIMIT];
	struct task task;
	struct guest_start start;
	struct attachment attachment;
	time_t started;
	uint64_t refusals; /* of the VM, before it */
	bool is_held;	   /* by the part of the supervisor that launched it, and never attached */
	bool is_logged;	   /* its end */
	bool is_lost;	   /* the guest closed its control stream without a status */
	bool awaits_streams; /* the guest has not answered GUEST_ATTACH yet */
	bool is_over;	     /* it has a relay, and has ended. It waits for a client to see that. */
};

struct execs {
	struct exec items[EXEC_LIMIT];
	uint32_t last_id;
};

/* These serve a request, and take over `*client_fd`; or return why not, to be freed. */
char *execs_start(struct supervisor *supervisor, const struct control_request *request,
		  int *client_fd);
char *execs_attach(struct supervisor *supervisor, const struct control_request *request,
		   int *client_fd);

/* Begins to end a task. If `*id` is 0, it becomes the only one that runs. The result is as above.
 */
char *execs_kill(struct execs *execs, uint32_t *id);
bool execs_has_running(const struct execs *execs, uint32_t id);

/*
 * Starts a task with no client. The caller gets its streams, and calls exec_forget in the end.
 * `policy` is the request's. Returns NULL, or why not, to be freed.
 */
char *execs_launch(struct supervisor *supervisor, const struct control_request *request,
		   const struct policy *policy, struct exec **launched, int streams[3]);

/* Frees its place. If it still runs, guest-init kills it. */
void exec_forget(struct exec *exec);

void execs_watch(const struct execs *execs, struct loop *loop);
void execs_turn(struct supervisor *supervisor, struct loop *loop);

/* To each attached client. */
void execs_notify(const struct execs *execs, const char *text);

/* Whether a task is attached to that terminal. */
bool execs_use_terminal(const struct execs *execs, dev_t device);

/* An array for the VM's status. */
json_t *execs_describe(const struct execs *execs);

/* When the VM ends: passes on the last statuses, and hangs up on the clients. */
void execs_close(struct supervisor *supervisor);
