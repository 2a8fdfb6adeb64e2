/* Noting which pages of a snapshot a clone has used so far. See vmm/kvm/prefetch.h. */
#pragma once

#include <sys/types.h>

#include "base/alloc.h"

/* `vm` has the snapshot at that path mapped. False if the kernel does not tell. */
bool working_set_read(pid_t vm, const char *snapshot, struct buffer *uses);
