#include "workspace/git/config.h"

#include <ctype.h>
#include <strings.h>

#include "base/text.h"
#include "workspace/git/location.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define WORD LETTERS "0123456789-"

enum value_kind {
	ANY_TEXT,
	ONE_WORD, /* so no path, and no "!command" */
	LOCATION, /* a URL, a path or a remote's name */
	FALSE_ONLY,
};

/* `keys` has a space on each side of each key. */
static const struct {
	const char *section;
	bool named; /* as in [remote "origin"] */
	enum value_kind kind;
	const char *keys;
} inert[] = {
	{ "core", false, ONE_WORD,
	  " repositoryformatversion filemode bare logallrefupdates symlinks ignorecase"
	  " precomposeunicode autocrlf eol safecrlf quotepath sparsecheckout sparsecheckoutcone " },
	{ "core", false, ANY_TEXT, " worktree " },
	{ "extensions", false, ONE_WORD, " objectformat refstorage relativeworktrees " },
	{ "user", false, ANY_TEXT, " name email " },
	{ "remote", true, LOCATION, " url pushurl " },
	{ "remote", true, ANY_TEXT, " fetch gh-resolved " },
	{ "remote", true, ONE_WORD, " tagopt prune " },
	{ "branch", true, LOCATION, " remote pushremote " },
	{ "branch", true, ANY_TEXT, " merge description vscode-merge-base gh-merge-base " },
	{ "branch", true, ONE_WORD, " rebase " },
	{ "submodule", true, LOCATION, " url " },
	{ "submodule", true, ANY_TEXT, " branch " },
	{ "submodule", true, ONE_WORD, " active shallow update " },
	{ "submodule", false, ANY_TEXT, " active " },
	{ "init", false, ANY_TEXT, " defaultbranch " },
	{ "fetch", false, ONE_WORD, " prune " },
	{ "pull", false, ONE_WORD, " rebase ff " },
	{ "push", false, ONE_WORD, " default autosetupremote " },
	{ "rebase", false, ONE_WORD, " autostash autosquash " },
	{ "gc", false, ONE_WORD, " auto " },
	{ "lfs", false, ONE_WORD, " repositoryformatversion locksverify " },
	{ "lfs", true, ONE_WORD, " access locksverify " },
	{ "commit", false, FALSE_ONLY, " gpgsign " },
	{ "tag", false, FALSE_ONLY, " gpgsign " },
};

struct reader {
	char *rest;
	const char *header; /* the line that began this section */
	char section[32];   /* its name in lower case, or empty if the line is not plain */
	bool named;
	bool continued; /* the last line ended with a backslash */
};

static bool all_of(const char *text, const char *allowed)
{
	return *text && !text[strspn(text, allowed)];
}

/*
 * git-lfs reads the output of 'git config --list' line by line, up to the first equals sign, and
 * looks for the programs of custom transfers anywhere in a key. So a value with a line break, or a
 * subsection, could pass for another setting there.
 */
static bool value_misleads_lfs(const char *value)
{
	const char *second = strstr(value, "\\n");

	return second && strchr(second, '=');
}

static bool header_misleads_lfs(const struct reader *reader)
{
	const char *sign = strchr(reader->header, '=');

	return strcasestr(reader->header, "customtransfer") ||
	       (sign && (!equal(reader->section, "branch") ||
			 memchr(reader->header, '.', (size_t)(sign - reader->header))));
}

/* Quotes are closed and escapes whole, so that the line cannot reach into the next. */
static bool is_plain_value(const char *value)
{
	bool quoted = false;

	for (; *value; value++) {
		if (iscntrl((unsigned char)*value) || (!quoted && strchr("#;", *value)))
			return false;
		if (*value == '"')
			quoted = !quoted;
		else if (*value == '\\' && (!*++value || !strchr("\"\\nt", *value)))
			return false;
	}
	return !quoted;
}

static bool has_kind(const char *value, enum value_kind kind)
{
	if (kind == ONE_WORD)
		return all_of(value, WORD);
	if (kind == LOCATION)
		return git_location_is_inert(value);
	return kind == FALSE_ONLY ? equal(value, "false") : is_plain_value(value);
}

static bool is_inert(const struct reader *reader, const char *line)
{
	size_t length = strspn(line, WORD);
	const char *value = line + length + strspn(line + length, " \t");

	if (length == 0 || *value++ != '=' || value_misleads_lfs(value) ||
	    header_misleads_lfs(reader))
		return false;

	AUTO_FREE char *key = xformat(" %.*s ", (int)length, line);

	FOR_EACH(entry, inert)
		if (equal(entry->section, reader->section) && entry->named == reader->named &&
		    strcasestr(entry->keys, key))
			return has_kind(value + strspn(value, " \t"), entry->kind);
	return false;
}

/* False unless the line is just [name] or [name "subsection"]. */
static bool read_header(struct reader *reader, const char *line)
{
	size_t length = strspn(line + 1, LETTERS);
	const char *rest = line + 1 + length, *subsection = after_prefix(rest, " \"");

	reader->header = line;
	reader->section[0] = '\0';
	reader->named = subsection;
	if (subsection) {
		for (rest = subsection;
		     *rest && !iscntrl((unsigned char)*rest) && !strchr("\"\\", *rest);)
			rest++;
		rest = after_prefix(rest, "\"") ?: "";
	}
	if (!equal(rest, "]") || length == 0 || length >= sizeof(reader->section) ||
	    reader->continued)
		return false;
	for (size_t i = 0; i <= length; i++)
		reader->section[i] = (char)(i < length ? tolower((unsigned char)line[i + 1]) : 0);
	return true;
}

