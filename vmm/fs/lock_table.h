/*
 * The locks that the guest holds. Conflicts among its owners are decided here. Towards the host,
 * and so other VMs, the whole guest is one owner: for each file and kind of lock, one open file
 * description holds the union of them. That descriptor is never evicted.
 */
#pragma once

#include "vmm/fs/descriptor.h"

enum {
	LOCK_LIMIT = 4096 /* ranges, in all files together */
};

struct lock {
	enum lock_kind kind;
	uint64_t owner;	 /* a process or an open file, as the guest's kernel numbers them */
	uint64_t handle; /* of the open file that it was taken through */
	uint32_t pid;
	int type;      /* F_RDLCK, F_WRLCK, or in a request F_UNLCK */
	int host_type; /* what the host sees of it */
	uint64_t start;
	uint64_t end; /* the last byte, at most INT64_MAX */
};

struct lock_table {
	struct descriptors *descriptors;
	LIST_HEAD(, lock_set) sets;
	size_t set_count;
	size_t lock_count;
};

/* Releases every lock. Call it before freeing the nodes. */
void lock_table_clear(struct lock_table *table);

/* Another owner's lock that stands in the way of `wanted`, or NULL. Good until the next change. */
const struct lock *lock_find_conflict(const struct node *node, const struct lock *wanted);

/* Whether one of the guest's locks, of any owner, spans all of `wanted`. */
bool lock_is_covered(const struct node *node, const struct lock *wanted);

/* Whether the guest has a read lock on any of these bytes that the host sees as a write lock. */
bool lock_is_raised(const struct node *node, uint64_t start, uint64_t end);

/* Turns a byte-range lock into one outside the guest that stands in its way, or into F_UNLCK. */
int lock_test_host(struct lock_table *table, struct node *node, struct lock *lock);

/*
 * Takes, changes or releases a lock that has no conflict in the guest. EAGAIN if it has one on the
 * host, and ENOLCK at a limit. A byte range whose `host_type` is F_WRLCK has the file opened for
 * writing, so the caller must have asked the guard.
 */
int lock_set(struct lock_table *table, struct node *node, const struct lock *lock);

void lock_drop_owner(struct lock_table *table, struct node *node, enum lock_kind kind,
		     uint64_t owner);
/* Once the node has no opens left, this drops the locks of any handle. */
void lock_drop_handle(struct lock_table *table, struct node *node, uint64_t handle);

/*
 * For a node that gets a new file, which `fd` has open for writing: lock_copy locks that too,
 * before it has the name, and lock_move then lets go of the old one.
 */
int lock_copy(const struct node *node, int fd);
void lock_move(struct node *node, int fd);
