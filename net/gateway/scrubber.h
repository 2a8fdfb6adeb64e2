/* Puts the placeholders back wherever a response repeats a real value. */
#pragma once

#include "net/gateway/head.h"
#include "net/gateway/vault.h"

struct scrubber {
	const struct vault *vault;
	uint64_t secrets; /* 0: it changes nothing */
	struct strings
		encoded; /* in turn, a Basic token that was sent and the one that the guest gave */
	bool keeps_length; /* a placeholder is cut or padded to fit */
	bool prompt; /* it holds nothing back, and so misses a value that comes in two pieces */
	struct buffer held; /* it may be the start of a value */
};

void scrubber_feed(struct scrubber *scrubber, const char *data, size_t size, struct buffer *out);
/* At the end of the body. */
void scrubber_finish(struct scrubber *scrubber, struct buffer *out);

/* The caller frees the result. */
char *scrubber_clean_text(const struct scrubber *scrubber, const char *text);
void scrubber_clean_head(const struct scrubber *scrubber, struct head *head);

void scrubber_free(struct scrubber *scrubber);
