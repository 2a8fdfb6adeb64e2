/* Watching over one VM, from its boot to its end. */
#pragma once

#include "protocol/task/task.h"
#include "supervisor/boot.h"
#include "supervisor/children.h"
#include "supervisor/clients.h"
#include "supervisor/guest_config.h"

struct supervisor {
	struct boot *boot;
	struct sharing sharing;
	struct guest_config config;
	struct launch launch;
	struct dispatch dispatch;
	struct children children;
	struct task task;
	struct clients clients;
	time_t started;
	int clock_fd; /* fires at the time to reset, and when the host's clock jumps */
};

/* After launch_vm. Ends the VM, and returns hutch's exit status. */
int supervisor_run(struct supervisor *supervisor);
