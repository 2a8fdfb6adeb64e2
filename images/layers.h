/*
 * Merging an image's layers into one tar stream. Nothing is unpacked, so no path in a layer is ever
 * a path on the host, and owners and devices need no privilege.
 *
 * A first pass over the headers builds the final tree in memory. A second copies the content of
 * those files that are still in it, under the names that they have kept.
 */
#pragma once

#include "base/util.h"

enum layer_format {
	LAYER_OCI,
	LAYER_OVERLAY, /* one upper folder. What hides a lower file stays in it, for the guest. */
};

/*
 * The lowest layer first. Dies if one is damaged, or if together they hold more than `size_limit`.
 */
void layers_merge(const int *fds, size_t count, enum layer_format format, uint64_t size_limit,
		  int output_fd);
