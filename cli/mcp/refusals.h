/* Telling a model what the VM was refused, so that it does not take a rule for a fault. */
#pragma once

#include <stdio.h>

#include "base/json.h"

/* Opens the audit log of the VM with that status, at its end. Dies on failure. */
FILE *refusals_open(const json_t *status);

/* Says the first few different refusals that the log has gained. */
void refusals_tell(FILE *log);
