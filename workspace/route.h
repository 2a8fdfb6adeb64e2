/*
 * Following a path that may leave the writable shares and come back. A jailed child sees only the
 * shares, so its parent walks the parts outside them. It tells the child where the path enters a
 * share, or that it does not, and nothing else of the host.
 */
#pragma once

#include "base/channel.h"
#include "base/path.h"
#include "policy/sharing.h"

/*
 * Walks the absolute `path` while it stays in the writable shares, or in the folders above them.
 * Returns where it ends or, with `*left` set, where it leaves them with the rest still to be
 * walked. NULL if its symlinks loop. The walker sees only names within the shares.
 */
char *route_walk_inside(const struct sharing *sharing, const char *path,
			const struct path_walker *walker, bool *left);

/* Where the absolute `path` enters a writable share, with the rest still to be walked; or NULL. */
char *route_walk_outside(const struct sharing *sharing, const char *path);

/* The same, in a jailed child: it sends REPORT_WANT_PATH, and waits for the parent. */
char *route_ask_parent(const struct sharing *sharing, const char *path);

/* In the parent: queues the answer to REPORT_WANT_PATH. */
void route_answer(const struct sharing *sharing, struct channel *child, const char *path);
