/* Git LFS in the guest. */
#pragma once

#include "base/channel.h"
#include "workspace/git/repository.h"
#include "workspace/git/user.h"

/* Appends the filter to `file`. Without git-lfs it fails, where git would commit a whole file. */
void guest_lfs_append_filter(struct buffer *file, const struct policy *policy,
			     const struct git_user *user);

/* Has git-lfs keep its hooks for that repository, which need not exist yet, in the guest. */
void guest_lfs_divert_hooks(struct buffer *file, struct channel *config,
			    const struct policy *policy, const struct repository *repository);
