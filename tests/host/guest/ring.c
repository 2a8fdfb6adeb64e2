/* The front end of vhost-user. An address is the same here, for the "guest" and for the device. */
#include <fcntl.h>
#include <linux/vhost_types.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include "base/io.h"
#include "base/log.h"
#include "tests/host/guest/guest.h"

enum {
	RING_COUNT = 2,
	VERSION = 1,
	SET_FEATURES = 2,
	SET_MEM_TABLE = 5,
	SET_VRING_NUM = 8,
	SET_VRING_ADDR = 9,
	SET_VRING_KICK = 12,
	SET_VRING_CALL = 13,
};

static void tell(int socket, uint32_t request, const void *data, uint32_t size, int fd)
{
	const uint32_t header[] = { request, VERSION, size };

	if (!(fd < 0 ? write_all(socket, header, sizeof(header))
		     : send_with_fd(socket, header, sizeof(header), fd)) ||
	    !write_all(socket, data, size))
		die("cannot set up a device: %m");
}

static struct ring *share_memory(int socket)
{
	const size_t size = RING_COUNT * sizeof(struct ring);
	AUTO_CLOSE int fd = memfd_create("rings", MFD_ALLOW_SEALING);

	if (ftruncate(fd, (off_t)size) < 0 || fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) < 0)
		die("cannot make a device's memory: %m");

	struct ring *rings = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	const struct {
		uint32_t count, padding;
		uint64_t guest_address, size, own_address, file_offset;
	} table = { 1, 0, (uintptr_t)rings, size, (uintptr_t)rings, 0 };

	if (rings == MAP_FAILED)
		die("cannot map a device's memory: %m");
	tell(socket, SET_MEM_TABLE, &table, sizeof(table), fd);
	return rings;
}

struct ring *rings_open(int fd)
{
	const uint64_t features = BIT(VIRTIO_F_VERSION_1);
	struct ring *rings = share_memory(fd);

	tell(fd, SET_FEATURES, &features, sizeof(features), -1);
	for (uint32_t i = 0; i < RING_COUNT; i++) {
		struct ring *ring = &rings[i];
		const struct vhost_vring_state size = { i, ARRAY_SIZE(ring->descriptors) };
		const struct vhost_vring_addr addresses = {
			.index = i,
			.desc_user_addr = (uintptr_t)ring->descriptors,
			.avail_user_addr = (uintptr_t)&ring->available,
			.used_user_addr = (uintptr_t)&ring->used,
		};
		const uint64_t index = i;

		ring->kick_fd = eventfd(0, 0);
		ring->call_fd = eventfd(0, 0);
		tell(fd, SET_VRING_NUM, &size, sizeof(size), -1);
		tell(fd, SET_VRING_ADDR, &addresses, sizeof(addresses), -1);
		tell(fd, SET_VRING_CALL, &index, sizeof(index), ring->call_fd);
		tell(fd, SET_VRING_KICK, &index, sizeof(index), ring->kick_fd);
	}
	return rings;
}

size_t ring_call(struct ring *ring, size_t size, size_t room)
{
	const uint16_t slot = ring->available.index % 2, next = ring->available.index + 1;
	eventfd_t calls;

	ring->descriptors[0] = (struct vring_desc){ (uintptr_t)ring->request, (uint32_t)size,
						    room > 0 ? VRING_DESC_F_NEXT : 0, 1 };
	ring->descriptors[1] =
		(struct vring_desc){ (uintptr_t)ring->reply, (uint32_t)room, VRING_DESC_F_WRITE };
	ring->available.heads[slot] = size > 0 ? 0 : 1;
	__atomic_store_n(&ring->available.index, next, __ATOMIC_RELEASE);
	eventfd_write(ring->kick_fd, 1);
	while (__atomic_load_n(&ring->used.index, __ATOMIC_ACQUIRE) != next)
		eventfd_read(ring->call_fd, &calls);
	return ring->used.elements[slot].len;
}
