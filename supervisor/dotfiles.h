/* --dotfile: files of the user's home folder, read-only at their places in the guest's. */
#pragma once

#include "base/channel.h"
#include "policy/policy.h"

/* Adds the shares and queues their places. Dies if one is missing, or must not be shown. */
void dotfiles_plan(const struct policy *policy, struct sharing *sharing, struct channel *config);
