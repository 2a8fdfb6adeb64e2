#include "vmm/memory.h"

void *memory_at(const struct guest_memory *memory, uint64_t address, uint64_t size)
{
	for (size_t i = 0; i < memory->count; i++) {
		const struct memory_region *region = &memory->regions[i];
		uint64_t offset = address - region->address;

		if (address >= region->address && offset < region->size &&
		    size <= region->size - offset)
			return region->host + offset;
	}
	return NULL;
}