/* Only what git itself passes over is trimmed, so that no other byte can hide in a line. */
static char *next_line(struct reader *reader)
{
	char *line = strsep(&reader->rest, "\n");

	if (ends_with(line, "\r"))
		line[strlen(line) - 1] = '\0';
	return reader->continued ? line : line + strspn(line, " \t");
}

/* Each line that is not inert, with its section's header and whether that is known to be one. */
static char *active_lines(const char *text)
{
	AUTO_FREE char *copy = xstrdup(text);
	struct reader reader = { .rest = copy, .header = "" };
	struct buffer lines = {};

	buffer_append(&lines, "", 0);
	while (reader.rest) {
		const char *line = next_line(&reader);
		const char *start = line + strspn(line, " \t\r\v\f");
		bool harmless = *start == '['
					? read_header(&reader, line) && start == line
					: !reader.continued && (!*line || is_inert(&reader, line));

		if (!harmless) {
			bool comment = !reader.continued && (*line == '#' || *line == ';');
			AUTO_FREE char *entry = comment ? xformat("%s\n", line)
							: xformat("%s\n%s\n%s\n", reader.section,
								  reader.header, line);

			buffer_append(&lines, entry, strlen(entry));
		}
		/*
		 * A line that is not understood may hold a header, so its section is not known
		 * either.
		 */
		if (!harmless && *start != '[' && *start != '#' && *start != ';' &&
		    !isalpha((unsigned char)*start))
			reader.section[0] = '\0';
		reader.continued = ends_with(line, "\\");
	}
	return lines.data;
}

bool git_config_change_is_inert(const char *before, const char *after)
{
	AUTO_FREE char *old = active_lines(before), *new = active_lines(after);

	return equal(old, new);
}

/* Removes quotes, escapes and a comment, in place. */
static char *decode_value(char *value)
{
	char *out = value;
	bool quoted = false;

	for (const char *c = value; *c && (quoted || !strchr("#;", *c)); c++) {
		if (*c == '"')
			quoted = !quoted;
		else if (*c != '\\' || c[1])
			*out++ = *(*c == '\\' ? ++c : c);
	}
	*out = '\0';
	return text_trim(value);
}

void git_config_values(const char *text, const char *section, const char *key,
		       struct strings *values)
{
	AUTO_FREE char *copy = xstrdup(after_prefix(text, "\xef\xbb\xbf") ?: text);
	struct reader reader = { .rest = copy, .header = "[" };

	while (reader.rest) {
		char *value = next_line(&reader);

		if (*value == '[') {
			read_header(&reader, value);
			value += strcspn(value, "]");
			value += *value == ']';
		}
		if (strchr("#;", *value) || (!key && is_inert(&reader, value)))
			continue;

		const char *name = text_trim(strsep(&value, "="));

		if (value &&
		    (!key || (strcasecmp(name, key) == 0 &&
			      strncasecmp(reader.header + 1, section, strlen(section)) == 0)))
			strings_add(values, decode_value(value));
	}
}

static void append_quoted(struct buffer *file, const char *text, size_t length)
{
	buffer_append_text(file, "\"");
	for (const char *c = text; c < text + length; c++) {
		buffer_append(file, "\\", strchr("\"\\\n", *c) != NULL);
		buffer_append(file, *c == '\n' ? "n" : c, 1);
	}
	buffer_append_text(file, "\"");
}

void git_config_append(struct buffer *file, const char *key, const char *value)
{
	const char *first = strchr(key, '.'), *last = strrchr(key, '.');

	buffer_append_text(file, "[");
	buffer_append(file, key, (size_t)(first - key));
	if (last > first) {
		buffer_append_text(file, " ");
		append_quoted(file, first + 1, (size_t)(last - first - 1));
	}
	buffer_append_text(file, "]\n\t");
	buffer_append_text(file, last + 1);
	buffer_append_text(file, " = ");
	append_quoted(file, value, strlen(value));
	buffer_append_text(file, "\n");
}

char *git_config_include_key(const char *folder, const char *rest)
{
	AUTO_FREE char *pattern = xstrdup(folder);

	for (char *mark; (mark = strpbrk(pattern, "*[\\'=\n"));)
		*mark = '?';
	return xformat("includeIf.gitdir:%s%s.path", pattern, rest);
}

const char *git_setting_value(const char *setting, const char *key)
{
	return after_prefix(after_prefix(setting, key) ?: "", "\n");
}

const char *git_settings_find(const struct strings *settings, const char *key)
{
	const char *value = NULL;

	for (size_t i = settings->count; !value && i-- > 0;)
		value = git_setting_value(settings->items[i], key);
	return value;
}

bool git_value_is_true(const char *value)
{
	static const char *const denials[] = { "", "0", "false", "no", "off" };

	FOR_EACH(denial, denials)
		if (strcasecmp(value ?: "", *denial) == 0)
			return false;
	return true;
}
