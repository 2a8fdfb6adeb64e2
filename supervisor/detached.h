/*
 * hutch run -d. The command forks, and the child is the supervisor of a run like any other. Until
 * the task has started it shares the caller's streams, terminal and fate, so that progress,
 * mistakes and Ctrl-C work as usual. Then it lets go of all those, and the parent returns.
 */
#pragma once

#include "supervisor/attachment.h"

struct boot;
struct supervisor;

struct detached {
	struct attachment attachment; /* of the first task */
	struct strings inherited;     /* the numbers of the caller's descriptors */
	int caller_fd;		      /* -1 once the caller has been let go */
};

/* In the place of boot_open_images and boot_run. Returns the caller's exit status. */
int detached_run(struct boot *boot);

/* The rest is the supervisor's, and but for the last only if boot->detached is set. */

/* When the first task has started. */
void detached_begin(struct supervisor *supervisor);

/* Serves a request, and takes over `*client_fd`; or returns why not, to be freed. */
char *detached_attach(struct supervisor *supervisor, const struct control_request *request,
		      int *client_fd);

/* When the VM has ended: what the process prints from now on is the task's report. */
void detached_end(struct supervisor *supervisor);

/* What any detached task of this VM has in its record; see protocol/outputs.h. */
json_t *detached_describe(const struct supervisor *supervisor, const struct attachment *attachment,
			  time_t started);
