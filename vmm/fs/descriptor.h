/*
 * The host's descriptors for the files that the guest has open: at most one for a node, and a
 * bounded number in all. The least recently used is closed, and opened again by name when it is
 * needed. A file with no name left keeps its descriptor.
 */
#pragma once

#include "vmm/fs/node.h"

struct descriptors {
	struct nodes *nodes;
	TAILQ_HEAD(, node) recent; /* the oldest first */
	size_t count;		   /* with those that hold locks */
	size_t limit;
};

void descriptors_init(struct descriptors *descriptors, struct nodes *nodes, size_t limit);

/* Makes sure that one more fits. ENFILE if only locks and files without names hold descriptors. */
int descriptors_make_room(struct descriptors *descriptors);

/*
 * The descriptor of a regular file or folder, good until the next call here; or a negative errno.
 * It can write while the node has writers, or if `write` is set.
 */
int descriptor_get(struct descriptors *descriptors, struct node *node, bool write);

/* Takes over `fd`, for which there must be room, as the node's descriptor. */
void descriptor_set(struct descriptors *descriptors, struct node *node, int fd, bool writes);

void descriptor_close(struct descriptors *descriptors, struct node *node);
