/* The guest's end of vsock, and the messages of base/channel.h over it. */
#include <linux/virtio_vsock.h>

#include "base/thread.h"
#include "tests/host/guest/guest.h"

enum {
	RECEIVE,
	TRANSMIT,
	HOST_CID = 2,
	GUEST_CID = 3,
	CREDIT = 256 * KIB,
};

static void transmit(struct stream *stream, uint16_t operation, uint32_t flags, const void *data,
		     size_t size)
{
	struct ring *ring = &stream->guest->vsock[TRANSMIT];
	const struct virtio_vsock_hdr header = {
		.src_cid = GUEST_CID,
		.dst_cid = HOST_CID,
		.src_port = stream->own_port,
		.dst_port = GUEST_PORT_BASE + stream->port,
		.len = (uint32_t)size,
		.type = VIRTIO_VSOCK_TYPE_STREAM,
		.op = operation,
		.flags = flags,
		.buf_alloc = CREDIT,
		.fwd_cnt = stream->taken,
	};

	if (stream->is_closed)
		return;
	memcpy(mempcpy(ring->request, &header, sizeof(header)), data, size);
	ring_call(ring, sizeof(header) + size, 0);
}

static void take_packet(struct stream *stream, const struct virtio_vsock_hdr *header)
{
	stream->host_credit = header->buf_alloc;
	stream->host_forwarded = header->fwd_cnt;
	stream->is_answered = true;
	stream->is_closed |= header->op == VIRTIO_VSOCK_OP_RST;
	stream->input_ended |= header->op == VIRTIO_VSOCK_OP_SHUTDOWN;
	buffer_append(&stream->input, header + 1, header->len);
}

NORETURN static void *receive_packets(void *argument)
{
	struct guest *guest = argument;
	struct ring *ring = &guest->vsock[RECEIVE];
	const struct virtio_vsock_hdr *header = (const void *)ring->reply;
	struct stream *stream;

	for (;;) {
		ring_call(ring, 0, sizeof(ring->reply));
		pthread_mutex_lock(&guest->lock);
		LIST_FOREACH(stream, &guest->streams, link)
			if (stream->own_port == header->dst_port)
				take_packet(stream, header);
		pthread_cond_broadcast(&guest->changed);
		pthread_mutex_unlock(&guest->lock);
	}
}

void streams_start(struct guest *guest, int fd)
{
	guest->vsock = rings_open(fd);
	thread_start(receive_packets, guest);
}

struct stream *stream_open(struct guest *guest, uint32_t port)
{
	struct stream *stream = xalloc(sizeof(*stream));

	*stream = (struct stream){ .guest = guest, .port = port, .own_port = ++guest->last_port };
	LIST_INSERT_HEAD(&guest->streams, stream, link);
	transmit(stream, VIRTIO_VSOCK_OP_REQUEST, 0, "", 0);
	while (!stream->is_answered)
		guest_wait(guest);
	return stream;
}

size_t stream_read(struct stream *stream, void *data, size_t size)
{
	while (stream->input.size == 0) {
		if (stream->input_ended || stream->is_closed)
			return 0;
		guest_wait(stream->guest);
	}
	size = MIN(size, stream->input.size);
	memcpy(data, stream->input.data, size);
	buffer_consume(&stream->input, size);
	stream->taken += (uint32_t)size;
	transmit(stream, VIRTIO_VSOCK_OP_CREDIT_UPDATE, 0, "", 0);
	return size;
}

bool stream_write(struct stream *stream, const void *data, size_t size)
{
	for (size_t done = 0; done < size && !stream->is_closed;) {
		uint32_t room = stream->host_credit - (stream->sent - stream->host_forwarded);
		size_t piece = MIN(size - done, MIN(room, PIECE_SIZE));

		if (piece == 0) {
			guest_wait(stream->guest);
			continue;
		}
		transmit(stream, VIRTIO_VSOCK_OP_RW, 0, (const char *)data + done, piece);
		stream->sent += (uint32_t)piece;
		done += piece;
	}
	return !stream->is_closed;
}

static bool read_exactly(struct stream *stream, size_t size)
{
	char piece[4 * KIB];

	buffer_free(&stream->message);
	buffer_append(&stream->message, "", 0);
	for (size_t got; size > 0; size -= got) {
		got = stream_read(stream, piece, MIN(size, sizeof(piece)));
		if (got == 0)
			return false;
		buffer_append(&stream->message, piece, got);
	}
	return true;
}

bool stream_receive(struct stream *stream, struct message *message)
{
	uint32_t header[2];

	if (!read_exactly(stream, sizeof(header)))
		return false;
	memcpy(header, stream->message.data, sizeof(header));
	if (!read_exactly(stream, header[1]))
		return false;
	*message = (struct message){ header[0], header[1], stream->message.data };
	return true;
}

bool stream_send(struct stream *stream, uint32_t type, const void *data, size_t size)
{
	CLEANUP(channel_close) struct channel framed = { .fd = -1 };

	channel_put(&framed, type, data, size);
	return stream_write(stream, framed.output.data, framed.output.size);
}

void stream_end_output(struct stream *stream)
{
	transmit(stream, VIRTIO_VSOCK_OP_SHUTDOWN, VIRTIO_VSOCK_SHUTDOWN_SEND, "", 0);
}

void stream_close(struct stream *stream)
{
	transmit(stream, VIRTIO_VSOCK_OP_RST, 0, "", 0);
	stream->is_closed = true;
	pthread_cond_broadcast(&stream->guest->changed);
}
