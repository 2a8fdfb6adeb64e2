#include "base/channel.h"

#include <poll.h>
#include <sys/socket.h>

#include "base/io.h"

struct header {
	uint32_t type;
	uint32_t size;
};

static void frame(struct buffer *out, uint32_t type, const void *data, size_t size)
{
	struct header header = { type, (uint32_t)size };

	buffer_append(out, &header, sizeof(header));
	buffer_append(out, data, size);
}

void channel_put(struct channel *channel, uint32_t type, const void *data, size_t size)
{
	frame(&channel->output, type, data, size);
}

void channel_put_text(struct channel *channel, uint32_t type, const char *text)
{
	channel_put(channel, type, text, strlen(text));
}

void channel_flush(struct channel *channel)
{
	struct buffer *output = &channel->output;

	if (output->size == 0)
		return;

	ssize_t sent = send(channel->fd, output->data, output->size, MSG_DONTWAIT | MSG_NOSIGNAL);

	if (sent >= 0)
		buffer_consume(output, (size_t)sent);
	else if (errno != EAGAIN && errno != EINTR)
		buffer_consume(output, output->size);
}

bool channel_fill(struct channel *channel)
{
	char chunk[64 * KIB];

	buffer_consume(&channel->input, channel->consumed);
	channel->consumed = 0;
	if (channel->closed || channel->input.size > sizeof(struct header) + channel->limit)
		return false;

	ssize_t got = recv(channel->fd, chunk, sizeof(chunk), MSG_DONTWAIT);

	/* A pipe comes here only by way of channel_await, which has waited for it. */
	if (got < 0 && errno == ENOTSOCK)
		got = read(channel->fd, chunk, sizeof(chunk));
	if (got > 0)
		buffer_append(&channel->input, chunk, (size_t)got);
	else if (got == 0 || (errno != EAGAIN && errno != EINTR))
		channel->closed = true;
	return got > 0;
}

bool channel_next(struct channel *channel, struct message *message)
{
	size_t left = channel->input.size - channel->consumed;
	struct header header;

	if (left < sizeof(header))
		return false;

	const char *start = channel->input.data + channel->consumed;

	memcpy(&header, start, sizeof(header));
	if (header.size > channel->limit) {
		channel->closed = true;
		return false;
	}
	if (left - sizeof(header) < header.size)
		return false;
	*message = (struct message){ header.type, header.size, start + sizeof(header) };
	channel->consumed += sizeof(header) + header.size;
	return true;
}

bool channel_await(struct channel *channel, struct message *message)
{
	while (!channel_next(channel, message)) {
		if (channel->closed)
			return false;
		poll(&(struct pollfd){ .fd = channel->fd, .events = POLLIN }, 1, -1);
		channel_fill(channel);
	}
	return true;
}

short channel_events(const struct channel *channel)
{
	return channel->output.size > 0 ? POLLIN | POLLOUT : POLLIN;
}

void channel_close(struct channel *channel)
{
	close_fd(&channel->fd);
	buffer_free(&channel->input);
	buffer_free(&channel->output);
	channel->consumed = 0;
	channel->closed = true;
}

bool message_send(int fd, uint32_t type, const void *data, size_t size)
{
	AUTO_BUFFER struct buffer out = {};

	frame(&out, type, data, size);
	return write_all(fd, out.data, out.size);
}

bool message_get(const struct message *message, void *out, size_t size)
{
	if (message->size != size)
		return false;
	memcpy(out, message->data, size);
	return true;
}

char *message_text(const struct message *message)
{
	return xstrndup(message->data, message->size);
}
