/* Finding, before the guest starts, what the protected files point to. */
#pragma once

#include "workspace/guard.h"

/* Searches the writable shares and adds marks to the guard. Dies if there are too many. */
void scan_run(struct guard *guard);
