/* How a task ended. The supervisor works it out, and whoever has the task's streams tells it. */
#pragma once

#include "base/util.h"

enum ending {
	ENDING_NONE,
	ENDING_EXITED,
	ENDING_SIGNALLED, /* hutch was, and the task did not get to end by itself */
	ENDING_TIMED_OUT,
	ENDING_NO_BOOT,
	ENDING_STOPPED, /* the VM, or one of its processes, or the audit log */
	ENDING_DETACHED,
};

struct task_outcome {
	enum ending ending;
	int status;	 /* the task's, or -1 */
	int stop_signal; /* the last that asked for an end, or 0 */
	uint64_t timeout_ms;
	char notice[KIB]; /* from the guest, on why the task could not start */
};

/* Returns hutch's exit status for it. `*note` is NULL, or a line for the user, to be freed. */
int outcome_explain(const struct task_outcome *outcome, char **note);
