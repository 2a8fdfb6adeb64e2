/* Finding a credential, and how long it lasts, in what a command printed or a file holds. */
#pragma once

#include <time.h>

#include "base/alloc.h"

struct token {
	char *value;	      /* the caller's to free */
	uint64_t lifetime_ms; /* until it is time to renew it; 0 if that is not told */
};

/*
 * Takes plain text, or JSON with the value at `field` (a.b for a nested one) or at a usual key.
 * Returns NULL, or what is wrong, which never quotes the content.
 */
const char *token_parse(const struct buffer *content, const char *field, time_t now,
			struct token *token);
