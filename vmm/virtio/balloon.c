/*
 * Only free page reporting: the guest names memory that it has no use for, and the host takes it
 * back.
 */
#include <linux/virtio_balloon.h>
#include <linux/virtio_ids.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "vmm/virtio/devices.h"

enum {
	REPORTS = 2 /* after the queues to inflate and deflate, which are never asked for */
};

struct balloon {
	struct device device;
	struct virtio_balloon_config config;
};

/* madvise refuses a start that is not a page's, and would round a length up past the buffer. */
static void balloon_run(struct device *device)
{
	struct queue *queue = &device->queues[REPORTS];
	size_t page = (size_t)getpagesize();
	struct chain chain;

	while (queue_pop(queue, &chain)) {
		for (int i = 0; i < chain.writable.count; i++) {
			const struct iovec *part = &chain.writable.parts[i];

			madvise(part->iov_base, part->iov_len - part->iov_len % page,
				MADV_DONTNEED);
		}
		queue_push(queue, &chain, 0);
	}
}

static const struct device_type balloon_type = {
	.name = "balloon",
	.id = VIRTIO_ID_BALLOON,
	.queue_count = 3,
	.run = balloon_run,
};

struct device *balloon_create(void)
{
	struct balloon *balloon = xalloc(sizeof(*balloon));

	device_init(&balloon->device, &balloon_type, BIT(VIRTIO_BALLOON_F_REPORTING),
		    &balloon->config, sizeof(balloon->config));
	return &balloon->device;
}
