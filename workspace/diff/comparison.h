/*
 * Having the host's git compare contents. They are copied, a batch at a time, to a folder in
 * memory, where they have numbers for names. So git sees no name, attribute or configuration of the
 * workspace's, and the headers that it writes are of no use.
 */
#pragma once

#include <stdio.h>

#include "workspace/diff/differences.h"

enum {
	COMPARISON_TEXT_LIMIT = 4 * MIB,  /* a larger file counts as binary */
	COMPARISON_FILE_LIMIT = 64 * MIB, /* a larger one is not compared */
};

/* One section of a patch. A side may be left out, though the difference has it. */
struct pair {
	const struct difference *difference;
	bool has_old, has_new;
	bool is_too_large;
	const char *problem; /* why it could not be compared */
};

/* Set the first four, and leave the rest at zeros. */
struct comparison {
	struct changes *changes;
	struct pair *pairs;
	size_t count;
	bool encodes_binary;

	size_t current, staged; /* the pair whose lines come next, and the end of its batch */
	pid_t git;
	FILE *stream;
	char *line;
	size_t room;
	ssize_t length; /* of a line that has been read ahead, or 0 */
	size_t section; /* the pair that git is writing about */
};

/* Before the jail is entered. */
void comparison_bind(struct jail *jail);

/* Goes on to the next pair, or returns NULL after the last. Dies if git fails. */
const struct pair *comparison_next(struct comparison *comparison);

/* That pair's next line after "diff --git", with its end; or NULL. It lasts until the next call. */
const char *comparison_read(struct comparison *comparison, size_t *length);
