/* A guest's virtio driver, with no VM: it sets a device up through its MMIO registers. */
#pragma once

#include "vmm/virtio/mmio.h"

enum {
	DRIVER_MEMORY = 2 * MIB,
	DRIVER_QUEUE_SIZE = 16,
	DRIVER_BUFFERS = 64 * KIB, /* the first guest address that the rings leave free */
};

struct driver {
	struct guest_memory memory;
	uint8_t *ram;
	struct device *device;
	uint64_t declined; /* features, from the next restart */
	struct mmio mmio;
	uint32_t registers[MMIO_SIZE / sizeof(uint32_t)];
	struct vring rings[DEVICE_QUEUE_LIMIT];
	uint16_t next_descriptor[DEVICE_QUEUE_LIMIT];
};

/* A buffer of a request. */
struct piece {
	uint64_t address;
	uint32_t size;
	bool writable;
};

struct driver *driver_create(struct device *device);

/* Resets the device and sets it up again. */
void driver_restart(struct driver *driver);

uint32_t driver_read(struct driver *driver, uint64_t offset);
void driver_write(struct driver *driver, uint64_t offset, uint32_t value);

/* Makes the chain at descriptor `head` available, whatever it is, kicks, and runs it. */
void driver_offer(struct driver *driver, unsigned queue, uint16_t head);

#define DRIVER_SUBMIT(driver, queue, ...)                             \
	driver_submit(driver, queue, (struct piece[]){ __VA_ARGS__ }, \
		      ARRAY_SIZE(((struct piece[]){ __VA_ARGS__ })))
void driver_submit(struct driver *driver, unsigned queue, const struct piece *pieces, size_t count);
