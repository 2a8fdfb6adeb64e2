/*
 * Which names the guest may not write. A path is classified one name at a time, from the top, so
 * the rules hold at any depth and for files that do not exist yet.
 */
#pragma once

#include "base/util.h"

enum zone {
	ZONE_OPEN,
	ZONE_GITHUB, /* a .github folder: writable, but some of its children are not */
	ZONE_AGENT,  /* agent configuration, and everything beneath it */
};

/* The zone of `name` in a folder of zone `parent`. */
enum zone zone_step(enum zone parent, const char *name);

/* The zone of a folder on the host, given by its real path, if it were the workspace. */
enum zone zone_of_workspace(const char *path);

static inline bool zone_is_protected(enum zone zone)
{
	return zone == ZONE_AGENT;
}
