/* Allocation that cannot fail: these die when memory runs out. Callers bound what they ask for. */
#pragma once

#include "base/util.h"

/* Zeroed memory. */
void *xalloc(size_t size) __attribute__((returns_nonnull, malloc));
void *xresize(void *array, size_t count, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));
char *xstrndup(const char *text, size_t length) __attribute__((returns_nonnull));
char *xformat(const char *format, ...) PRINTF(1) __attribute__((returns_nonnull));

/* A list that owns its strings. Once it has any, `items` ends with NULL, as argv does. */
struct strings {
	char **items;
	size_t count;
};

void strings_add(struct strings *list, const char *text);
void strings_add_all(struct strings *list, const struct strings *more);
void strings_add_format(struct strings *list, const char *format, ...) PRINTF(2);
bool strings_have(const struct strings *list, const char *text);
/* Adds `text` unless the list has it, and says whether it did. */
bool strings_add_once(struct strings *list, const char *text);
/* Adds the pieces of `text` between any of `separators`, trimmed, but for the empty ones. */
void strings_add_split(struct strings *list, const char *text, const char *separators);
/* All of them, with `separator` between. To be freed. */
char *strings_join(const struct strings *list, const char *separator);
void strings_free(struct strings *list);

#define AUTO_STRINGS CLEANUP(strings_free)

/* Bytes that grow at the end and are consumed from the start. A NUL follows them, uncounted. */
struct buffer {
	char *data;
	size_t size;
	size_t capacity;
};

void buffer_append(struct buffer *buffer, const void *data, size_t size);
void buffer_append_text(struct buffer *buffer, const char *text);
void buffer_consume(struct buffer *buffer, size_t size);
void buffer_free(struct buffer *buffer);

#define AUTO_BUFFER CLEANUP(buffer_free)

/* For a buffer of strings that each end with a NUL. */
#define FOR_EACH_RECORD(record, buffer)                              \
	for (const char *(record) = (buffer)->data;                  \
	     (record) && (record) < (buffer)->data + (buffer)->size; \
	     (record) += strlen(record) + 1)

/* For a process that frees large buffers and soon takes new ones, whose pages would each fault. */
void alloc_keep_freed(void);
