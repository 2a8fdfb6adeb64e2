/* The virtio-mmio transport, version 2: a device's registers. */
#pragma once

#include "vmm/virtio/device.h"

enum {
	MMIO_SIZE = 4096
};

struct mmio {
	struct device *device;
	const struct guest_memory *memory;
	int kick_fd;	  /* for the hypervisor to signal on a write to QueueNotify */
	int interrupt_fd; /* for the hypervisor to turn into an edge on the device's line */
	/* Guarded by the device's lock. */
	uint32_t status;
	uint32_t device_features_page;
	uint32_t driver_features_page;
	uint32_t selected_queue;
	bool ready[DEVICE_QUEUE_LIMIT];
};

void mmio_init(struct mmio *mmio, struct device *device, const struct guest_memory *memory);

/* Any vCPU may call these. An access that makes no sense reads zeros and writes nothing. */
void mmio_read(struct mmio *mmio, uint64_t offset, void *data, size_t size);
void mmio_write(struct mmio *mmio, uint64_t offset, const void *data, size_t size);
