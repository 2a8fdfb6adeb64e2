/* Deciding what of the host the guest sees. */
#pragma once

#include "base/channel.h"
#include "policy/policy.h"

/* Fills in all of `sharing` but the hooks path, and tells guest-init where each share goes. */
void shares_plan(const struct policy *policy, struct sharing *sharing, struct channel *setup);
