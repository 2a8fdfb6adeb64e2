#include <linux/virtio_ids.h>

#include "base/io.h"
#include "vmm/virtio/devices.h"

enum {
	TRANSMIT = 1
};

struct console {
	struct device device;
	int fd;
};

/* Blocks on purpose: the supervisor always reads, and a panic's last words must not be dropped. */
static void console_run(struct device *device)
{
	struct console *console = container_of(device, struct console, device);
	struct queue *queue = &device->queues[TRANSMIT];
	struct chain chain;

	while (queue_pop(queue, &chain)) {
		for (int i = 0; i < chain.readable.count; i++)
			write_all(console->fd, chain.parts[i].iov_base, chain.parts[i].iov_len);
		queue_push(queue, &chain, 0);
	}
}

static const struct device_type console_type = {
	.name = "console",
	.id = VIRTIO_ID_CONSOLE,
	.queue_count = 2,
	.run = console_run,
};

struct device *console_create(int stream_fd)
{
	struct console *console = xalloc(sizeof(*console));

	device_init(&console->device, &console_type, 0, NULL, 0);
	console->fd = stream_fd;
	return &console->device;
}
