/*
 * How a supervisor is found without its help: when its socket has been deleted, or it is frozen.
 *
 * For as long as it listens, it has a POSIX lock on a file with its first status. No child inherits
 * such a lock, and the kernel names its holder, so a stale file or a reused pid points to nobody.
 * Closing any descriptor of the file drops the lock, so a supervisor never looks at its own.
 */
#pragma once

#include "base/alloc.h"
#include "base/json.h"

/* Returns the lock, or -1 with errno. */
int presence_begin(const char *name, const json_t *status);
void presence_end(const char *name, int *lock);

/* Adds the names that `names` lacks. The files of runs that were killed are removed on the way. */
void presence_list(struct strings *names);

/* The supervisor's first status, with its pid as this process sees it; or NULL. */
json_t *presence_read(const char *name);
