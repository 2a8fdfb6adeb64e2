/* Carries frames between the guest and the stack process, without looking inside them. */
#include <limits.h>
#include <linux/virtio_net.h>
#include <sys/socket.h>

#include "base/io.h"
#include "vmm/virtio/devices.h"

enum {
	RECEIVE,
	TRANSMIT,
	FRAME_LIMIT = ETH_HLEN + GUEST_MTU,
};

struct net {
	struct device device;
	struct virtio_net_config config;
	int fd;
};

static void transmit(struct net *net, struct queue *queue)
{
	struct chain chain;
	struct span *frame = &chain.readable;

	while (queue_pop(queue, &chain)) {
		if (span_skip(frame, sizeof(struct virtio_net_hdr_v1)) && frame->size >= ETH_HLEN &&
		    frame->size <= FRAME_LIMIT && writev(net->fd, frame->parts, frame->count) < 0 &&
		    errno == EAGAIN) {
			queue_undo(queue, 1, 0);
			return;
		}
		queue_push(queue, &chain, 0);
	}
}

/*
 * Reads the waiting frame into as many buffers as it takes, or leaves it if there are too few. A
 * driver that does not merge buffers loses a frame that one cannot hold.
 */
static bool deliver(struct net *net, struct queue *queue, size_t frame_size)
{
	/* A frame cannot be damaged on its way here, so the guest need not check its sums. */
	bool trusts = net->device.features & BIT(VIRTIO_NET_F_GUEST_CSUM);
	bool merges = net->device.features & BIT(VIRTIO_NET_F_MRG_RXBUF);
	struct virtio_net_hdr_v1 header = { .flags = trusts ? VIRTIO_NET_HDR_F_DATA_VALID : 0 };
	struct iovec parts[IOV_MAX];
	struct msghdr frame = { .msg_iov = parts };
	struct span_header place;
	struct chain chain;
	struct span *room = &chain.writable;

	for (size_t left = frame_size; left > 0; header.num_buffers++) {
		size_t before = header.num_buffers == 0 ? sizeof(header) : 0;

		if (!queue_pop(queue, &chain)) {
			queue_undo(queue, header.num_buffers, header.num_buffers);
			return false;
		}
		if (header.num_buffers == queue->size || room->size <= before ||
		    frame.msg_iovlen + (size_t)room->count > IOV_MAX ||
		    (before && !span_reserve(room, before, &place))) {
			queue->fault = "receive buffers that are too small";
			return false;
		}
		if (!merges && room->size < left) {
			queue_undo(queue, 1, 0);
			return recvmsg(net->fd, &frame, 0) >= 0;
		}
		span_limit(room, left);
		for (int i = 0; i < room->count; i++)
			parts[frame.msg_iovlen++] = room->parts[i];
		queue_push(queue, &chain, before + room->size);
		left -= room->size;
	}
	span_fill_header(&place, &header);
	return recvmsg(net->fd, &frame, 0) >= 0;
}

static void receive(struct net *net, struct queue *queue)
{
	ssize_t size;

	while ((size = recvmsg(net->fd, &(struct msghdr){}, MSG_PEEK | MSG_TRUNC)) > 0 &&
	       deliver(net, queue, MIN((size_t)size, FRAME_LIMIT)))
		;
}

static void net_run(struct device *device)
{
	struct net *net = container_of(device, struct net, device);

	transmit(net, &device->queues[TRANSMIT]);
	receive(net, &device->queues[RECEIVE]);
}

static enum brief net_run_briefly(struct device *device)
{
	return device_run_if_small(device, TRANSMIT);
}

static const struct device_type net_type = {
	.name = "net",
	.id = VIRTIO_ID_NET,
	.queue_count = 2,
	.run = net_run,
	.run_briefly = net_run_briefly,
};

struct device *net_create(int frames_fd)
{
	struct net *net = xalloc(sizeof(*net));
	uint64_t features = BIT(VIRTIO_NET_F_MAC) | BIT(VIRTIO_NET_F_MTU) |
			    BIT(VIRTIO_NET_F_MRG_RXBUF) | BIT(VIRTIO_NET_F_GUEST_CSUM);

	device_init(&net->device, &net_type, features, &net->config, sizeof(net->config));
	net->config = (struct virtio_net_config){
		.mac = { 0x52, 0x54, 0x00, 0x12, 0x34, 0x56 },
		.mtu = GUEST_MTU,
	};
	net->fd = frames_fd;
	set_nonblocking(frames_fd);
	device_watch(&net->device, frames_fd);
	return &net->device;
}
