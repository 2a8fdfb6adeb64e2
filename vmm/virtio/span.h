/* A run of guest buffers that is used up from the front. Its pointers have been checked. */
#pragma once

#include <sys/uio.h>

#include "base/util.h"

struct span {
	struct iovec *parts;
	int count;
	size_t size;
};

/* These use up `size` bytes, or return false and use none if there are fewer. */
bool span_read(struct span *span, void *data, size_t size);
bool span_write(struct span *span, const void *data, size_t size);
bool span_skip(struct span *span, size_t size);

/* Drops everything after the first `size` bytes. */
void span_limit(struct span *span, size_t size);

/* The place of a header that is filled in after what follows it. */
struct span_header {
	struct iovec parts[4];
	int count;
};

/* Skips `size` bytes and remembers where they were. False if they are missing or in slivers. */
bool span_reserve(struct span *span, size_t size, struct span_header *header);
void span_fill_header(const struct span_header *header, const void *data);
