/* What the user is told when a VM has ended. */
#pragma once

#include "protocol/task/stdio.h"
#include "supervisor/children.h"
#include "supervisor/task.h"

/* After children_end: prints the report, closes the audit log, and returns hutch's exit status. */
int ending_explain(const struct task *task, const struct stdio *stdio,
		   const struct children *children);
