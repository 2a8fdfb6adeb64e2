#include "base/alloc.h"

#include <malloc.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/log.h"
#include "base/text.h"

static void *check(void *pointer)
{
	if (!pointer)
		die("out of memory");
	return pointer;
}

void *xalloc(size_t size)
{
	return check(calloc(1, MAX(size, 1)));
}

void *xresize(void *array, size_t count, size_t size)
{
	return check(reallocarray(array, MAX(count, 1), size));
}

char *xstrdup(const char *text)
{
	return check(strdup(text));
}

char *xstrndup(const char *text, size_t length)
{
	return check(strndup(text, length));
}

__attribute__((format(printf, 1, 0))) static char *format_list(const char *format,
							       va_list arguments)
{
	char *text;

	return check(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *xformat(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *text = format_list(format, arguments);
	va_end(arguments);
	return text;
}

static void strings_take(struct strings *list, char *text)
{
	list->items = xresize(list->items, list->count + 2, sizeof(*list->items));
	list->items[list->count++] = text;
	list->items[list->count] = NULL;
}

void strings_add(struct strings *list, const char *text)
{
	strings_take(list, xstrdup(text));
}

void strings_add_all(struct strings *list, const struct strings *more)
{
	for (size_t i = 0; i < more->count; i++)
		strings_add(list, more->items[i]);
}

void strings_add_format(struct strings *list, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	strings_take(list, format_list(format, arguments));
	va_end(arguments);
}

bool strings_have(const struct strings *list, const char *text)
{
	for (size_t i = 0; i < list->count; i++)
		if (equal(list->items[i], text))
			return true;
	return false;
}

bool strings_add_once(struct strings *list, const char *text)
{
	if (strings_have(list, text))
		return false;
	strings_add(list, text);
	return true;
}

void strings_add_split(struct strings *list, const char *text, const char *separators)
{
	AUTO_FREE char *copy = xstrdup(text);

	for (char *rest = copy; rest;) {
		const char *piece = text_trim(strsep(&rest, separators));

		if (*piece)
			strings_add(list, piece);
	}
}

char *strings_join(const struct strings *list, const char *separator)
{
	struct buffer text = {};

	buffer_append_text(&text, "");
	for (size_t i = 0; i < list->count; i++) {
		buffer_append_text(&text, i > 0 ? separator : "");
		buffer_append_text(&text, list->items[i]);
	}
	return text.data;
}

void strings_free(struct strings *list)
{
	for (size_t i = 0; i < list->count; i++)
		free(list->items[i]);
	free(list->items);
	*list = (struct strings){};
}

void buffer_append(struct buffer *buffer, const void *data, size_t size)
{
	if (!buffer->data || buffer->size + size >= buffer->capacity) {
		buffer->capacity = MAX(buffer->capacity * 2, buffer->size + size + 1);
		buffer->data = xresize(buffer->data, buffer->capacity, 1);
	}
	if (size > 0)
		memcpy(buffer->data + buffer->size, data, size);
	buffer->size += size;
	buffer->data[buffer->size] = '\0';
}

void buffer_append_text(struct buffer *buffer, const char *text)
{
	buffer_append(buffer, text, strlen(text));
}

void buffer_consume(struct buffer *buffer, size_t size)
{
	if (size == 0)
		return;
	buffer->size -= size;
	memmove(buffer->data, buffer->data + size, buffer->size + 1);
}

void buffer_free(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){};
}

void alloc_keep_freed(void)
{
	mallopt(M_MMAP_THRESHOLD, MIB);
	mallopt(M_TRIM_THRESHOLD, MIB);
}
