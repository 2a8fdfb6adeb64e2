#pragma once

#include "base/alloc.h"

/* With padding, on one line. The caller frees the result. */
char *base64_encode(const void *data, size_t size);

/* Appends the bytes that `text` stands for. False unless that is their one padded spelling. */
bool base64_decode(const char *text, struct buffer *out);
