/* Watching over one task, from the boot to the exit status. */
#pragma once

#include "cli/desk.h"
#include "cli/launch.h"
#include "cli/setup.h"

/* Call before starting anything, so that no signal is lost or can leave the terminal raw. */
void supervisor_block_signals(void);

/* `setup` is for guest-init once it answers. Ends the VM, and returns hutch's exit status. */
int supervisor_run(struct desk *desk, const struct launch *launch, const struct setup *setup);
