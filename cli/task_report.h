/* The exit report of a task in a running VM, which its client makes. */
#pragma once

#include <time.h>

#include "base/json.h"
#include "cli/follow.h"

struct task_report {
	const char *vm;
	const json_t *status; /* the VM's, from before the task */
	bool is_quiet;
	const char *file; /* of --report, or NULL */

	int folder;
	int64_t started_ms;
	time_t since; /* 0 if the task began before this process */
};

/* With the first four set, for a task that is about to start. Dies if the file cannot be had. */
void task_report_begin(struct task_report *report);

/* Prints it and writes the file. Returns hutch's exit status. */
int task_report_end(struct task_report *report, const struct followed *task);
