#include "net/stack/dns_streams.h"

#include <arpa/nameser.h>
#include <sys/socket.h>

static void remove_stream(struct dns_streams *streams, size_t index)
{
	struct dns_stream *stream = &streams->items[index];

	close(stream->fd);
	buffer_free(&stream->input);
	memmove(stream, stream + 1, (--streams->count - index) * sizeof(*stream));
}

void dns_streams_add(struct dns_streams *streams, int fd)
{
	if (streams->count == DNS_STREAM_LIMIT)
		remove_stream(streams, 0);
	streams->items[streams->count++] = (struct dns_stream){ fd };
}

size_t dns_streams_watch(const struct dns_streams *streams, struct pollfd polls[])
{
	for (size_t i = 0; i < streams->count; i++)
		polls[i] = (struct pollfd){ streams->items[i].fd, POLLIN };
	return streams->count;
}

static bool answer(int fd, struct dns *dns, const uint8_t *query, size_t query_size)
{
	uint8_t reply[NS_INT16SZ + DNS_REPLY_LIMIT];
	size_t size = dns_answer(dns, query, query_size, reply + NS_INT16SZ);

	reply[0] = (uint8_t)(size >> 8);
	reply[1] = (uint8_t)size;
	return size > 0 && send(fd, reply, NS_INT16SZ + size, MSG_DONTWAIT | MSG_NOSIGNAL) ==
				   (ssize_t)(NS_INT16SZ + size);
}

/* False when the stream is done with. */
static bool serve(struct dns_stream *stream, struct dns *dns)
{
	struct buffer *input = &stream->input;
	char data[DNS_QUERY_LIMIT];
	ssize_t got = recv(stream->fd, data, sizeof(data), MSG_DONTWAIT);

	if (got <= 0)
		return got < 0 && errno == EAGAIN;
	buffer_append(input, data, (size_t)got);
	while (input->size >= NS_INT16SZ) {
		const uint8_t *bytes = (const uint8_t *)input->data;
		size_t size = (size_t)(bytes[0] << 8 | bytes[1]);

		if (input->size < NS_INT16SZ + size)
			return size <= DNS_QUERY_LIMIT;
		if (!answer(stream->fd, dns, bytes + NS_INT16SZ, size))
			return false;
		buffer_consume(input, NS_INT16SZ + size);
	}
	return true;
}

void dns_streams_serve(struct dns_streams *streams, const struct pollfd polls[], struct dns *dns)
{
	for (size_t i = streams->count; i-- > 0;)
		if (polls[i].revents && !serve(&streams->items[i], dns))
			remove_stream(streams, i);
}

void dns_streams_free(struct dns_streams *streams)
{
	while (streams->count > 0)
		remove_stream(streams, streams->count - 1);
}
