/* The settings of the guest's git. */
#pragma once

#include "base/channel.h"
#include "policy/policy.h"
#include "policy/sharing.h"

/* Queues /etc/gitconfig, and fills in the hooks path of `sharing`. */
void guest_git_describe(struct channel *config, const struct policy *policy,
			struct sharing *sharing);
