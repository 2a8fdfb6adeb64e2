/*
 * Stream sockets to the supervisor. A stream is a Unix socket on the host's side, and is good for
 * one connection from the guest. The first few are there from the start. More come over the link
 * when the supervisor offers them, and go over it when the guest connects to a service. Their
 * number is fixed, so the guest can make nothing grow. Every other connection is reset.
 *
 * Flow control is by credit. Bytes for the guest stay in the host's socket until the guest has
 * room. Bytes from the guest wait in a buffer of the size that it was promised.
 */
#include <linux/virtio_ids.h>
#include <linux/virtio_vsock.h>
#include <sys/socket.h>

#include "base/io.h"
#include "vmm/virtio/devices.h"

enum {
	RECEIVE,
	TRANSMIT,
	HOST_CID = 2,
	GUEST_CID = 3,
	CREDIT = 256 * KIB,
	PACKET_LIMIT = 64 * KIB,
	STREAM_LIMIT = 512,
};

enum stream_state {
	STREAM_CLOSED, /* and free for another */
	STREAM_WAITING,
	STREAM_ACCEPTING, /* the guest has yet to hear that */
	STREAM_OPEN,
	STREAM_ENDING, /* the guest has been reset; its last bytes still go to the host */
};

struct ports {
	uint32_t host;
	uint32_t guest;
};

struct stream {
	enum stream_state state;
	struct ports ports;
	int fd;
	/* To the guest. */
	uint32_t sent, guest_forwarded, guest_credit;
	bool host_finished; /* the guest has heard that no more comes */
	/* To the host. */
	struct buffer pending;
	uint32_t forwarded, announced;
	bool guest_finished;
	bool credit_wanted;
};

struct vsock {
	struct device device;
	struct virtio_vsock_config config;
	int link_fd;
	struct stream streams[STREAM_LIMIT];
	struct ports resets[2 * STREAM_LIMIT]; /* to send; beyond these, a packet gets no answer */
	size_t reset_count;
};

static void queue_reset(struct vsock *vsock, struct ports ports)
{
	if (vsock->reset_count < ARRAY_SIZE(vsock->resets))
		vsock->resets[vsock->reset_count++] = ports;
}

static void end_stream(struct vsock *vsock, struct stream *stream)
{
	if (stream->state == STREAM_ACCEPTING || stream->state == STREAM_OPEN) {
		queue_reset(vsock, stream->ports);
		stream->state = STREAM_ENDING;
	}
}

static void flush_to_host(struct vsock *vsock, struct stream *stream)
{
	struct buffer *pending = &stream->pending;

	while (pending->size > 0) {
		ssize_t sent = send(stream->fd, pending->data, pending->size, MSG_NOSIGNAL);

		if (sent < 0 && errno == EAGAIN)
			return;
		if (sent < 0) {
			sent = (ssize_t)pending->size;
			end_stream(vsock, stream);
		}
		buffer_consume(pending, (size_t)sent);
		stream->forwarded += (uint32_t)sent;
	}
	if (stream->state == STREAM_ENDING) {
		stream->state = STREAM_CLOSED;
		buffer_free(pending);
		device_unwatch(&vsock->device, stream->fd);
		close_fd(&stream->fd);
	} else if (stream->guest_finished) {
		shutdown(stream->fd, SHUT_WR);
	}
}

static bool take_data(struct stream *stream, struct span *data, uint32_t size)
{
	if (stream->guest_finished || size > data->size || size > CREDIT - stream->pending.size)
		return false;
	span_limit(data, size);
	for (int i = 0; i < data->count; i++)
		buffer_append(&stream->pending, data->parts[i].iov_base, data->parts[i].iov_len);
	return true;
}

/* False if the packet ends the connection. */
static bool take_packet(struct stream *stream, const struct virtio_vsock_hdr *header,
			struct span *data)
{
	stream->guest_credit = header->buf_alloc;
	stream->guest_forwarded = header->fwd_cnt;
	switch (header->op) {
	case VIRTIO_VSOCK_OP_RW:
		return take_data(stream, data, header->len);
	case VIRTIO_VSOCK_OP_CREDIT_REQUEST:
		stream->credit_wanted = true;
		return true;
	case VIRTIO_VSOCK_OP_CREDIT_UPDATE:
		return true;
	case VIRTIO_VSOCK_OP_SHUTDOWN:
		stream->guest_finished |= !!(header->flags & VIRTIO_VSOCK_SHUTDOWN_SEND);
		return !(stream->guest_finished && header->flags & VIRTIO_VSOCK_SHUTDOWN_RCV);
	default:
		return false;
	}
}

