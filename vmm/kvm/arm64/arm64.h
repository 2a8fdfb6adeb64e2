/* The guest's physical addresses, and what the files of this architecture share. */
#pragma once

#include "vmm/kvm/arch.h"

#define DISTRIBUTOR_ADDRESS 0x08000000U
#define REDISTRIBUTOR_ADDRESS 0x08010000U /* one for each vCPU */
#define MMIO_ADDRESS 0x10000000U
#define RAM_ADDRESS 0x40000000U

enum {
	DISTRIBUTOR_SIZE = 64 * KIB,
	REDISTRIBUTOR_SIZE = 128 * KIB,
	FIRST_SHARED_LINE = 32, /* those before it are each vCPU's own */
	LINE_COUNT = 64,
};

struct arch_state {
	int gic_fd;
	uint64_t *affinities; /* by which the device tree and the GIC know each vCPU */
};

/* Has a vCPU start at the kernel's entry point. The others are off until it calls PSCI. */
void cpu_enter_kernel(int vcpu_fd, uint64_t entry, uint64_t tree_address);
void cpu_transfer(struct snapshot *snapshot, int vcpu_fd);

/* Once all vCPUs exist. */
void gic_start(int gic_fd);
void gic_transfer(struct snapshot *snapshot, const struct board *board);

/* Describes the board to the kernel. */
void device_tree_write(void *place, size_t room, const struct board *board,
		       const struct machine *machine, const struct memory_region *initramfs);
