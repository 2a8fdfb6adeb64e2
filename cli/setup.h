/* What guest-init is told before it starts the task. */
#pragma once

#include "base/channel.h"
#include "base/guest.h"
#include "images/registries.h"

/* The task's user is the host's, or 1000 in place of root. */
struct guest_start setup_user(void);

/* `setup` is a channel that has no socket yet. This queues two strings with a NUL between them. */
void setup_put_pair(struct channel *setup, enum guest_message type, const char *first,
		    const char *second);

/* Queues the files, environment and command, and fills in the hooks path of `sharing`. */
void setup_describe(struct channel *setup, const struct policy *policy,
		    const struct npm_settings *npm, struct sharing *sharing, char **command);
