/* The tree, and what the three notations share: strings, brackets and braces. That is all of JSON.
 */
#include "workspace/syntax/document.h"

#include <ctype.h>

enum {
	VALUE_LIMIT = 4 * MIB
};

void document_note_problem(struct document *document, const char *problem, unsigned line)
{
	if (!document->problem) {
		document->problem = problem;
		document->problem_line = line;
	}
}

void document_add(struct document *document, const char *key, const char *text, unsigned line)
{
	if (document->count == VALUE_LIMIT) {
		document_note_problem(document, "too many values", line);
		return;
	}
	if (document->count == document->capacity) {
		document->capacity = MAX(2 * document->capacity, 64);
		document->values =
			xresize(document->values, document->capacity, sizeof(struct value));
	}
	document->values[document->count++] =
		(struct value){ key ? xstrdup(key) : NULL, text ? xstrdup(text) : NULL, line, 1 };
}

void document_open(struct document *document, const char *key)
{
	if (document->depth < DOCUMENT_DEPTH_LIMIT) {
		document->open[document->depth] = document->count;
		document_add(document, key, NULL, document->line);
	}
	document->depth++;
}

void document_close_to(struct document *document, size_t depth)
{
	while (document->depth > depth) {
		if (--document->depth >= DOCUMENT_DEPTH_LIMIT)
			continue;

		size_t index = document->open[document->depth];

		if (index < document->count)
			document->values[index].size = (unsigned)(document->count - index);
	}
}

void document_begin(struct document *document, const char *text)
{
	*document = (struct document){ .at = text, .line = 1 };
	document_open(document, NULL);
}

void document_free(struct document *document)
{
	FOR_EACH_OF(struct value, value, document->values, document->count) {
		free(value->key);
		free(value->text);
	}
	free(document->values);
}

void document_skip_to(struct document *document, const char *end)
{
	for (; document->at < end; document->at++)
		document->line += *document->at == '\n';
}

static void append_character(struct buffer *text, uint32_t character)
{
	static const uint8_t leads[] = { 0x00, 0xc0, 0xe0, 0xf0 };
	unsigned more = character < 0x80 ? 0 : character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;

	if (character == '\0' || character == '\n')
		character = '\r';
	buffer_append(text, &(uint8_t){ (uint8_t)(leads[more] | character >> 6 * more) }, 1);
	while (more-- > 0)
		buffer_append(text, &(uint8_t){ 0x80 | (character >> 6 * more & 0x3f) }, 1);
}

/* Reads up to `digits` of them. */
static uint32_t read_hex(const char **text, unsigned digits)
{
	uint32_t number = 0;

	for (; digits > 0 && isxdigit((unsigned char)**text); digits--, ++*text)
		number = number << 4 |
			 (uint32_t)(isdigit((unsigned char)**text) ? **text - '0'
								   : (**text | 0x20) - 'a' + 10);
	return number;
}

/* `c` follows a backslash. Returns what follows the escape. */
static const char *read_escape(const char *c, struct buffer *text)
{
	char letter = *c++;

	if (letter == '\n' || letter == '\r')
		return c + strspn(c, " \t\r\n");
	if (!strchr("xuU", letter)) {
		buffer_append(text,
			      strchr("nr", letter) ? "\r"
			      : letter == 't'	   ? "\t"
						   : &letter,
			      1);
		return c;
	}

	uint32_t character = read_hex(&c, letter == 'x' ? 2 : letter == 'u' ? 4 : 8);
	const char *next = after_prefix(c, "\\u");
	uint32_t low = next ? read_hex(&next, 4) : 0;

	if (character >> 10 == 0xd800 >> 10 && low >> 10 == 0xdc00 >> 10) {
		character = 0x10000 + ((character & 0x3ff) << 10 | (low & 0x3ff));
		c = next;
	}
	append_character(text, character & 0x1fffff);
	return c;
}

