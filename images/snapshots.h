/*
 * The snapshots in the cache. Each is named after all that it depends on, this boot of the host
 * included, so none is ever stale or cut short by a crash. Failure only means that there is none.
 */
#pragma once

#include <sys/types.h>

#include "base/alloc.h"

/* For this program and these files, as they are now, and these settings. The caller frees it. */
char *snapshots_path(const struct strings *files, const char *settings);

/* Returns -1 unless it is there, and as it was left. */
int snapshots_open(const char *path);

/*
 * A file for a new one, or -1. There is none on NFS, where another host would remove the
 * snapshots that this one has mapped.
 */
int snapshots_create(void);

/* Gives that file its name unless it is empty, and removes the snapshots that are too old. */
bool snapshots_keep(int fd, const char *path);

/* What a start from it uses of its memory; see vmm/kvm/prefetch.h. The first returns -1 for none.
 */
int snapshots_open_working_set(const char *path);
void snapshots_keep_working_set(const char *path, const struct buffer *uses);

/* How often in a row it could not be saved, or started. */
off_t snapshots_failures(const char *path);
void snapshots_add_failure(const char *path);
void snapshots_forget_failures(const char *path);

/* Removes all, unless `dry`, and returns their size. */
uint64_t snapshots_sweep(bool dry);
