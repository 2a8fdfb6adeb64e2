/*
 * The patterns of --protect and --hide, which read like .gitignore's but ignore case. One without a
 * slash is a name at any depth. One with a slash starts at the workspace, and ** in it stands for
 * any number of folders.
 */
#pragma once

#include "base/util.h"

/* Strings one after another, each with its NUL. It has no pointers, so a child can be sent it. */
struct patterns {
	size_t size;
	char text[16 * KIB];
};

#define FOR_EACH_PATTERN(pattern, patterns)            \
	for (const char *(pattern) = (patterns)->text; \
	     (pattern) < (patterns)->text + (patterns)->size; (pattern) += strlen(pattern) + 1)

/* False if there is no room. */
bool patterns_append(struct patterns *patterns, const char *text);

/* Returns NULL, or what is wrong with the pattern. */
const char *glob_add(struct patterns *patterns, const char *text);

/* The same for one path from the workspace, in which no character is special. */
const char *glob_add_path(struct patterns *patterns, const char *path);

enum glob_match {
	GLOB_MISSES,
	GLOB_PASSES_THROUGH, /* a pattern names this as a folder on its way */
	GLOB_MATCHES,
};

/*
 * `path` starts at the workspace, and `name` is its last. Either may be NULL, to pass over its
 * kind.
 */
enum glob_match glob_match(const struct patterns *patterns, const char *path, const char *name);
enum glob_match glob_match_one(const char *pattern, const char *path, const char *name);

/* One pattern against one path. Neither starts with a slash. */
enum glob_match glob_match_path(const char *pattern, const char *path, bool any_case);
