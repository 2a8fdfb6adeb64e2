#include "vmm/virtio/span.h"

/* Uses up and returns the longest contiguous piece of at most `size` bytes. */
static struct iovec take_piece(struct span *span, size_t size)
{
	struct iovec *part = span->parts;
	struct iovec piece = { part->iov_base, MIN(part->iov_len, size) };

	part->iov_base = (char *)part->iov_base + piece.iov_len;
	part->iov_len -= piece.iov_len;
	span->size -= piece.iov_len;
	if (part->iov_len == 0) {
		span->parts++;
		span->count--;
	}
	return piece;
}

static bool transfer(struct span *span, char *to, const char *from, size_t size)
{
	if (size > span->size)
		return false;
	for (size_t done = 0; done < size;) {
		struct iovec piece = take_piece(span, size - done);

		if (to)
			memcpy(to + done, piece.iov_base, piece.iov_len);
		if (from)
			memcpy(piece.iov_base, from + done, piece.iov_len);
		done += piece.iov_len;
	}
	return true;
}

bool span_read(struct span *span, void *data, size_t size)
{
	return transfer(span, data, NULL, size);
}

bool span_write(struct span *span, const void *data, size_t size)
{
	return transfer(span, NULL, data, size);
}

bool span_skip(struct span *span, size_t size)
{
	return transfer(span, NULL, NULL, size);
}

void span_limit(struct span *span, size_t size)
{
	while (span->size > size) {
		struct iovec *last = &span->parts[span->count - 1];
		size_t cut = MIN(last->iov_len, span->size - size);

		last->iov_len -= cut;
		span->size -= cut;
		if (last->iov_len == 0)
			span->count--;
	}
}

bool span_reserve(struct span *span, size_t size, struct span_header *header)
{
	header->count = 0;
	if (size > span->size)
		return false;
	while (size > 0 && header->count < (int)ARRAY_SIZE(header->parts)) {
		header->parts[header->count] = take_piece(span, size);
		size -= header->parts[header->count++].iov_len;
	}
	return size == 0;
}

void span_fill_header(const struct span_header *header, const void *data)
{
	for (int i = 0; i < header->count; i++) {
		memcpy(header->parts[i].iov_base, data, header->parts[i].iov_len);
		data = (const char *)data + header->parts[i].iov_len;
	}
}
