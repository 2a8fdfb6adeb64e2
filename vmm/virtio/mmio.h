/* The virtio-mmio transport, version 2: a device's registers. */
#pragma once

#include "vmm/virtio/device.h"

enum {
	MMIO_SIZE = 4096
};

struct mmio_registers {
	uint32_t status;
	uint32_t device_features_page;
	uint32_t driver_features_page;
	uint32_t selected_queue;
	uint8_t ready[DEVICE_QUEUE_LIMIT];
};

/* All that the driver has told a device that is otherwise as new. */
struct mmio_state {
	struct mmio_registers registers;
	uint64_t features;
	struct queue_layout layouts[DEVICE_QUEUE_LIMIT];
	uint16_t next_available[DEVICE_QUEUE_LIMIT];
};

struct mmio {
	struct device *device;
	const struct guest_memory *memory;
	const struct line *line;
	struct line alarm;
	uint32_t *mirror; /* MMIO_SIZE bytes: what the driver reads, always up to date */
	int kick_fd;	  /* the hypervisor may signal it in place of a write to QueueNotify */
	struct mmio_registers registers; /* guarded by the device's lock */
};

void mmio_init(struct mmio *mmio, struct device *device, const struct guest_memory *memory,
	       uint32_t *mirror, const struct line *line);

/* Any vCPU may call these. A read that makes no sense gives zeros, and such a write does nothing.
 */
void mmio_read(const struct mmio *mmio, uint64_t offset, void *data, size_t size);
void mmio_write(struct mmio *mmio, uint64_t offset, const void *data, size_t size);

/* With the device's lock, or before its thread starts. A state is checked as a driver's word is. */
void mmio_save(const struct mmio *mmio, struct mmio_state *state);
void mmio_restore(struct mmio *mmio, const struct mmio_state *state);
