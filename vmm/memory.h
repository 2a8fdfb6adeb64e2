/* Guest memory as this process has mapped it. */
#pragma once

#include "base/util.h"

enum {
	MEMORY_REGION_LIMIT = 8
};

struct memory_region {
	uint64_t address; /* in the guest */
	uint64_t size;
	uint8_t *host;
};

struct guest_memory {
	struct memory_region regions[MEMORY_REGION_LIMIT];
	size_t count;
};

/*
 * The only way from a guest address to a pointer: NULL unless all `size` bytes lie in one region.
 * The guest can change those bytes at any time, so copy them before checking them.
 */
void *memory_at(const struct guest_memory *memory, uint64_t address, uint64_t size);
