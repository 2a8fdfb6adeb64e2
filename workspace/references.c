#include "workspace/references.h"

#include <ctype.h>
#include <jansson.h>

#include "base/text.h"

/* The keys under which agents and editors keep something to run or to obey. */
static const char *const command_keys[] = {
	"command",
	"args",
	"bash",
	"powershell",
	"script",
	"notify",
	"instructions",
	"apiKeyHelper",
	"awsAuthRefresh",
	"awsCredentialExport",
	"headersHelper",
	"otelHeadersHelper",
	"discoveryCommand",
	"callCommand",
	"envFile",
};

static const char *const script_endings[] = {
	".sh", ".bash", ".zsh", ".py", ".js",  ".mjs", ".cjs",
	".ts", ".mts",	".rb",	".pl", ".php", ".ps1", ".jar",
};

static void add_import(const char *text, struct strings *paths)
{
	AUTO_BUFFER struct buffer path = {};

	for (; *text && !isspace((unsigned char)*text); text++) {
		text += after_prefix(text, "\\ ") != NULL;
		buffer_append(&path, text, 1);
	}
	if (path.size == 0)
		return;
	strings_add_once(paths, path.data);
	path.size = strcspn(path.data, "#");
	while (path.size > 0 && strchr(".,;:!?)]*_\"'", path.data[path.size - 1]))
		path.size--;
	path.data[path.size] = '\0';
	if (path.size > 0)
		strings_add_once(paths, path.data);
}

/* Code that is never closed is taken for text, so that an odd backtick hides no import. */
static const char *skip_code(const char *text)
{
	size_t ticks = strspn(text, "`");
	AUTO_FREE char *fence = xstrndup(text, ticks);
	const char *end = strstr(text + ticks, fence);

	if (!end || (ticks < 3 && memchr(text, '\n', (size_t)(end - text))))
		return text + ticks;
	return end + ticks;
}

void references_in_markdown(const char *text, struct strings *paths)
{
	for (const char *c = text; *c;) {
		if (*c == '@' && (c == text || !isalnum((unsigned char)c[-1])))
			add_import(c + 1, paths);
		c = *c == '`' ? skip_code(c) : c + 1;
	}
}

/* Returns what follows $NAME, ${...} or $(...). */
static const char *skip_expansion(const char *text)
{
	if (text[1] == '{' || text[1] == '(') {
		const char *end = strchrnul(text, text[1] == '{' ? '}' : ')');

		return *end ? end + 1 : end;
	}
	for (text++; isalnum((unsigned char)*text) || *text == '_';)
		text++;
	return text;
}

static const char *read_word(const char *c, bool split_quoted, struct buffer *word)
{
	for (char quote = 0;
	     *c && ((quote && !split_quoted) || !strchr(" \t\r\n;&|()<>=,`", *c));) {
		if (*c == '$') {
			const char *home = after_prefix(c, "$HOME") ?: after_prefix(c, "${HOME}");

			buffer_append(word, word->size > 0 ? "*" : home ? "~" : ".", 1);
			c = skip_expansion(c);
		} else if ((*c == '"' || *c == '\'') && (!quote || *c == quote)) {
			quote = (char)(quote ? 0 : *c);
			c++;
		} else {
			c += after_prefix(c, "\\ ") != NULL;
			buffer_append(word, c++, 1);
		}
	}
	return c;
}

/* Quotes may hold a path with spaces, or a whole command for sh -c, so both readings count. */
void references_in_command(const char *command, struct strings *paths)
{
	for (int split_quoted = 0; split_quoted <= 1; split_quoted++) {
		bool is_output = false;

		for (const char *c = command + (*command == '!'); *c;) {
			AUTO_BUFFER struct buffer word = {};

			c = read_word(c, split_quoted, &word);
			if (word.size > 0 && !is_output)
				strings_add_once(paths, word.data);
			is_output = *c == '>' || (is_output && word.size == 0);
			c += *c != '\0';
		}
	}
}

static void add_command(const char *command, struct strings *paths)
{
	/* An argument in a list is one word, spaces and all. */
	AUTO_FREE char *whole = xformat("\"%s\"", command);

	references_in_command(command, paths);
	if (!strpbrk(command, "\"'>"))
		references_in_command(whole, paths);
}

static bool is_command_key(const char *key)
{
	FOR_EACH(known, command_keys)
		if (equal(key, *known))
			return true;
	return false;
}

// NOLINTNEXTLINE(misc-no-recursion): jansson bounds the depth
static void search_json(json_t *value, bool is_command, struct strings *paths)
{
	if (is_command && json_is_string(value))
		add_command(json_string_value(value), paths);
	for (size_t i = 0; i < json_array_size(value); i++)
		search_json(json_array_get(value, i), is_command, paths);
	for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
		search_json(json_object_iter_value(at), is_command_key(json_object_iter_key(at)),
			    paths);
}

/* Blanks out what JSON with comments has and jansson would refuse. */
static void blank_extras(char *text)
{
	char *comma = NULL;

	for (char *c = text; *c; c++) {
		const char *end = after_prefix(c, "//")	  ? strchrnul(c, '\n')
				  : after_prefix(c, "/*") ? strstr(c + 2, "*/")
							  : NULL;

		if (end) {
			memset(c, ' ', (size_t)(end - c) + (*end == '*' ? 2 : 0));
			continue;
		}
		if (comma && (*c == '}' || *c == ']'))
			*comma = ' ';
		if (!isspace((unsigned char)*c))
			comma = *c == ',' ? c : NULL;
		if (*c == '"')
			while (c[1] && *++c != '"')
				c += *c == '\\' && c[1];
	}
}

void references_in_json(const char *text, struct strings *paths)
{
	AUTO_FREE char *plain = xstrdup(after_prefix(text, "\xef\xbb\xbf") ?: text);

	blank_extras(plain);

	json_t *root = json_loads(plain, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);

	search_json(root, false, paths);
	json_decref(root);
}

/* Adds the strings of the value that starts at `c`, and returns its end. */
static const char *read_toml_value(const char *c, struct strings *paths)
{
	for (int depth = 0; *c && (depth > 0 || !strchr("\n,}", *c)); c++) {
		depth += (*c == '[') - (*c == ']');
		if (*c != '"' && *c != '\'')
			continue;

		AUTO_BUFFER struct buffer string = {};
		char quote = *c;

		while (c[1] && *++c != quote) {
			c += quote == '"' && *c == '\\' && c[1];
			buffer_append(&string, c, 1);
		}
		add_command(string.data ?: "", paths);
	}
	return c;
}

/* Any "key =" counts, wherever it stands, so there is no need to parse the rest. */
void references_in_toml(const char *text, struct strings *paths)
{
	for (const char *c = text; *c;) {
		size_t length = strspn(c, "abcdefghijklmnopqrstuvwxyz_-");
		AUTO_FREE char *key = xstrndup(c, length);
		const char *next = c + length + strspn(c + length, " \t\"");

		c = *next == '=' && is_command_key(key) ? read_toml_value(next + 1, paths)
							: c + MAX(length, 1);
	}
}

bool reference_looks_like_script(const char *word)
{
	if (strpbrk(word, "*?[{: \t") || *word == '@' || *word == '-')
		return false;
	FOR_EACH(ending, script_endings)
		if (ends_with(word, *ending))
			return true;
	return strchr(word, '/') && !ends_with(word, "/");
}
