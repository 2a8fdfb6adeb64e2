#include "policy/glob.h"

#include <fnmatch.h>

#include "base/alloc.h"
#include "base/text.h"

#define TOO_MANY "the patterns take more than 16 KiB"

bool patterns_append(struct patterns *patterns, const char *text)
{
	size_t size = strlen(text) + 1;

	if (size > sizeof(patterns->text) - patterns->size)
		return false;
	memcpy(patterns->text + patterns->size, text, size);
	patterns->size += size;
	return true;
}

/*
 * These are more often a slip in a list than part of a name, and the pattern would match nothing.
 */
static bool has_stray_character(const char *text)
{
	for (const char *c = text; *c; c++) {
		uint32_t character;

		if (*c == '\\' && c[1])
			c++;
		else if (text_decode(c, &character) &&
			 (strchr(" \t;\"'", *c) || character == 0xa0 ||
			  text_is_invisible(character) ||
			  (character >= 0x2018 && character <= 0x201f)))
			return true;
	}
	return false;
}

/* A pattern that starts at the workspace is kept with a leading slash. */
const char *glob_add(struct patterns *patterns, const char *text)
{
	AUTO_STRINGS struct strings parts = {};
	AUTO_BUFFER struct buffer pattern = {};

	if (*text == '!' || after_prefix(text, "~/") || (strchr(text, '{') && !strchr(text, '}')))
		return "write a name or a path within the workspace; there is no !, ~ or {a,b}";
	if (has_stray_character(text))
		return "put commas between patterns, and a backslash before a space, quote, "
		       "semicolon or invisible character in a name";
	strings_add_split(&parts, text, "/");
	/* What is beneath a match is covered anyway. */
	for (size_t i = 0, end = parts.count -
				 (parts.count > 1 && equal(parts.items[parts.count - 1], "**"));
	     i < end; i++) {
		if (equal(parts.items[i], ".."))
			return "a pattern stays within the workspace; leave out the ..";
		if (equal(parts.items[i], "."))
			continue;
		if (parts.count > 1 || *text == '/')
			buffer_append(&pattern, "/", 1);
		buffer_append(&pattern, parts.items[i], strlen(parts.items[i]));
	}
	if (pattern.size == 0)
		return "write a name or a path within the workspace, or * for everything";
	return patterns_append(patterns, pattern.data) ? NULL : TOO_MANY;
}

const char *glob_add_path(struct patterns *patterns, const char *path)
{
	AUTO_BUFFER struct buffer pattern = {};

	buffer_append(&pattern, "/", 1);
	for (; *path; path++) {
		if (strchr("*?[\\", *path))
			buffer_append(&pattern, "\\", 1);
		buffer_append(&pattern, path, 1);
	}
	return patterns_append(patterns, pattern.data) ? NULL : TOO_MANY;
}

static bool part_matches(const char *pattern, const char *path, bool any_case)
{
	AUTO_FREE char *part = xstrndup(pattern, strcspn(pattern, "/"));
	AUTO_FREE char *name = xstrndup(path, strcspn(path, "/"));

	return fnmatch(part, name, any_case ? FNM_CASEFOLD : 0) == 0;
}

static const char *next_part(const char *text)
{
	const char *slash = strchrnul(text, '/');

	return *slash ? slash + 1 : slash;
}

/*
 * After a mismatch the last ** takes one more folder, which is all the backtracking there can be.
 */
enum glob_match glob_match_path(const char *pattern, const char *path, bool any_case)
{
	const char *after_stars = NULL, *retry = NULL;

	while (*path) {
		if (after_prefix(pattern, "**/")) {
			pattern = after_stars = next_part(pattern);
			retry = path;
		} else if (*pattern && part_matches(pattern, path, any_case)) {
			pattern = next_part(pattern);
			path = next_part(path);
		} else if (after_stars) {
			pattern = after_stars;
			path = retry = next_part(retry);
		} else {
			return GLOB_MISSES;
		}
	}
	if (!*pattern)
		return GLOB_MATCHES;
	return pattern == after_stars ? GLOB_MISSES : GLOB_PASSES_THROUGH;
}

enum glob_match glob_match_one(const char *pattern, const char *path, const char *name)
{
	if (*pattern == '/')
		return path ? glob_match_path(pattern + 1, path, true) : GLOB_MISSES;
	return name && fnmatch(pattern, name, FNM_CASEFOLD) == 0 ? GLOB_MATCHES : GLOB_MISSES;
}

enum glob_match glob_match(const struct patterns *patterns, const char *path, const char *name)
{
	enum glob_match best = GLOB_MISSES;

	FOR_EACH_PATTERN(pattern, patterns) {
		enum glob_match match = glob_match_one(pattern, path, name);

		best = MAX(best, match);
	}
	return best;
}
