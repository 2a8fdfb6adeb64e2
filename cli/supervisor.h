/* Watching over one task, from the boot to the exit status. */
#pragma once

#include "base/channel.h"
#include "cli/launch.h"

/* Call before starting anything, so that no signal is lost or can leave the terminal raw. */
void supervisor_block_signals(void);

/* `setup` is for guest-init once it answers. Ends the VM, and returns hutch's exit status. */
int supervisor_run(const struct policy *policy, const struct launch *launch,
		   const struct buffer *setup);
