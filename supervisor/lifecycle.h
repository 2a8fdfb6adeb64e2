/* The state of a long-lived VM, and running it. These die on failure. */
#pragma once

#include "base/json.h"
#include "supervisor/boot.h"

/* Reads the policy anew, with the options that `record` (vm.json) has. */
struct boot *lifecycle_configure(const char *name, const json_t *record);

/*
 * With vm_store_hold: makes a new state, and runs the set-up script, if there is none or it is
 * overdue.
 */
void lifecycle_prepare(struct boot *boot);

/* Runs the VM in this process, which a client has started for it. Returns the exit status. */
int lifecycle_run(const char *name, bool detaches);
