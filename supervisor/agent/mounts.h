/* What of an agent the guest finds where: its program, its configuration and its transcripts. */
#pragma once

#include "base/channel.h"
#include "supervisor/boot.h"

/* Adds the shares of the boot's agent, if it has one, and queues their places for guest-init. The
 * transcripts are those of `project`, the workspace as the user named it. */
void agent_mounts_plan(const struct boot *boot, const char *project, struct sharing *sharing,
		       struct channel *config);
