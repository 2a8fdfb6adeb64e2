/* Noticing the host's edits, so that the guest can replay them. See protocol/edits.h. */
#pragma once

#include "vmm/fs/node.h"
#include "workspace/guard.h"

/* The watches come out of the user's own allowance, which editors need too. */
enum {
	WATCH_LIMIT = 4096
};

struct watcher {
	int fd; /* inotify, or -1 if the host has none to spare */
	struct nodes *nodes;
	struct guard *guard;
	struct table by_number;
	uint64_t written[256]; /* hashes of names that the host has written, and not yet closed */
};

/* The working directory must be the file server's root, since inotify takes only paths. */
void watcher_init(struct watcher *watcher, struct nodes *nodes, struct guard *guard);
void watcher_free(struct watcher *watcher);

/* Watches a folder that the guest has just learned of, if it is one that people edit. */
void watcher_add(struct watcher *watcher, struct node *folder);

/* Reports what has changed, but for the two names (or NULLs) that the server has just changed. */
void watcher_read(struct watcher *watcher, const char *own, const char *other_own);
