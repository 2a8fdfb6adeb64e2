#include "policy/request.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

#include "base/alloc.h"
#include "policy/glob.h"

/* The byte that an escape at `text` stands for, or -1 if there is none. */
static int escaped_byte(const char *text)
{
	if (*text != '%' || !isxdigit((unsigned char)text[1]) || !isxdigit((unsigned char)text[2]))
		return -1;
	return (int)strtol((char[]){ text[1], text[2], '\0' }, NULL, 16);
}

char *request_decode(const char *text, size_t size)
{
	char *copy = xstrndup(text, size), *out = copy;

	for (const char *c = copy; *c; out++) {
		int byte = escaped_byte(c);

		*out = (char)(byte > 0 ? byte : *c);
		c += byte > 0 ? 3 : 1;
	}
	*out = '\0';
	return copy;
}

static bool is_dots(const char *segment)
{
	return equal(segment, ".") || equal(segment, "..");
}

/*
 * Some server decodes twice, or takes a backslash for a slash, or drops what follows a semicolon.
 */
static bool hides_dots(const char *decoded)
{
	AUTO_FREE char *again = request_decode(decoded, strlen(decoded));

	for (char *rest = again; rest;)
		if (is_dots(strsep(&rest, "/\\;")))
			return true;
	return false;
}

static const char *resolve_dots(char *path, struct buffer *out)
{
	for (char *rest = path + 1; rest;) {
		const char *segment = strsep(&rest, "/");
		AUTO_FREE char *decoded = request_decode(segment, strlen(segment));
		bool dots = is_dots(decoded);

		if (!dots && hides_dots(decoded))
			return "its path hides a dot segment, which servers read in different ways";
		if (equal(decoded, ".."))
			while (out->size > 0 && out->data[--out->size] != '/')
				;
		buffer_append(out, "/", !dots || !rest);
		buffer_append(out, segment, dots ? 0 : strlen(segment));
	}
	return NULL;
}

static void tidy_slashes(char *path)
{
	char *out = path;

	for (const char *c = path; *c; c++) {
		if (*c != '/' && *c != '\\')
			*out++ = *c;
		else if (c[1] && c[1] != '/' && c[1] != '\\')
			*out++ = '/';
	}
	*out = '\0';
}

const char *request_path_parse(const char *target, struct request_path *path)
{
	size_t length = strcspn(target, "?");
	AUTO_FREE char *written = xstrndup(target, length);
	AUTO_BUFFER struct buffer resolved = {};

	*path = (struct request_path){};
	if (length > REQUEST_PATH_LIMIT)
		return "its path is longer than 8 KiB";
	if (*target != '/' || strchr(written, '#') || strstr(written, "%00"))
		return "its target is not a path, or has a # or a NUL";
	for (const char *c = target; *c; c++)
		if ((unsigned char)*c <= ' ')
			return "its target has a space or a control character";

	const char *problem = resolve_dots(written, &resolved);

	if (problem)
		return problem;
	path->sent = xformat("%s%s", resolved.data, target + length);
	path->decoded = request_decode(resolved.data, resolved.size);
	tidy_slashes(path->decoded);
	return NULL;
}

void request_path_free(struct request_path *path)
{
	free(path->sent);
	free(path->decoded);
	*path = (struct request_path){};
}

char *request_spell_path(const char *decoded)
{
	struct buffer out = {};

	for (const char *c = decoded; *c; c++) {
		char escape[4];

		snprintf(escape, sizeof(escape), "%%%02x", (unsigned char)*c);
		if (isalnum((unsigned char)*c) || strchr("/-._~@+:", *c))
			buffer_append(&out, c, 1);
		else
			buffer_append(&out, escape, strlen(escape));
	}
	buffer_append(&out, "", 0);
	return out.data;
}

/* A HEAD does nothing that a GET does not. */
static bool covers_method(const struct rule *rule, const char *method)
{
	AUTO_FREE char *list = xstrdup(rule->methods);

	for (char *rest = list; rest;) {
		const char *one = strsep(&rest, "|");

		if (equal(one, "*") || strcasecmp(one, method) == 0 ||
		    (equal(one, "GET") && equal(method, "HEAD")))
			return true;
	}
	return false;
}

/* In a rule only a plain * is special. */
static char *make_glob(const char *written)
{
	struct buffer out = {};

	for (const char *c = written; *c;) {
		int byte = escaped_byte(c);
		char plain = (char)(byte > 0 ? byte : *c);

		buffer_append(&out, "\\", strchr(byte > 0 ? "*?[\\" : "?[\\", plain) != NULL);
		buffer_append(&out, &plain, 1);
		c += byte > 0 ? 3 : 1;
	}
	buffer_append(&out, "/.", 2);
	return out.data;
}

static void drop_parameters(char *path)
{
	for (char *start; (start = strchr(path, ';'));) {
		const char *end = strchrnul(start, '/');

		memmove(start, end, strlen(end) + 1);
	}
	tidy_slashes(path);
}

/* GitHub has no two owners, or repositories of one owner, that differ only in case. */
unsigned request_caseless_names(const struct rule *rule)
{
	static const struct {
		const char *host, *start;
		unsigned count;
	} servers[] = {
		{ "github.com", "/", 2 },
		{ "api.github.com", "/repos/", 3 },
		{ "codeload.github.com", "/", 2 },
		{ "lfs.github.com", "/", 2 },
		{ "raw.githubusercontent.com", "/", 2 },
	};

	FOR_EACH(server, servers)
		if (rule->kind == RULE_NAME && equal(rule->name, server->host) &&
		    after_prefix(rule->path, server->start))
			return server->count;
	return 0;
}

/* Gives those of the first names in `path` that the pattern has in another case its spelling. */
static void adopt_case(char *path, const char *pattern, unsigned count)
{
	for (; count > 0 && *path && *pattern && !after_prefix(pattern, "/**"); count--) {
		size_t length = 1 + strcspn(pattern + 1, "/"), own = 1 + strcspn(path + 1, "/");

		if (own == length && strncasecmp(path, pattern, length) == 0)
			memcpy(path, pattern, length);
		path += own;
		pattern += length;
	}
}

/* The dot, which no path has, gives a final ** something to end on. */
bool request_matches(const struct rule *rule, const char *method, const char *path)
{
	AUTO_FREE char *pattern = make_glob(rule->path), *ended = xformat("%s/.", path);
	bool denies = rule->action == RULE_DENY;

	if (!covers_method(rule, method))
		return false;
	adopt_case(ended, pattern, request_caseless_names(rule));
	if (glob_match_path(pattern + 1, ended + 1, denies) == GLOB_MATCHES)
		return true;
	/* A deny also covers what a lenient server takes for the same path. */
	drop_parameters(ended);
	return denies && glob_match_path(pattern + 1, ended + 1, true) == GLOB_MATCHES;
}