/* Takes over `fd`, which must not block. NULL if there is no room. */
static struct stream *add_stream(struct vsock *vsock, uint32_t port, int fd)
{
	FOR_EACH(stream, vsock->streams)
		if (stream->state == STREAM_CLOSED) {
			*stream = (struct stream){ STREAM_WAITING, { GUEST_PORT_BASE + port }, fd };
			device_watch(&vsock->device, fd);
			return stream;
		}
	close(fd);
	return NULL;
}

static void take_offers(struct vsock *vsock)
{
	int fds[PASSED_FD_LIMIT];
	uint32_t port;

	while (receive_with_fds(vsock->link_fd, &port, sizeof(port), fds) > 0)
		if (fds[0] >= 0)
			add_stream(vsock, port, fds[0]);
}

static struct stream *open_service(struct vsock *vsock, uint32_t service)
{
	int pair[2];

	if (service < GUEST_SERVICE_SSH_AGENT || service >= GUEST_SERVICE_END ||
	    socketpair(AF_UNIX, VSOCK_PAIR_TYPE, 0, pair) < 0)
		return NULL;

	AUTO_CLOSE int theirs = pair[1];
	struct stream *stream = add_stream(vsock, service, pair[0]);

	/* If this fails, the guest finds the stream ended. */
	if (stream)
		send_with_fd(vsock->link_fd, &service, sizeof(service), theirs);
	return stream;
}

static struct stream *find_stream(struct vsock *vsock, struct ports ports, bool opens)
{
	FOR_EACH(stream, vsock->streams)
		if (stream->ports.host == ports.host &&
		    (opens ? stream->state == STREAM_WAITING
			   : stream->state == STREAM_OPEN && stream->ports.guest == ports.guest))
			return stream;
	return opens ? open_service(vsock, ports.host - GUEST_PORT_BASE) : NULL;
}

static void route_packet(struct vsock *vsock, const struct virtio_vsock_hdr *header,
			 struct span *data)
{
	struct ports ports = { .host = header->dst_port, .guest = header->src_port };
	bool opens = header->op == VIRTIO_VSOCK_OP_REQUEST;
	bool ours = header->dst_cid == HOST_CID && header->type == VIRTIO_VSOCK_TYPE_STREAM;
	struct stream *stream = ours ? find_stream(vsock, ports, opens) : NULL;

	if (stream && opens) {
		stream->state = STREAM_ACCEPTING;
		stream->ports = ports;
		stream->guest_credit = header->buf_alloc;
	} else if (stream) {
		if (header->op == VIRTIO_VSOCK_OP_RST)
			stream->state = STREAM_ENDING;
		else if (!take_packet(stream, header, data))
			end_stream(vsock, stream);
	} else if (header->op != VIRTIO_VSOCK_OP_RST) {
		queue_reset(vsock, ports);
	}
}

static struct virtio_vsock_hdr make_header(struct ports ports, uint16_t operation)
{
	return (struct virtio_vsock_hdr){
		.src_cid = HOST_CID,
		.dst_cid = GUEST_CID,
		.src_port = ports.host,
		.dst_port = ports.guest,
		.type = VIRTIO_VSOCK_TYPE_STREAM,
		.op = operation,
		.buf_alloc = CREDIT,
	};
}

/* Reads from the host straight into the guest's buffer. Returns the operation that results. */
static uint16_t read_from_host(struct stream *stream, struct span *room,
			       struct virtio_vsock_hdr *header)
{
	uint32_t unread = stream->sent - stream->guest_forwarded;

	if (stream->host_finished || unread >= stream->guest_credit || room->size == 0)
		return VIRTIO_VSOCK_OP_INVALID;
	span_limit(room, MIN(stream->guest_credit - unread, PACKET_LIMIT));

	ssize_t got = readv(stream->fd, room->parts, room->count);

	if (got < 0 && errno == EAGAIN)
		return VIRTIO_VSOCK_OP_INVALID;
	if (got <= 0) {
		stream->host_finished = true;
		header->flags = VIRTIO_VSOCK_SHUTDOWN_SEND;
		return VIRTIO_VSOCK_OP_SHUTDOWN;
	}
	header->len = (uint32_t)got;
	stream->sent += header->len;
	return VIRTIO_VSOCK_OP_RW;
}

