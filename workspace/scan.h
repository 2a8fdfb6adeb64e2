/* Finding, before the guest starts, what the protected files point to. */
#pragma once

#include "workspace/guard.h"

/* Searches the writable shares and adds marks to the guard. Dies if there are too many. */
void scan_run(struct guard *guard);

/*
 * The same, but in the share that holds `path`, a real path on the host that need not exist, it
 * searches only what is beneath that, and the configuration in the folders above it.
 */
void scan_run_for(struct guard *guard, const char *path);
