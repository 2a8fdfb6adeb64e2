/*
 * The devices' place in a KVM guest. A kick goes to a device's thread by ioeventfd, unless
 * the device can serve it on the vCPU's. An interrupt goes by KVM_IRQ_LINE, since an irqfd for an
 * IOAPIC's pin would take a detour through a worker thread.
 *
 * The guest's interrupt handler reads one register and writes another. So that neither leaves the
 * kernel, all registers are read from a mirror in read-only memory, and the acknowledgement goes to
 * an eventfd that nobody reads. Not so the reads on arm64, where a guest's access to a device goes
 * past the caches, and could miss the host's last write.
 */
#pragma once

#include "vmm/kvm/arch.h"
#include "vmm/virtio/mmio.h"

struct bus_line {
	struct line line;
	int vm_fd;
	uint32_t number;
};

struct bus {
	struct bus_line lines[DEVICE_COUNT];
	struct mmio windows[DEVICE_COUNT];
};

/* Takes the memory slot after those of `memory`. Call it before the chips are made. */
void bus_map(struct bus *bus, int vm_fd, const struct guest_memory *memory,
	     struct device *const devices[DEVICE_COUNT]);

void bus_connect(struct bus *bus, int vm_fd);

/* For KVM_EXIT_MMIO, from any vCPU. */
void bus_handle_exit(struct bus *bus, struct kvm_run *run);

/* To save, hold each device's lock. To restore, their threads must not have started. */
void bus_transfer(struct bus *bus, struct snapshot *snapshot);
