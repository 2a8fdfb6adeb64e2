/*
 * The store of undo points. A point is what one task changed, or one undo, and is a folder:
 *
 *   point.json   the format's version, and whose changes they are
 *   paths        the project, and each share's name and path; each ends with a NUL
 *   journal      see journal.h
 *   copies       old contents, one after another
 *   links/       hard links to old files
 *
 * Whoever records a point holds a lock on its folder. How long a point lasts depends on its own
 * size alone, so that no task can shorten the life of another's.
 */
#pragma once

#include "base/alloc.h"
#include "base/json.h"
#include "protocol/journal.h"

#define POINT_JOURNAL "journal"
#define POINT_COPIES "copies"
#define POINT_LINKS "links"

enum {
	POINT_FORMAT_VERSION = 1
};

struct point {
	char *name;   /* its run's, and for a further task a dot and its number */
	char *folder; /* on the host */
	char *run;
	char *vm;      /* the name of a long-lived VM, or empty */
	uint32_t task; /* 0 for a run's first */
	char *command; /* its start, escaped */
	char *undoes;  /* the name of the point that an undo took back; empty for a task */
	char *project; /* the folder that hutch was given, which under --worktree is no share */
	struct strings
		shares; /* the writable ones, the workspace first: a name and a path in turn */
	struct journal_header header;
};

void point_free(struct point *point);

static inline const char *point_workspace(const struct point *point)
{
	return point->shares.items[1];
}

struct points {
	struct point *items;
	size_t count;
};

void points_free(struct points *points);

#define AUTO_POINTS CLEANUP(points_free) struct points
#define FOR_EACH_POINT(item, of) FOR_EACH_OF(struct point, item, (of)->items, (of)->count)

/* To be freed. */
char *points_folder(void);

/*
 * Adds the points in `store` that hold a change, the oldest first. Returns how many it left out for
 * being of a newer format.
 */
size_t points_list(const char *store, struct points *points);

/* The same, but it does not read those that were clearly made before `time`. */
size_t points_list_since(const char *store, time_t time, struct points *points);

/* Makes `point->folder` with empty files, and returns it, locked; or -1 with errno. */
int point_create(const struct point *point);

/* The bytes that it keeps, some of which may be shared with other files. */
uint64_t point_size(const struct point *point);
time_t point_expiry(const struct point *point);

/* False if it is being recorded or used. With `dry` it only finds that out. */
bool point_remove(const struct point *point, bool dry);

/* Removes the points that have expired, and what crashes have left. */
void points_expire(void);
