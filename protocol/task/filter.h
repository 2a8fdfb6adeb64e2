/*
 * What the guest may say to the user's terminal: text, and the sequences that draw. Not those that
 * reach the clipboard, files, a printer or another program.
 *
 * Every sequence is gathered whole and then either written in its plain 7-bit form or dropped. So
 * the terminal is never left inside one, and cannot read the bytes differently than this did.
 */
#pragma once

#include "base/alloc.h"

enum filter_state {
	FILTER_TEXT,
	FILTER_ESCAPE,
	FILTER_CONTROL, /* after ESC [ */
	FILTER_COMMAND, /* after ESC ] */
	FILTER_STRING,	/* any other kind, all of which are dropped */
};

/* All zeros is ready. */
struct filter {
	/*
	 * For output that no program stands behind any more: nothing passes that sets a mode, or
	 * asks for an answer, which would be typed at the shell.
	 */
	bool only_draws;
	enum filter_state state;
	bool closing; /* the last character was an ESC within a command or string */
	char sequence[4 * KIB];
	size_t size;	   /* beyond the room, the sequence is dropped */
	char character[5]; /* the start of one in UTF-8 */
};

void filter_feed(struct filter *filter, const char *data, size_t size, struct buffer *out);
