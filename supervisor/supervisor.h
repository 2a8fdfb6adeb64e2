/* Watching over one VM, from its boot to its end. */
#pragma once

#include "protocol/task/stdio.h"
#include "supervisor/boot.h"
#include "supervisor/children.h"
#include "supervisor/clients.h"
#include "supervisor/copies.h"
#include "supervisor/detached.h"
#include "supervisor/execs.h"
#include "supervisor/guest_config.h"
#include "supervisor/task.h"
#include "workspace/diff/summary.h"

struct supervisor {
	struct boot *boot;
	struct sharing sharing;
	struct guest_config config;
	struct launch launch;
	struct dispatch dispatch;
	struct children children;
	struct task task; /* the first, with which the VM ends */
	struct stdio stdio;
	struct clients clients;
	struct execs execs;
	struct copies copies;
	bool awaits_authority;	/* of a gateway that an update has started */
	uint32_t told_of_undo;	/* the newest task when a refusal for undo was last passed on */
	int64_t give_up_ms;	/* on a guest that has dropped its control stream, or 0 */
	const char *project;	/* the workspace that the user chose, before any --worktree */
	const char *worktree;	/* its path, under --worktree */
	struct summary summary; /* once it has ended */
	time_t started;
	int64_t started_ms;
	int clock_fd; /* fires at the time to reset, and when the host's clock jumps */
};

/* After launch_vm. Ends the VM, and returns hutch's exit status. */
int supervisor_run(struct supervisor *supervisor);
