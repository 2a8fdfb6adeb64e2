#include "workspace/diff/output.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/io.h"
#include "base/jail/spawn.h"
#include "base/log.h"
#include "base/text.h"

void output_flush(struct output *output)
{
	struct buffer *queue = &output->channel.output;

	if (!write_all(CHILD_REPORT_FD, queue->data, queue->size))
		_exit(EXIT_HUTCH);
	buffer_consume(queue, queue->size);
}

/* A piece ends between two characters, so that each can be escaped by itself. */
static size_t measure_piece(const char *data, size_t size)
{
	size_t length = OUTPUT_PIECE_LIMIT;

	if (size <= length)
		return size;
	while (length > OUTPUT_PIECE_LIMIT - 3 && (data[length] & 0xc0) == 0x80)
		length--;
	return length;
}

void output_write(struct output *output, enum output_kind kind, const char *data, size_t size)
{
	for (size_t length; size > 0; data += length, size -= length) {
		length = measure_piece(data, size);
		channel_put(&output->channel, kind, data, length);
		if (output->channel.output.size >= OUTPUT_PIECE_LIMIT)
			output_flush(output);
	}
}

__attribute__((format(printf, 1, 0))) static char *format_list(const char *format,
							       va_list arguments)
{
	char *text;

	if (vasprintf(&text, format, arguments) < 0)
		die("out of memory");
	return text;
}

void output_print(struct output *output, enum output_kind kind, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	AUTO_FREE char *text = format_list(format, arguments);

	va_end(arguments);
	output_write(output, kind, text, strlen(text));
}

void output_comment(struct output *output, const char *format, ...)
{
	char escaped[2 * PATH_MAX];
	va_list arguments;

	va_start(arguments, format);

	AUTO_FREE char *text = format_list(format, arguments);

	va_end(arguments);
	text_escape(escaped, sizeof(escaped), text);
	output_print(output, OUTPUT_COMMENT, "# %s\n", escaped);
}

char *output_quote(const char *prefix, const char *path)
{
	AUTO_FREE char *name = xformat("%s%s", prefix, path);
	AUTO_BUFFER struct buffer quoted = {};
	uint32_t character;

	for (const char *at = name; *at;) {
		size_t length = text_decode(at, &character);
		char octal[sizeof("\\000")];

		if (*at == '"' || *at == '\\')
			buffer_append_text(&quoted, "\\");
		if (length > 0 && text_is_printable(character)) {
			buffer_append(&quoted, at, length);
			at += length;
		} else {
			snprintf(octal, sizeof(octal), "\\%03o", (unsigned char)*at++);
			buffer_append_text(&quoted, octal);
		}
	}
	return quoted.size == strlen(name) ? xstrdup(name) : xformat("\"%s\"", quoted.data);
}
