/* The back end of the vhost-user protocol, through which QEMU reaches a device. */
#pragma once

#include "vmm/virtio/device.h"

struct vhost_user {
	struct device *device;
	int fd;
	struct guest_memory memory;
	uint64_t front_addresses[MEMORY_REGION_LIMIT]; /* where QEMU has mapped each region */
};

/* Waits for one message and obeys it. Returns NULL, or why the connection is of no more use. */
const char *vhost_user_serve(struct vhost_user *connection);
