/* Reading the kernel and the initramfs into guest memory. Failures are fatal. */
#pragma once

#include "vmm/memory.h"

void load_reject_kernel(const char *reason) NORETURN;

void load_part(int fd, void *data, uint64_t size, uint64_t offset);

/* Puts it as high as it goes below `end`. Returns its address and size. */
struct memory_region load_initramfs(const struct guest_memory *memory, int fd, uint64_t end);
