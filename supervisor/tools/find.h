/*
 * A tool's installations on the host: the one on PATH, and those of the version managers. None is
 * at a path that a task can write, since hutch may run it to learn its version.
 */
#pragma once

#include "base/alloc.h"
#include "supervisor/tools/version.h"

struct installation {
	char *path;  /* of the program; of the folder, if no program has the tool's name */
	char *title; /* a manager's name for it, or empty */
	struct version version;
	bool has_version; /* it has been looked for */
};

struct installations {
	const struct strings *writable;
	char *name;
	struct installation *managed;
	size_t count;
	struct installation on_path; /* without a path if there is none */
	bool has_searched_path;
	char *unlendable; /* a program on PATH that is part of the host's system, or NULL */
};

/* Without `on_path`, only the managers are asked. */
struct installations installations_find(const struct strings *writable, const char *name,
					bool on_path);
void installations_free(struct installations *all);

#define AUTO_INSTALLATIONS CLEANUP(installations_free) struct installations

/* Whether there seems to be one that could be lent. This runs no program to find out. */
bool installations_exist(const struct strings *writable, const char *name);

/*
 * The one that is `wanted`, or NULL. That is a manager's name for one, a version or its start, or
 * a range, in which case the one on PATH is preferred. Otherwise it is the latest.
 */
const struct installation *installations_choose(struct installations *all, const char *wanted);

/* Whether one of that version would be `wanted`. */
bool installations_would_take(const struct installations *all, const char *wanted,
			      const struct version *version);

/* The latest that starts with the same `series` numbers as `wanted`, or NULL. */
const struct installation *installations_choose_near(struct installations *all, const char *wanted,
						     size_t series);

/* Their versions, with commas between them. To be freed. */
char *installations_describe(struct installations *all);