static bool compose_for_stream(struct stream *stream, struct span *room,
			       struct virtio_vsock_hdr *header)
{
	*header = make_header(stream->ports, VIRTIO_VSOCK_OP_RESPONSE);
	if (stream->state == STREAM_OPEN)
		header->op = read_from_host(stream, room, header);
	else if (stream->state != STREAM_ACCEPTING)
		return false;
	if (header->op == VIRTIO_VSOCK_OP_INVALID) {
		if (!stream->credit_wanted && stream->forwarded - stream->announced < CREDIT / 4)
			return false;
		header->op = VIRTIO_VSOCK_OP_CREDIT_UPDATE;
	}
	stream->state = STREAM_OPEN;
	stream->credit_wanted = false;
	header->fwd_cnt = stream->announced = stream->forwarded;
	return true;
}

/* Sends one packet for `stream`, or with NULL one reset. False if there is none, or no room. */
static bool send_packet(struct vsock *vsock, struct stream *stream)
{
	struct queue *queue = &vsock->device.queues[RECEIVE];
	struct virtio_vsock_hdr header;
	struct span_header place;
	struct chain chain;

	if (!queue_pop(queue, &chain))
		return false;
	if (!span_reserve(&chain.writable, sizeof(header), &place)) {
		queue->fault = "a receive buffer that is too small";
		return false;
	}
	if (!stream) {
		header = make_header(vsock->resets[--vsock->reset_count], VIRTIO_VSOCK_OP_RST);
	} else if (!compose_for_stream(stream, &chain.writable, &header)) {
		queue_undo(queue, 1, 0);
		return false;
	}
	span_fill_header(&place, &header);
	queue_push(queue, &chain, sizeof(header) + header.len);
	return true;
}

static void vsock_run(struct device *device)
{
	struct vsock *vsock = container_of(device, struct vsock, device);
	struct queue *queue = &device->queues[TRANSMIT];
	struct virtio_vsock_hdr header;
	struct chain chain;

	take_offers(vsock);
	while (queue_pop(queue, &chain)) {
		if (span_read(&chain.readable, &header, sizeof(header)))
			route_packet(vsock, &header, &chain.readable);
		queue_push(queue, &chain, 0);
	}
	FOR_EACH(stream, vsock->streams) {
		if (stream->state == STREAM_OPEN || stream->state == STREAM_ENDING)
			flush_to_host(vsock, stream);
		while (stream->state > STREAM_WAITING && send_packet(vsock, stream))
			;
	}
	while (vsock->reset_count > 0 && send_packet(vsock, NULL))
		;
}

static enum brief vsock_run_briefly(struct device *device)
{
	return device_run_if_small(device, TRANSMIT);
}

void vsock_await_guest(struct device *device)
{
	for (bool sent = false; !sent;) {
		device_wait(device);
		pthread_mutex_lock(&device->lock);
		sent = queue_peek_size(&device->queues[TRANSMIT]) >= 0;
		pthread_mutex_unlock(&device->lock);
	}
}

static void vsock_reset(struct device *device)
{
	struct vsock *vsock = container_of(device, struct vsock, device);

	FOR_EACH(stream, vsock->streams)
		end_stream(vsock, stream);
	vsock->reset_count = 0;
}

static const struct device_type vsock_type = {
	.name = "vsock",
	.id = VIRTIO_ID_VSOCK,
	.queue_count = 3, /* the third is for events, of which there are none */
	.run = vsock_run,
	.run_briefly = vsock_run_briefly,
	.reset = vsock_reset,
};

struct device *vsock_create(const int streams[GUEST_PORT_COUNT], int link_fd)
{
	struct vsock *vsock = xalloc(sizeof(*vsock));

	device_init(&vsock->device, &vsock_type, 0, &vsock->config, sizeof(vsock->config));
	vsock->config.guest_cid = GUEST_CID;
	vsock->link_fd = link_fd;
	set_nonblocking(link_fd);
	device_watch(&vsock->device, link_fd);
	for (uint32_t port = 0; port < GUEST_PORT_COUNT; port++) {
		set_nonblocking(streams[port]);
		add_stream(vsock, port, streams[port]);
	}
	return &vsock->device;
}
