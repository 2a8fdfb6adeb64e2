/* The guest's physical addresses, and what the files of this architecture share. */
#pragma once

#include "vmm/kvm/arch.h"

#define START_INFO_ADDRESS 0x6000
#define LOW_RAM_END 0x9fc00
#define MP_TABLE_ADDRESS 0xf0000 /* in the BIOS area, where the kernel searches for it */
#define HIGH_RAM_START 0x100000

/* RAM beyond the start of the hole goes above its end. */
#define HOLE_START 0xc0000000U
#define MMIO_ADDRESS 0xd0000000U
#define IOAPIC_ADDRESS 0xfec00000U
#define LAPIC_ADDRESS 0xfee00000U
#define IDENTITY_MAP_ADDRESS 0xfffbc000U /* one page and */
#define TSS_ADDRESS 0xfffbd000U		 /* three, which VT-x needs for real mode */
#define HOLE_END 0x100000000U

/* Tells the kernel of its CPUs and its IOAPIC. */
void mp_table_write(const struct guest_memory *memory, unsigned cpus);

/* Has a vCPU start at a PVH entry point. The others wait in KVM for its start-up interrupt. */
void cpu_enter_pvh(int vcpu_fd, uint64_t entry);

/* For snapshots: what a vCPU has on this host. */
struct arch_state *state_list_registers(const struct board *board);
