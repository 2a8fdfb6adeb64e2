/*
 * A file or folder as a stream of messages, for 'hutch cp'. Both ends use this. Neither follows a
 * symlink, and the receiver trusts nothing.
 */
#pragma once

#include <sys/stat.h>

#include "base/util.h"

/*
 * The first four carry a name. TREE_END follows a file's data, a link's target or a folder's
 * content.
 */
enum tree_message {
	TREE_FOLDER,
	TREE_FILE,
	TREE_PROGRAM,
	TREE_LINK,
	TREE_DATA,
	TREE_END,
};

/* On the host. No guest can touch a name that starts so, or move a folder that holds one. */
#define TREE_HOST_STAGING_PREFIX ".hutch-tmp-"

/* The top of a tree. */
struct tree {
	int root_fd;
	const char *within; /* the way to it from that folder, or "." */
	const char *path;   /* the same place, as messages and `admits` know it */
	/* The start of the name under which a file is received, before it takes its own. */
	const char *staging_prefix;
	/* Optional: a path for which this is false is left out, and the copy fails at its end. */
	bool (*admits)(void *context, const char *path, mode_t type);
	void *context;
};

/* These say what goes wrong, and then return false. */
bool tree_send(int fd, const struct tree *tree);

/* Stores what comes at that place, whatever the sender calls it. */
bool tree_receive(int fd, const struct tree *tree);

/*
 * Where a copy of `source` goes, as with cp: at `target`, or in it if that is a folder. To be
 * freed.
 */
char *tree_find_target(const char *source, const char *target);
