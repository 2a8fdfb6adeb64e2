#include "vmm/virtio/device.h"

#include <sys/epoll.h>

#include "base/log.h"

#define COMMON_FEATURES \
	(BIT(VIRTIO_F_VERSION_1) | BIT(VIRTIO_RING_F_INDIRECT_DESC) | BIT(VIRTIO_RING_F_EVENT_IDX))

enum {
	BRIEF_COUNT_LIMIT = 8
};

void device_init(struct device *device, const struct device_type *type, uint64_t features,
		 const void *config, size_t config_size)
{
	*device = (struct device){
		.type = type,
		.offered_features = COMMON_FEATURES | features,
		.config = config,
		.config_size = config_size,
		.epoll_fd = epoll_create1(EPOLL_CLOEXEC),
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	if (device->epoll_fd < 0)
		die("cannot create the %s device: %m", type->name);
	FOR_EACH(queue, device->queues)
		queue->kick_fd = queue->call_fd = -1;
}

/* Edge-triggered, so a kick wakes the thread without anybody having to read the eventfd. */
static bool watch(struct device *device, int fd, uint32_t events)
{
	struct epoll_event event = { .events = events | EPOLLET };

	return epoll_ctl(device->epoll_fd, EPOLL_CTL_ADD, fd, &event) == 0;
}

void device_watch(struct device *device, int fd)
{
	if (!watch(device, fd, EPOLLIN | EPOLLOUT))
		die("cannot watch a descriptor of the %s device: %m", device->type->name);
}

bool device_watch_kicks(struct device *device, int fd)
{
	return watch(device, fd, EPOLLIN);
}

void device_unwatch(struct device *device, int fd)
{
	epoll_ctl(device->epoll_fd, EPOLL_CTL_DEL, fd, NULL);
}

void device_reset(struct device *device)
{
	FOR_EACH(queue, device->queues)
		*queue = (struct queue){ .kick_fd = queue->kick_fd,
					 .call_fd = queue->call_fd,
					 .line = queue->line };
	device->features = 0;
	device->broken = false;
	if (device->type->reset)
		device->type->reset(device);
}

static void conclude(struct device *device)
{
	FOR_EACH(queue, device->queues) {
		queue_publish(queue);
		if (queue->fault && !device->broken) {
			device->broken = true;
			if (device->alarm)
				device->alarm->pulse(device->alarm);
			say_limited(&device->complaints, "the guest broke the %s device: %s",
				    device->type->name, queue->fault);
		}
	}
}

void device_run(struct device *device)
{
	if (device->broken)
		return;
	device->type->run(device);
	conclude(device);
}

enum brief device_run_if_small(struct device *device, unsigned queue)
{
	if (queue_peek_size(&device->queues[queue]) > (ssize_t)(4 * KIB))
		return BRIEF_LEFT;
	device->type->run(device);
	return BRIEF_NONE;
}

bool device_run_briefly(struct device *device)
{
	enum brief last = BRIEF_SERVED;

	if (!device->type->run_briefly || pthread_mutex_trylock(&device->lock) != 0)
		return false;
	if (device->prepared && !device->broken) {
		for (int i = 0; i < BRIEF_COUNT_LIMIT && last == BRIEF_SERVED; i++)
			last = device->type->run_briefly(device);
		conclude(device);
	}
	pthread_mutex_unlock(&device->lock);
	return last == BRIEF_NONE;
}

void device_read_config(const struct device *device, uint64_t offset, void *data, size_t size)
{
	memset(data, 0, size);
	if (offset < device->config_size)
		memcpy(data, (const char *)device->config + offset,
		       MIN(size, device->config_size - offset));
}

void device_wait(struct device *device)
{
	struct epoll_event events[16];

	if (epoll_wait(device->epoll_fd, events, ARRAY_SIZE(events), -1) < 0 && errno != EINTR)
		die("cannot wait for the %s device: %m", device->type->name);
}

void *device_serve(void *argument)
{
	struct device *device = argument;

	if (device->type->prepare)
		device->type->prepare(device);

	for (;;) {
		device_wait(device);
		pthread_mutex_lock(&device->lock);
		device->prepared = true;
		device_run(device);
		pthread_mutex_unlock(&device->lock);
	}
}
