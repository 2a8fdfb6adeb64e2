/*
 * What hutch-diff sends its parent: pieces of text, each with the part that it plays. The parent
 * trusts none of it, and decides what a terminal gets to see.
 */
#pragma once

#include "base/channel.h"

enum output_kind {
	OUTPUT_PLAIN,
	OUTPUT_COMMENT,
	OUTPUT_HEADER,
	OUTPUT_HUNK,
	OUTPUT_ADDED,
	OUTPUT_REMOVED,
	OUTPUT_NOTE, /* a whole line for standard error, without its end */
	OUTPUT_KIND_COUNT,
};

enum {
	OUTPUT_PIECE_LIMIT = 32 * KIB
};

/* All zeros to begin with. */
struct output {
	struct channel channel; /* only for its queue */
};

void output_write(struct output *output, enum output_kind kind, const char *data, size_t size);
void output_print(struct output *output, enum output_kind kind, const char *format, ...) PRINTF(3);

/* A line that git apply passes over, whatever the text holds. */
void output_comment(struct output *output, const char *format, ...) PRINTF(2);

/* Exits if the parent has stopped reading. */
void output_flush(struct output *output);

/* `prefix` and `path` as git writes a name: in quotes, if it needs them. To be freed. */
char *output_quote(const char *prefix, const char *path);
