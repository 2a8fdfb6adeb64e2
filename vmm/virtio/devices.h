/* The devices. Each takes over the descriptors it is given, and lives as long as the process. */
#pragma once

#include "protocol/guest.h"
#include "vmm/virtio/device.h"

struct file_server;

enum block_kind {
	BLOCK_READ_ONLY,
	BLOCK_SCRATCH,
	BLOCK_LASTING, /* it outlives the VM, so it takes flushes and discards */
};

/* Uses io_uring if the host allows it, so create it before the seccomp filter. */
struct device *block_create(int fd, enum block_kind kind);

/* Before a read-only one is used: another file at its end, up to GUEST_IMAGE_LIMIT in all. */
void block_append(struct device *device, int fd);

/* While it is blank, it reads as zeros and takes nothing. */
void block_set_blank(struct device *device, bool is_blank);

/* For memory that is private to this process. */
struct device *balloon_create(void);

/* Output only. What the stream does not take is held back in the guest. */
struct device *console_create(int stream_fd);

struct device *fs_create(struct file_server *server);

/* Each message on the socket is one Ethernet frame. */
struct device *net_create(int frames_fd);

struct device *rng_create(void);

/* The guest's first connection to port GUEST_PORT_BASE + N is joined to streams[N]. */
struct device *vsock_create(const int streams[GUEST_PORT_COUNT], int link_fd);
#define VSOCK_PAIR_TYPE \
	(SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC) /* of the sockets that it makes */

/* Before its thread starts: waits until the guest first sends on it, and leaves that unread. */
void vsock_await_guest(struct device *device);
