/*
 * Typed messages over a stream socket. A channel never blocks its owner and never trusts its
 * peer, so the supervisor can use one towards the guest and towards each child.
 */
#pragma once

#include "base/alloc.h"

struct channel {
	int fd;
	size_t limit; /* the longest message that the peer may send */
	struct buffer input;
	struct buffer output;
	size_t consumed; /* of the input, by the messages handed out */
	bool closed;	 /* by the peer, or because it broke the framing */
};

/* `data` may be unaligned, and lasts until the next channel_fill. */
struct message {
	uint32_t type;
	uint32_t size;
	const char *data;
};

/* Queues a message. It leaves with channel_flush. */
void channel_put(struct channel *channel, uint32_t type, const void *data, size_t size);
void channel_put_text(struct channel *channel, uint32_t type, const char *text);

/* Sends what the socket takes now. */
void channel_flush(struct channel *channel);

/* Receives what has arrived, up to a bound, and says whether anything had. */
bool channel_fill(struct channel *channel);

/* Takes the next whole message, if there is one. */
bool channel_next(struct channel *channel, struct message *message);

/* The same, but waits for one. False if none will come. */
bool channel_await(struct channel *channel, struct message *message);

/* The poll events that the channel waits for. */
short channel_events(const struct channel *channel);

void channel_close(struct channel *channel);

/* Sends one message on a bare socket and waits for room: for a sender that trusts its peer. */
bool message_send(int fd, uint32_t type, const void *data, size_t size);

/* Copies the content out if it has exactly this size. */
bool message_get(const struct message *message, void *out, size_t size);

/* The content as a string, which the caller frees. */
char *message_text(const struct message *message);
