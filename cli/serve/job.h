/* A task in a sandbox, on behalf of a call. */
#pragma once

#include "cli/serve/call.h"
#include "client/task.h"

struct job {
	struct client_task task;
	struct link input, output; /* its first two streams */
	bool has_ended;
	struct task_outcome outcome; /* then */
};

/*
 * `user` may be empty. Waits until the task runs. If it cannot, this answers the call. Close the
 * job either way.
 */
bool job_start(struct job *job, struct call *call, const char *sandbox, const char *user,
	       struct control_request *request);

/* For one of guest-init's commands, whose output starts with the line of guest-init/files.h. */
bool job_start_tool(struct job *job, struct call *call, const char *sandbox, const char *user,
		    const char *tool, const char *const *arguments);
/* Reads that line. If it is a failure, this answers the call. */
bool job_is_accepted(struct job *job, struct call *call);

/* Takes a reply that has come from the supervisor. */
void job_hear(struct job *job);
/* Waits for its end, for a few seconds, and says whether that was a success. */
bool job_await(struct job *job);

/* Kills it if it still runs. */
void job_close(struct job *job);

#define AUTO_JOB CLEANUP(job_close) struct job

/* The user that a Connect request names, or an empty text. To be freed. */
char *job_find_user(const struct call *call);
