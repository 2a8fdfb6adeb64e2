/* The name server over TCP, where each message has its size before it. */
#pragma once

#include <poll.h>

#include "net/stack/dns.h"

enum {
	DNS_STREAM_LIMIT = 64,
	DNS_QUERY_LIMIT = 2 * KIB,
};

struct dns_stream {
	int fd;
	struct buffer input;
};

/* All zeros has none. */
struct dns_streams {
	struct dns_stream items[DNS_STREAM_LIMIT]; /* the oldest first */
	size_t count;
};

/* Takes over `fd`. At the limit, the oldest is closed. */
void dns_streams_add(struct dns_streams *streams, int fd);

/* Fills in one of `polls` for each stream, and returns how many. */
size_t dns_streams_watch(const struct dns_streams *streams, struct pollfd polls[]);

/* Answers what those have brought. It closes a stream that brings no query, or takes no reply. */
void dns_streams_serve(struct dns_streams *streams, const struct pollfd polls[], struct dns *dns);

void dns_streams_free(struct dns_streams *streams);
