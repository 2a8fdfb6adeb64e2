#include <ctype.h>
#include <limits.h>

#include "workspace/syntax/references.h"

enum {
	FENCE_LIMIT = 16,      /* backticks; a longer run is taken for text */
	WORD_IMPORT_LIMIT = 4, /* as in (@a),(@b) */
};

struct markdown {
	const struct source *source;
	bool is_markdown;
	unsigned line;
	size_t unclosed; /* no fence of this length or more is closed in the rest of the text */
};

/* Read through a symlink, or as a command, a file's imports may start at the project. */
static void report_import(const struct markdown *markdown, const char *path)
{
	const struct source *source = markdown->source;

	if (!markdown->is_markdown && !ends_with(path, ".md"))
		return;
	source_report(source, REFERENCE_IMPORT, source->folder, path, markdown->line);
	if (!equal(source->folder, source->project))
		source_report(source, REFERENCE_IMPORT, source->project, path, markdown->line);
}

/* The punctuation after a path may be part of it, so both readings count. */
static void read_import(const struct markdown *markdown, const char *text)
{
	char path[PATH_MAX];
	size_t length = 0;

	for (; *text && !isspace((unsigned char)*text); text++) {
		if (length == sizeof(path) - 1)
			return;
		if (text[0] == '\\' && text[1] == ' ')
			text++;
		path[length++] = *text;
	}
	path[length] = '\0';
	report_import(markdown, path);

	size_t bare = strcspn(path, "#]");

	while (bare > 0 && strchr(".,;:!?)*_\"'", path[bare - 1]))
		bare--;
	path[bare] = '\0';
	if (bare < length)
		report_import(markdown, path);
}

/* Where the code that opens at `text` is closed, or NULL. */
static const char *find_code_end(struct markdown *markdown, const char *text, size_t ticks)
{
	bool is_fence = ticks >= 3;

	if (ticks >= markdown->unclosed)
		return NULL;
	for (const char *c = text + ticks; *(c += strcspn(c, is_fence ? "`" : "`\n")) == '`';) {
		size_t run = strspn(c, "`");

		if (run >= ticks)
			return c;
		c += run;
	}
	if (is_fence)
		markdown->unclosed = ticks;
	return NULL;
}

static void count_lines(struct markdown *markdown, const char *from, const char *to)
{
	for (; from < to; from++)
		markdown->line += *from == '\n';
}

/*
 * Returns what follows the code. Code that is never closed is taken for text, so that an odd
 * backtick hides no import. Agents run !`this`, and a fenced block that opens with a !.
 */
static const char *read_code(struct markdown *markdown, const char *text, bool after_bang)
{
	size_t ticks = strspn(text, "`");
	const char *end = find_code_end(markdown, text, ticks), *start = text + ticks;

	if (!end)
		return start;
	if (markdown->is_markdown && (after_bang || (ticks >= 3 && *start == '!'))) {
		AUTO_FREE char *command = xstrndup(start, (size_t)(end - start));

		references_in_command(markdown->source,
				      &(struct command_text){ command, .line = markdown->line });
	}
	count_lines(markdown, text, end);
	return end + ticks;
}

static void read_body(const struct source *source, const char *text, bool is_markdown)
{
	struct markdown markdown = { source, is_markdown, 1, FENCE_LIMIT };
	unsigned in_word = 0;

	for (const char *c = text; *c;) {
		char before = *(c > text ? c - 1 : " ");
		const char *kiro_import = *c == '#' ? after_prefix(c, "#[[file:") : NULL;

		if (*c == '`') {
			c = read_code(&markdown, c,
				      before == '!' &&
					      (c == text + 1 || !isalnum((unsigned char)c[-2])));
			continue;
		}
		if ((kiro_import || (*c == '@' && !isalnum((unsigned char)before))) &&
		    in_word++ < WORD_IMPORT_LIMIT)
			read_import(&markdown, kiro_import ?: c + 1);
		if (isspace((unsigned char)*c) && before != '\\')
			in_word = 0;
		markdown.line += *c++ == '\n';
	}
}

void references_in_markdown(const struct source *source, const char *text)
{
	const char *start = text + strspn(text, " \t\r\n");

	if (after_prefix(start, "---")) {
		const char *end = strstr(start, "\n---") ?: strchr(start, '\0');
		AUTO_FREE char *front_matter = xstrndup(text, (size_t)(end - text));

		references_in_yaml(source, front_matter);
	}
	read_body(source, text, true);
}

void references_in_imported(const struct source *source, const char *text)
{
	read_body(source, text, false);
}
