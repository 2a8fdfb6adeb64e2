/*
 * YAML's block style, a line at a time. Front matter is often not valid YAML, and agents read it
 * all the same, so a line that makes no sense is passed over and the next is read.
 */
#include "workspace/syntax/document.h"

struct yaml {
	struct document *document;
	/* Of each open value: twice its column, and one more for an item, which may be in its
	 * key's. */
	size_t levels[DOCUMENT_DEPTH_LIMIT];
};

static bool is_gap(char c)
{
	return !c || strchr(" \t\r\n", c);
}

static void close_from(struct yaml *yaml, size_t level)
{
	struct document *document = yaml->document;

	while (document->depth > 1 && yaml->levels[document->depth - 1] >= level)
		document_close_to(document, document->depth - 1);
}

static void open_at(struct yaml *yaml, size_t level, const char *key)
{
	if (yaml->document->depth < DOCUMENT_DEPTH_LIMIT) {
		yaml->levels[yaml->document->depth] = level;
		document_open(yaml->document, key);
	}
}

/* Anchors and tags say nothing of what a value is. */
static void skip_properties(struct document *document)
{
	document->at += strspn(document->at, " \t");
	while (*document->at == '&' || after_prefix(document->at, "!!")) {
		document->at += strcspn(document->at, " \t\r\n");
		document->at += strspn(document->at, " \t");
	}
}

/* Returns the key that is next and moves past its colon, or returns NULL. */
static char *read_key(struct document *document)
{
	const char *start = document->at, *c = start;
	bool quoted = *c == '"' || *c == '\'';

	if (strchr("[{#", *c))
		return NULL;
	if (quoted)
		c += 1 + strcspn(c + 1, *c == '"' ? "\"\n" : "'\n");
	while (!quoted && *c && *c != '\n' && !(*c == ':' && is_gap(c[1])))
		c++;

	const char *colon = quoted && *c == *start ? c + 1 + strspn(c + 1, " \t") : c;

	if (*colon != ':')
		return NULL;
	document->at = colon + 1;
	while (!quoted && c > start && is_gap(c[-1]))
		c--;
	if (quoted)
		start++;
	return xstrndup(start, (size_t)(c - start));
}

static void append_line(struct document *document, struct buffer *text, bool has_comments)
{
	const char *start = document->at, *end = start;

	while (*end && *end != '\n' && !(has_comments && *end == '#' && is_gap(end[-1])))
		end++;
	document->at = strchrnul(end, '\n');
	while (end > start && is_gap(end[-1]))
		end--;
	buffer_append(text, start, (size_t)(end - start));
}

/* YAML forbids these, and a reader that takes them may give a tab any width. */
static void check_indentation(struct document *document, const char *line)
{
	if (*line == '\t' && !is_gap(*document->at))
		document_note_problem(document, "a tab for indentation", document->line);
}

/* Appends the next lines, for as long as they start at `column` or beyond. */
static void append_indented(struct document *document, size_t column, char style,
			    struct buffer *text)
{
	while (*document->at == '\n') {
		const char *line = document->at + 1, *start = line + strspn(line, " \t");

		if (!is_gap(*start) && (size_t)(start - line) < column)
			return;
		document_skip_to(document, start);
		check_indentation(document, line);
		if (style == '|' || text->size > 0)
			buffer_append(text, style == '|' || is_gap(*start) ? "\n" : " ", 1);
		append_line(document, text, !style);
	}
}

/* Its further lines start at `column` or beyond. */
static void read_value(struct document *document, const char *key, size_t column)
{
	AUTO_BUFFER struct buffer text = {};
	unsigned line = document->line;
	char first = *document->at;

	if (first == '[' || first == '{') {
		document_read_brackets(document, NOTATION_YAML, key);
		return;
	}
	buffer_append(&text, "", 0);
	if (first == '"' || first == '\'') {
		document_read_string(document, NOTATION_YAML, &text);
		/* Not valid, but meant as it reads: "$DIR"/script. */
		append_line(document, &text, true);
	} else if (first == '|' || first == '>') {
		document->at = strchrnul(document->at, '\n');
		append_indented(document, column, first, &text);
	} else {
		/* An alias is a variable whose value is not known. */
		if (first == '*')
			buffer_append(&text, "$", 1);
		append_line(document, &text, true);
		append_indented(document, column, '\0', &text);
	}
	document_add(document, key, text.data, line);
}

static bool is_at_line_end(const struct document *document)
{
	return is_gap(*document->at) || *document->at == '#';
}

static void read_line(struct yaml *yaml)
{
	struct document *document = yaml->document;
	const char *line = document->at;
	size_t item = 0; /* the level of the last dash, if there is one */

	document->at += strspn(line, " \t");
	if (is_at_line_end(document) || after_prefix(line, "---"))
		return;
	check_indentation(document, line);
	while (*document->at == '-' && is_gap(document->at[1])) {
		if (item)
			open_at(yaml, item, NULL);
		item = 2 * (size_t)(document->at - line) + 1;
		close_from(yaml, item);
		document->at += 1 + strspn(document->at + 1, " \t");
	}

	size_t column = (size_t)(document->at - line);

	skip_properties(document);

	AUTO_FREE char *key = read_key(document);

	skip_properties(document);
	if (!item)
		close_from(yaml, 2 * column);
	if (item && (key || is_at_line_end(document)))
		open_at(yaml, item, NULL);
	if (!is_at_line_end(document))
		read_value(document, key, key ? column + 1 : item ? item / 2 + 1 : MAX(column, 1));
	else if (key)
		open_at(yaml, 2 * column, key);
}

void document_read_yaml(struct document *document, const char *text)
{
	struct yaml yaml = { document };

	document_begin(document, text);
	while (*document->at) {
		read_line(&yaml);

		const char *end = strchrnul(document->at, '\n');

		document_skip_to(document, *end ? end + 1 : end);
	}
	document_close_to(document, 0);
}
