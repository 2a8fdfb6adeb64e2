/* --tool: the host's installations, read-only and on the task's PATH. */
#pragma once

#include "base/channel.h"
#include "policy/policy.h"

/*
 * Adds the shares, queues their places and variables, and says what is lent. Call it once the
 * image's own variables are queued. Dies if a tool that the user named cannot be lent.
 */
void tools_lend(const struct policy *policy, struct sharing *sharing, struct channel *config);
