/* A stream of any length and any bytes, as text for a model: its start and its end. */
#pragma once

#include "base/alloc.h"
#include "protocol/guest.h"

enum {
	/* Together, more than the guest's 'read' gives at a time. */
	OUTPUT_HEAD_SIZE = GUEST_MCP_PAGE_SIZE / 2 + 4 * KIB,
	OUTPUT_TAIL_SIZE = OUTPUT_HEAD_SIZE,
};

/* All zeros is empty. */
struct output {
	struct buffer kept;
	uint64_t dropped; /* bytes, from after the head */
};

void output_add(struct output *output, const char *data, size_t size);

/*
 * Appends it to `text`, starting on a new line, with a notice where bytes were dropped. What is
 * not UTF-8, and each control character but for tabs and line ends, becomes \xNN.
 */
void output_render(const struct output *output, struct buffer *text);

/* Appends one of hutch's own lines to `text`. */
void output_note(struct buffer *text, const char *format, ...) PRINTF(2);
