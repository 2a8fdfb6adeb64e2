/* JSON, TOML and YAML, read leniently into one kind of tree. */
#pragma once

#include "base/alloc.h"

/* A text, or a table or list. Its children follow it in the document's array. */
struct value {
	char *key;  /* NULL in a list */
	char *text; /* NULL for a table or list; an escaped line feed is a carriage return here */
	unsigned line;
	unsigned size; /* in values, its own and all those beneath it */
};

enum {
	DOCUMENT_DEPTH_LIMIT = 64
};

/* The first value is the root, and no tree is deeper than the limit. */
struct document {
	struct value *values;
	size_t count, capacity;
	const char *problem; /* why a part of the text may have been misread, or NULL */
	unsigned problem_line;

	/* While it is read. */
	const char *at;
	unsigned line;
	size_t open[DOCUMENT_DEPTH_LIMIT];
	size_t depth; /* beyond the limit, values join the deepest table */
};

#define FOR_EACH_CHILD_VALUE(child, parent)                                                   \
	for (const struct value *(child) = (parent) + 1; (child) < (parent) + (parent)->size; \
	     (child) += (child)->size)

void document_read_json(struct document *document, const char *text);
void document_read_toml(struct document *document, const char *text);
void document_read_yaml(struct document *document, const char *text);
void document_free(struct document *document);

/* The rest is for the readers. They copy what they are given. */

enum notation {
	NOTATION_JSON,
	NOTATION_TOML,
	NOTATION_YAML,
};

void document_begin(struct document *document, const char *text);
void document_add(struct document *document, const char *key, const char *text, unsigned line);
void document_open(struct document *document, const char *key);
void document_close_to(struct document *document, size_t depth);

/* Keeps the first. `problem` is a literal. */
void document_note_problem(struct document *document, const char *problem, unsigned line);

/* Moves on to `end`, counting the lines. */
void document_skip_to(struct document *document, const char *end);

/* Reads the string whose quote is next. */
void document_read_string(struct document *document, enum notation notation, struct buffer *text);

/* Reads what is within the bracket or brace that is next, as the value of `key`. */
void document_read_brackets(struct document *document, enum notation notation, const char *key);
