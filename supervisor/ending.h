/* What the user is told when a VM has ended. */
#pragma once

#include "supervisor/supervisor.h"

/*
 * After children_end: prints the report, closes the audit log, and returns hutch's exit status. It
 * makes the summary, but leaves that to be printed last.
 */
int ending_explain(struct supervisor *supervisor);

/* As the audit log and --report spell it. */
const char *ending_name(enum ending ending);
