/* Bringing a long-lived VM up and down. These die on failure. */
#pragma once

#include "base/json.h"
#include "supervisor/boot.h"

/* Reads the policy anew, with the options that `record` (vm.json) has. */
struct boot *lifecycle_configure(const char *name, const json_t *record);

/*
 * With vms_hold: makes a new state, and runs the set-up script, if there is none or it is overdue.
 */
void lifecycle_prepare(struct boot *boot);

/* Runs the VM in this process until it stops, and returns the exit status. */
int lifecycle_run(const char *name, bool detaches);

/* With vms_take_turn: has a process of its own run the VM, and waits until that is up. */
void lifecycle_start(const char *name);

/* Any running VM, and waits for its end. Says whether it ran. */
bool lifecycle_stop(const char *name);

/* Starts a long-lived VM if need be, and returns the status of that or any other running VM. */
json_t *lifecycle_reach(const char *name);
