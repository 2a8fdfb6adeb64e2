/*
 * A shadow is a file, symlink or folder that exists only in memory, or the absence of one. It
 * covers a name in one of the host's folders, or lies in another shadow. See git_view.c.
 */
#pragma once

#include "base/alloc.h"
#include "vmm/fs/node.h"

struct shadow {
	struct table_link by_id, by_name;
	LIST_ENTRY(shadow) siblings; /* the newest first */
	struct shadow_list *folder;
	struct shadow_list children;
	uint64_t id; /* no node has it, and it is never used again */
	mode_t mode; /* 0: the name is absent */
	struct timespec changed;
	struct buffer content; /* or a symlink's target */
	uint32_t maker;	       /* the guest's process */
	struct stat covered;   /* what the host had there, or zeros */
	const char *name;      /* the end of `path` */
	char path[];	       /* on the host */
};

/* All zeros, but for `review_fd`, is an empty set. */
struct shadows {
	int review_fd;
	struct table by_id, by_name;
	uint64_t last_id;
	size_t size;
};

/* The review is not told of this. Call it before freeing the nodes. */
void shadows_free(struct shadows *shadows);

struct shadow *shadow_by_id(const struct shadows *shadows, uint64_t id);
struct shadow *shadow_by_name(struct shadows *shadows, const struct shadow_list *folder,
			      const char *name);

/* An empty one, in place of any that has its name. NULL if there is no room. */
struct shadow *shadow_add(struct shadows *shadows, struct shadow_list *folder, const char *path,
			  mode_t mode);

/* False if there is no room. */
bool shadow_append(struct shadows *shadows, struct shadow *shadow, const void *data, size_t size);

/* Tells the review what it holds now. */
void shadow_announce(const struct shadows *shadows, const struct shadow *shadow);

/* These also drop all that lies beneath. */
void shadow_drop(struct shadows *shadows, struct shadow *shadow);
void shadow_drop_all(struct shadows *shadows, struct shadow_list *folder);
