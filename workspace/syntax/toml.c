#include "workspace/syntax/document.h"

static void skip_blanks(struct document *document)
{
	document->at += strspn(document->at, " \t");
}

/* Reads a dotted key, and opens a table for each part but the last, which it returns. */
static char *read_key(struct document *document)
{
	for (;; document->at++) {
		AUTO_BUFFER struct buffer part = {};

		skip_blanks(document);
		if (*document->at == '"' || *document->at == '\'') {
			document_read_string(document, NOTATION_TOML, &part);
		} else {
			buffer_append(&part, document->at, strcspn(document->at, " \t\r\n.=]#"));
			document->at += part.size;
		}
		skip_blanks(document);
		if (*document->at != '.')
			return xstrdup(part.data);
		document_open(document, part.data);
	}
}

static void read_header(struct document *document)
{
	document->at += strspn(document->at, "[");
	document_close_to(document, 1);

	AUTO_FREE char *name = read_key(document);

	document_open(document, name);
}

static void read_pair(struct document *document)
{
	size_t depth = document->depth;
	AUTO_FREE char *key = read_key(document);
	AUTO_BUFFER struct buffer text = {};
	unsigned line = document->line;

	document->at += strspn(document->at, "= \t");
	if (*document->at == '[' || *document->at == '{') {
		document_read_brackets(document, NOTATION_TOML, key);
	} else if (*document->at == '"' || *document->at == '\'') {
		document_read_string(document, NOTATION_TOML, &text);
		document_add(document, key, text.data, line);
	}
	document_close_to(document, depth);
}

void document_read_toml(struct document *document, const char *text)
{
	document_begin(document, text);
	for (;;) {
		document_skip_to(document, document->at + strspn(document->at, " \t\r\n"));
		if (!*document->at)
			break;
		if (*document->at == '[')
			read_header(document);
		else
			read_pair(document);
		document->at = strchrnul(document->at, '\n');
	}
	document_close_to(document, 0);
}
