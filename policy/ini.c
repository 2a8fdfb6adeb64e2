/*
 * inih finds a line's key. The reader below hands it one clean line at a time, so that indentation
 * is not a continuation. It keeps the value back: unless patched, inih takes only 200 bytes.
 */
#include "policy/ini.h"

#include <ctype.h>
#include <ini.h>
#include <stdio.h>
#include <strings.h>

#include "base/text.h"

enum {
	LINE_LIMIT = 64 * KIB
};

struct splitting {
	char *rest;
	unsigned number;
	struct buffer *lines;
	const char *value; /* of the line that inih has, until it has taken that */
	bool failed;
};

static void put_line(struct splitting *splitting, const char *key, const char *value)
{
	AUTO_FREE char *number = xformat("%u", splitting->number);
	const char *const parts[] = { number, key, value };

	FOR_EACH(part, parts)
		buffer_append(splitting->lines, *part, strlen(*part) + 1);
}

static void fail(struct splitting *splitting, const char *cause)
{
	put_line(splitting, "!", cause);
	splitting->failed = true;
}

/* Text pasted from a web page has no-break spaces. */
static void plain_spaces(char *line)
{
	for (char *space; (space = strstr(line, "\xc2\xa0"));) {
		*space = ' ';
		memmove(space + 1, space + 2, strlen(space + 2) + 1);
	}
}

/* A comment starts at # or ; after white space, unless that is within quotes. */
static void cut_comment(char *line)
{
	for (char *c = line; *c; c++) {
		char *closing = *c == '"' || *c == '\'' ? strchr(c + 1, *c) : NULL;
		bool starts_word = c == line || isspace((unsigned char)c[-1]);

		if (closing && (starts_word || strchr("=,", c[-1]))) {
			c = closing;
		} else if ((*c == '#' || *c == ';') && starts_word) {
			*c = '\0';
			return;
		}
	}
}

/* inih would pass over a section that is empty, and over text after the bracket. */
static void put_section(struct splitting *splitting, char *line)
{
	if (!ends_with(line, "]")) {
		fail(splitting, "write a section as [name], alone on its line");
		return;
	}
	line[strlen(line) - 1] = '\0';
	put_line(splitting, "[", text_trim(line + 1));
}

static void pass_key(struct splitting *splitting, char *line, char *out, size_t size)
{
	size_t length = strcspn(line, "=:") + 1;

	if (length + strlen("\r\n") >= size) {
		fail(splitting, "write KEY = VALUE");
		return;
	}
	snprintf(out, size, "%.*s", (int)length, line);
	splitting->value = text_trim(line + length);
}

static char *next_line(char *out, int size, void *context)
{
	struct splitting *splitting = context;

	if (!splitting->rest || splitting->failed || splitting->value)
		return NULL;

	char *line = splitting->rest, *end = line + strcspn(line, "\r\n"), cause[200];

	splitting->rest = !*end ? NULL : end + (after_prefix(end, "\r\n") ? 2 : 1);
	splitting->number++;
	*end = '\0';
	plain_spaces(line);
	cut_comment(line);
	line = text_trim(line);
	*out = '\0';
	snprintf(cause, sizeof(cause),
		 "'%.100s' is not KEY = VALUE; a list stays on one line, or repeats its key", line);
	if (*line == '[')
		put_section(splitting, line);
	else if (*line && (!strchr(line, '=') || *line == '!'))
		fail(splitting, cause);
	else if (strlen(line) > LINE_LIMIT)
		fail(splitting, "the line is longer than 64 KiB; repeat the key instead");
	else if (*line)
		pass_key(splitting, line, out, (size_t)size);
	return out;
}

static int take_key(void *context, const char *section UNUSED, const char *key,
		    const char *value UNUSED)
{
	struct splitting *splitting = context;

	put_line(splitting, key, splitting->value);
	splitting->value = NULL;
	return true;
}

void ini_split(struct buffer *content, struct buffer *lines)
{
	struct splitting splitting = {
		.rest = (char *)after_prefix(content->data, "\xef\xbb\xbf") ?: content->data,
		.lines = lines,
	};

	if (strlen(content->data) != content->size) {
		splitting.number = 1;
		fail(&splitting, "the file has NUL bytes, as UTF-16 does; save it as UTF-8");
	}
	if (ini_parse_stream(next_line, &splitting, take_key, &splitting) != 0)
		fail(&splitting, "write KEY = VALUE");
}

bool ini_next(const struct buffer *lines, size_t *offset, struct ini_line *line)
{
	const char **const parts[] = { &line->number, &line->key, &line->value };

	FOR_EACH(part, parts) {
		if (*offset >= lines->size)
			return false;
		**part = lines->data + *offset;
		*offset += strlen(**part) + 1;
	}
	return true;
}

char *ini_title_after(const char *title, const char *word)
{
	size_t length = strcspn(title, " \t");

	if (length != strlen(word) || strncasecmp(title, word, length) != 0)
		return NULL;

	AUTO_FREE char *rest = xstrdup(title + length);

	return xstrdup(text_unquote(text_trim(rest)));
}
