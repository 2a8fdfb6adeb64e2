/* Finding the files and folders that mounts show at two paths. */
#pragma once

#include "policy/glob.h"

/* `path` is in a writable share, and `other` shows the same file or folder. */
struct alias {
	const char *path;
	const char *other;
};

/* A list of aliases is a list of strings, taken in twos. */
static inline struct alias alias_at(const struct patterns *aliases, const char *at)
{
	return at < aliases->text + aliases->size ? (struct alias){ at, at + strlen(at) + 1 }
						  : (struct alias){};
}

#define FOR_EACH_ALIAS(item, aliases)                                             \
	for (struct alias item = alias_at(aliases, (aliases)->text); (item).path; \
	     (item) = alias_at(aliases, (item).other + strlen((item).other) + 1))

/* False if there is no room. An alias that the list has is not added again. */
bool aliases_add(struct patterns *aliases, const char *path, const char *other);

/* Adds the aliases of all that is in `folder`, by the text of /proc/self/mountinfo. */
bool mounts_find_aliases(const char *mountinfo, const char *folder, struct patterns *aliases);
