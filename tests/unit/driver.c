#include "tests/unit/driver.h"

#include <linux/virtio_mmio.h>

#include "base/alloc.h"

enum {
	RING_SPACE = 4 * KIB
};

uint32_t driver_read(struct driver *driver, uint64_t offset)
{
	uint32_t value;

	mmio_read(&driver->mmio, offset, &value, sizeof(value));
	return value;
}

void driver_write(struct driver *driver, uint64_t offset, uint32_t value)
{
	mmio_write(&driver->mmio, offset, &value, sizeof(value));
}

static void set_up_queue(struct driver *driver, uint32_t index)
{
	uint32_t base = index * RING_SPACE;

	driver->rings[index] = (struct vring){
		.desc = (void *)(driver->ram + base),
		.avail = (void *)(driver->ram + base + KIB),
		.used = (void *)(driver->ram + base + 2 * KIB),
	};
	driver_write(driver, VIRTIO_MMIO_QUEUE_SEL, index);
	driver_write(driver, VIRTIO_MMIO_QUEUE_NUM, DRIVER_QUEUE_SIZE);
	driver_write(driver, VIRTIO_MMIO_QUEUE_DESC_LOW, base);
	driver_write(driver, VIRTIO_MMIO_QUEUE_AVAIL_LOW, base + 1024);
	driver_write(driver, VIRTIO_MMIO_QUEUE_USED_LOW, base + 2048);
	driver_write(driver, VIRTIO_MMIO_QUEUE_READY, 1);
}

void driver_restart(struct driver *driver)
{
	memset(driver->ram, 0, DRIVER_BUFFERS);
	driver_write(driver, VIRTIO_MMIO_STATUS, 0);
	for (uint32_t page = 0; page < 2; page++) {
		driver_write(driver, VIRTIO_MMIO_DEVICE_FEATURES_SEL, page);
		driver_write(driver, VIRTIO_MMIO_DRIVER_FEATURES_SEL, page);
		driver_write(driver, VIRTIO_MMIO_DRIVER_FEATURES,
			     driver_read(driver, VIRTIO_MMIO_DEVICE_FEATURES) &
				     ~(uint32_t)(driver->declined >> 32 * page));
	}
	driver_write(driver, VIRTIO_MMIO_STATUS, VIRTIO_CONFIG_S_FEATURES_OK);
	for (uint32_t i = 0; i < driver->device->type->queue_count; i++)
		set_up_queue(driver, i);
	driver_write(driver, VIRTIO_MMIO_STATUS,
		     VIRTIO_CONFIG_S_FEATURES_OK | VIRTIO_CONFIG_S_DRIVER_OK);
}

struct driver *driver_create(struct device *device)
{
	struct driver *driver = xalloc(sizeof(*driver));

	/* From the heap, so that the sanitizer sees any access past its end. */
	driver->ram = xalloc(DRIVER_MEMORY);
	driver->memory = (struct guest_memory){ { { 0, DRIVER_MEMORY, driver->ram } }, 1 };
	driver->device = device;
	mmio_init(&driver->mmio, device, &driver->memory, driver->registers, NULL);
	driver_restart(driver);
	return driver;
}

void driver_offer(struct driver *driver, unsigned queue, uint16_t head)
{
	struct vring_avail *available = driver->rings[queue].avail;

	available->ring[available->idx++ % DRIVER_QUEUE_SIZE] = head;
	driver_write(driver, VIRTIO_MMIO_QUEUE_NOTIFY, queue);
	device_run(driver->device);
}

void driver_submit(struct driver *driver, unsigned queue, const struct piece *pieces, size_t count)
{
	uint16_t *next = &driver->next_descriptor[queue], head = *next;

	for (size_t i = 0; i < count; i++) {
		struct vring_desc *descriptor = &driver->rings[queue].desc[*next];

		*next = (uint16_t)((*next + 1) % DRIVER_QUEUE_SIZE);
		*descriptor = (struct vring_desc){
			.addr = pieces[i].address,
			.len = pieces[i].size,
			.flags = (pieces[i].writable ? VRING_DESC_F_WRITE : 0) |
				 (i + 1 < count ? VRING_DESC_F_NEXT : 0),
			.next = *next,
		};
	}
	driver_offer(driver, queue, head);
}
