/* A socket that blocks for a limited time, with or without TLS. */
#pragma once

#include <openssl/ssl.h>

#include "base/alloc.h"

enum {
	LINK_PATIENCE_SECONDS = 120,
	LINK_PIECE = 64 * KIB,
};

struct link {
	int fd;
	SSL *ssl;	     /* or NULL */
	struct buffer input; /* has come, and has not been used */
};

/* How long one read or write may wait. */
void link_set_patience(const struct link *link, int seconds);

/* Adds to the input, and returns how much: 0 at the end, and -1 after a failure or too long. */
ssize_t link_fill(struct link *link);

/* Whether link_fill has something that poll would not show. */
bool link_has_pending(const struct link *link);

/* Takes a line from the input, to be freed. NULL if none of at most `limit` bytes comes. */
char *link_read_line(struct link *link, size_t limit);

bool link_write(const struct link *link, const void *data, size_t size);
bool link_print(const struct link *link, const char *text);

void link_close(struct link *link);
