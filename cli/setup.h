/* What guest-init is told before it starts the task. */
#pragma once

#include "base/channel.h"
#include "base/guest.h"
#include "images/registries.h"

/* The task's user is the host's, or 1000 in place of root. */
struct guest_start setup_user(void);

/* Queues the files, environment and command on `setup`, a channel that has no socket. */
void setup_describe(struct channel *setup, const struct policy *policy,
		    const struct npm_settings *npm, char **command);
