/* What of the user's own git the guest gets. */
#pragma once

#include "base/channel.h"
#include "workspace/git/user.h"

/* Appends the inert settings to `file`, and queues the ignore and attributes files. */
void guest_git_user_describe(struct buffer *file, struct channel *config, struct git_user *user,
			     const struct policy *policy);
