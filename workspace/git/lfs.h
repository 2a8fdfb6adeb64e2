/* Git LFS, whose files are pointers in git and have their content in the repository's lfs/objects.
 */
#pragma once

#include "workspace/git/repository.h"

#define LFS_OBJECTS "lfs/objects"

/* Options with which git leaves pointers as they are, and needs no git-lfs. */
#define LFS_OFF "-c filter.lfs.process= -c filter.lfs.required=false"

/* git for a prelude in the guest: its checkout makes no hook, and does not stop at an LFS file. */
#define LFS_PRELUDE_GIT                                                   \
	"git -c core.hooksPath=/dev/null -c lfs.skipdownloaderrors=true " \
	"$(command -v git-lfs >/dev/null || echo " LFS_OFF ")"

/* Whether git-lfs has run in the repository, or the attributes at its top ask for it. */
bool lfs_is_used(const struct repository *repository);

/*
 * Adds options with which the host's git converts such files by itself, since git-lfs would write
 * in the repository. An object that is not there stays a pointer.
 */
void lfs_add_filters(struct strings *command);
