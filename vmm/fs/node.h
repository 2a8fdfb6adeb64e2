/*
 * What the guest knows of the host's files.
 *
 * A node is a file under a name, and holds no descriptor unless the guest has it open. Each
 * request turns its node back into a path and resolves that beneath the root, refusing symlinks.
 * So a rule is always judged on where a file is now, whatever the host has moved meanwhile.
 *
 * Hard links that the guest made are one node with several names. Links made by anybody else are
 * separate nodes, and the file's link count gives them away.
 *
 * Functions that return int return 0 or a descriptor, or a negative errno.
 */
#pragma once

#include <limits.h>
#include <sys/queue.h>
#include <sys/stat.h>

#include "base/table.h"
#include "protocol/paths.h"

struct name {
	struct table_link link;
	LIST_ENTRY(name) aliases;
	struct node *folder;
	struct node *node;
	char text[];
};

/* Enough of a file's status to tell that it has changed. */
struct stamp {
	off_t size;
	struct timespec changed;
};

LIST_HEAD(shadow_list, shadow); /* see shadow.h */

/* The two do not conflict with each other. */
enum lock_kind {
	LOCK_KIND_RANGE, /* fcntl */
	LOCK_KIND_FILE,	 /* flock */
	LOCK_KIND_COUNT,
};

struct node {
	struct table_link link;
	uint64_t id;
	uint64_t lookups; /* that the guest has not forgotten */
	size_t children;  /* names in this folder */
	LIST_HEAD(, name) names;
	dev_t device;
	ino_t inode;
	mode_t type;
	uint32_t generation;	    /* a new one has the guest drop its inode */
	struct shadow_list shadows; /* in this folder */

	/* What only the guest sees. A node that has any of it stays while it has a name. */
	bool has_owner;
	bool has_permissions;
	uid_t uid;
	gid_t gid;
	mode_t permissions;

	/* See descriptor.h. */
	uint32_t opens;
	uint32_t writers;
	int fd;
	bool fd_writes;
	TAILQ_ENTRY(node) recent;

	/* See lock_table.h. Only a node that is open has any. */
	struct lock_set *locks[LOCK_KIND_COUNT];
	bool had_range_lock;
	struct stamp
		refreshed; /* the content for which a lock last had the guest's cache dropped */

	struct stamp told;   /* what the guest was last told */
	struct stamp cached; /* the content that its page cache may hold */
	bool guest_asks;     /* it knows that `told` is old, so it will ask again by itself */
	bool considered;     /* for a watch */
	bool just_refused;   /* the last open was answered with ESTALE */
};

struct nodes {
	int root_fd;
	size_t limit;
	uint64_t last_id;
	struct table by_id;
	struct table by_name;
};

/* A name in a folder on the host. */
struct place {
	int folder;
	const char *name;	    /* the end of `path` */
	char path[SHARED_PATH_MAX]; /* from the root, so it starts with the share's name */
	struct stat status;
};

void place_close(struct place *place);
#define AUTO_PLACE(variable) CLEANUP(place_close) struct place variable = { .folder = -1 }

/* Starts with only the root. */
void nodes_init(struct nodes *nodes, int root_fd, size_t limit);
void nodes_free(struct nodes *nodes);
bool nodes_are_full(const struct nodes *nodes);

struct node *node_by_id(struct nodes *nodes, uint64_t id);
struct node *node_by_name(struct nodes *nodes, const struct node *folder, const char *text);

/* The node for a file just seen under this name, with one more lookup. NULL at the limit. */
struct node *node_enter(struct nodes *nodes, struct node *folder, const char *text,
			const struct stat *status);

/* Gives `node` this name, or with NULL gives it to nobody. Whoever had it loses it. */
void node_set_name(struct nodes *nodes, struct node *folder, const char *text, struct node *node);

/* Records a rename, or an exchange, that the host has carried out. */
void node_move(struct nodes *nodes, struct node *from, const char *from_text, struct node *to,
	       const char *to_text, bool exchange);

/* Frees the node, and then its folders, if nothing needs them any more. */
void node_release(struct nodes *nodes, struct node *node);

bool node_is_file(const struct node *node, const struct stat *status);

/* Opens the folder and fills in all of `place` but the status. The name need not exist. */
int place_open(struct nodes *nodes, const struct node *folder, const char *text,
	       struct place *place);
int place_stat(struct place *place);

/* Finds a node under one of its names, and fills in all of `place`. ESTALE if it has left them. */
int place_find(struct nodes *nodes, const struct node *node, struct place *place);

/* The path from the root to a node under its first name. Negative if it has none. */
int node_path(const struct node *node, char path[SHARED_PATH_MAX]);
