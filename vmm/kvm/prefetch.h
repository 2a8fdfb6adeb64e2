/*
 * Mapping a snapshot's working set ahead, which saves a clone an exit at the first touch of each
 * page. The set is a file with an enum page_use, in one byte, for each page of the snapshot. It is
 * only a hint, so nothing here fails.
 */
#pragma once

#include "vmm/kvm/arch.h"

/* Once the vCPUs have their registers. It closes the descriptor, which may be -1. */
void prefetch(const struct board *board, const struct snapshot *snapshot, int working_set_fd);
