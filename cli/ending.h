/* How a run ended, and what the user is told of it. */
#pragma once

#include "cli/children.h"

enum ending_kind {
	ENDING_NONE,
	ENDING_EXITED,
	ENDING_SIGNALLED, /* hutch was, and the task did not get to end by itself */
	ENDING_TIMED_OUT,
	ENDING_NO_BOOT,
	ENDING_STOPPED, /* the VM, or one of its processes, or the audit log */
};

struct ending {
	enum ending_kind kind;
	bool started;	  /* the task had */
	int status;	  /* the task's, or -1 */
	int stop_signal;  /* the last SIGTERM or SIGHUP, or 0 */
	int output_error; /* why some of the task's output was lost, or 0 */
	char *notice;	  /* from the guest, on why the task could not start */
};

/* After children_end: prints the report, closes the audit log, and returns hutch's exit status. */
int ending_explain(const struct ending *ending, const struct children *children);
