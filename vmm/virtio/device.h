/*
 * What every virtio device has. A device knows guest memory, its queues and their eventfds, and
 * nothing of the transport. Each runs on a thread of its own, so a slow disk stalls no other.
 */
#pragma once

#include <linux/virtio_config.h>
#include <pthread.h>

#include "vmm/virtio/queue.h"

enum {
	DEVICE_QUEUE_LIMIT = 3
};

enum {
	BRIEF_SIZE_LIMIT = 68 * KIB /* of a request and its answer */
};

enum brief {
	BRIEF_NONE, /* no request waits */
	BRIEF_SERVED,
	BRIEF_LEFT, /* for the device's own thread */
};

struct device;

struct device_type {
	const char *name;
	uint32_t id;
	unsigned queue_count;
	/*
	 * Called after any kick, and when a watched descriptor becomes ready. Goes on until the
	 * queues or the descriptors have nothing more, and leaves no request in flight but
	 * with queue_hold, which only a device that is idle at a snapshot may use.
	 */
	void (*run)(struct device *device);
	/*
	 * Optional: serves the next request if it is a brief one, on the thread of the vCPU that
	 * kicked. The guest then need not sleep and be woken, which costs more than most requests.
	 */
	enum brief (*run_briefly)(struct device *device);
	/* Optional: slow set-up, done on the device's thread while the guest boots. */
	void (*prepare)(struct device *device);
	/* Optional: forgets what the driver had set up. */
	void (*reset)(struct device *device);
};

struct device {
	const struct device_type *type;
	uint64_t offered_features;
	const void *config;
	size_t config_size;
	int epoll_fd;

	pthread_mutex_t
		lock;  /* held while the device runs, and by a transport to change the rest */
	bool prepared; /* its thread has begun to serve */
	uint64_t features;
	struct queue queues[DEVICE_QUEUE_LIMIT];
	bool broken; /* the driver broke the rules; nothing runs until it resets the device */
	const struct line *alarm; /* tells the driver that it must, or NULL */
	unsigned complaints;
};

/* For devices. `config` must outlive the device. */
void device_init(struct device *device, const struct device_type *type, uint64_t features,
		 const void *config, size_t config_size);

/* Has the device run when `fd` becomes readable or writable. */
void device_watch(struct device *device, int fd);

/* As run_briefly, for a device that never waits: runs it, unless much is to be copied from there.
 */
enum brief device_run_if_small(struct device *device, unsigned queue);

/* For transports, with the lock held. */
bool device_watch_kicks(struct device *device, int fd); /* false if it cannot be watched */
void device_unwatch(struct device *device, int fd);
void device_reset(struct device *device);
void device_run(struct device *device);

/* For a kick, without the lock: serves a few brief requests, and says whether that was all. */
bool device_run_briefly(struct device *device);

/* Copies from the configuration space, which reads as zeros beyond its end. */
void device_read_config(const struct device *device, uint64_t offset, void *data, size_t size);

/* Until a kick, or until a watched descriptor becomes ready. */
void device_wait(struct device *device);

/* Waits for work and does it, for good. Takes a struct device, as a thread's main function. */
void *device_serve(void *device) NORETURN;