void document_read_string(struct document *document, enum notation notation, struct buffer *text)
{
	const char *c = document->at;
	bool triple = notation == NOTATION_TOML && c[1] == c[0] && c[2] == c[0];
	AUTO_FREE char *quote = xstrndup(c, triple ? 3 : 1);
	bool has_escapes = *c == '"' || notation == NOTATION_JSON;
	/* Elsewhere a line ends a string, so that one lost quote does not hide the rest. */
	bool spans_lines = triple || notation == NOTATION_YAML;

	buffer_append(text, "", 0);
	for (c += strlen(quote); *c && (*c != '\n' || spans_lines);) {
		if (notation == NOTATION_YAML && *quote == '\'' && after_prefix(c, "''")) {
			buffer_append(text, c, 1);
			c += 2;
		} else if (*c == *quote && after_prefix(c, quote) && !(triple && c[3] == *c)) {
			document_skip_to(document, c + strlen(quote));
			return;
		} else if (*c == '\\' && c[1] && has_escapes) {
			c = read_escape(c + 1, text);
		} else {
			buffer_append(text, *c == '\n' && !triple ? " " : c, 1);
			c++;
		}
	}
	document_note_problem(document, "a string that is not closed", document->line);
	document_skip_to(document, c);
}

static bool skip_comment(struct document *document, enum notation notation)
{
	const char *c = document->at;

	if (*c == '#' || (notation == NOTATION_JSON && after_prefix(c, "//"))) {
		document->at = strchrnul(c, '\n');
	} else if (notation == NOTATION_JSON && after_prefix(c, "/*")) {
		for (c += 2; *c && !after_prefix(c, "*/");)
			c++;
		document_skip_to(document, *c ? c + 2 : c);
	} else {
		return false;
	}
	return true;
}

/* In YAML a text needs no quotes, and may hold spaces, and colons that no space follows. */
static void read_bare(struct document *document, enum notation notation, struct buffer *text)
{
	const char *start = document->at, *c = start + 1;

	if (notation != NOTATION_YAML)
		c += strcspn(c, " \t\r\n,:=[]{}\"'/#");
	while (notation == NOTATION_YAML && *c && !strchr("\r\n,[]{}", *c) &&
	       !(*c == ':' && strchr(" \t\r\n", c[1])) && !after_prefix(c, " #"))
		c++;
	document->at = c;
	while (c > start + 1 && isspace((unsigned char)c[-1]))
		c--;
	buffer_append(text, start, (size_t)(c - start));
}

/* Reads a text. It becomes the next key if a colon or = follows, and otherwise a value. */
static void read_key_or_value(struct document *document, enum notation notation, char **key)
{
	AUTO_BUFFER struct buffer text = {};
	unsigned line = document->line;
	bool quoted = strchr("\"'", *document->at);

	if (quoted)
		document_read_string(document, notation, &text);
	else
		read_bare(document, notation, &text);
	do
		document_skip_to(document, document->at + strspn(document->at, " \t\r\n"));
	while (skip_comment(document, notation));

	bool is_key = *document->at == (notation == NOTATION_TOML ? '=' : ':');
	const char *last_part =
		notation == NOTATION_TOML && !quoted ? strrchr(text.data, '.') : NULL;

	if (!is_key && (quoted || notation == NOTATION_YAML))
		document_add(document, *key, text.data, line);
	free(*key);
	*key = is_key ? xstrdup(last_part ? last_part + 1 : text.data) : NULL;
	if (is_key)
		document->at++;
}

void document_read_brackets(struct document *document, enum notation notation, const char *key)
{
	AUTO_FREE char *next_key = key ? xstrdup(key) : NULL;
	size_t outside = document->depth;

	do {
		char c = *document->at;

		if (strchr("[]{},", c)) {
			if (c == '[' || c == '{')
				document_open(document, next_key);
			else if (c != ',')
				document_close_to(document, MAX(document->depth - 1, outside));
			free(next_key);
			next_key = NULL;
			document->at++;
		} else if (isspace((unsigned char)c)) {
			document_skip_to(document, document->at + 1);
		} else if (!skip_comment(document, notation)) {
			read_key_or_value(document, notation, &next_key);
		}
	} while (*document->at && document->depth > outside);
	document_close_to(document, outside);
}

void document_read_json(struct document *document, const char *text)
{
	document_begin(document, text);
	while (*document->at)
		document_read_brackets(document, NOTATION_JSON, NULL);
	document_close_to(document, 0);
}
