/* SSH's encoding, in which a string has its length before it. */
#pragma once

#include "base/alloc.h"

/* What is left to read. After reading past the end it is broken, and gives only empty things. */
struct bytes {
	const uint8_t *data;
	size_t size;
	bool broken;
};

static inline struct bytes bytes_of(const struct buffer *buffer)
{
	return (struct bytes){ (const uint8_t *)buffer->data, buffer->size };
}

/* `size` bytes, the most significant first. */
uint32_t bytes_take_number(struct bytes *bytes, size_t size);
struct bytes bytes_take_string(struct bytes *bytes);

/* Whether all was read, and no more. */
bool bytes_are_spent(const struct bytes *bytes);

bool bytes_equal(struct bytes a, struct bytes b);
bool bytes_spell(struct bytes bytes, const char *text);

void bytes_put_number(struct buffer *out, uint32_t number);
void bytes_put_string(struct buffer *out, struct bytes string);
