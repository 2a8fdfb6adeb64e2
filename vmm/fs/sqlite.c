#include "vmm/fs/sqlite.h"

#include <fcntl.h>

#define MAGIC "SQLite format 3"

enum {
	SHARED_FIRST = 0x40000002,
	SHARED_LAST = SHARED_FIRST + 509,
	INDEX_IN_USE = 128,
	READ_VERSION_OFFSET = 19,
	VERSION_ROLLBACK = 1,
};

/* An encrypted database does not show its mode. */
static bool may_be_in_wal_mode(int fd)
{
	char header[READ_VERSION_OFFSET + 1];

	return pread(fd, header, sizeof(header), 0) == sizeof(header) &&
	       (memcmp(header, MAGIC, sizeof(MAGIC)) != 0 ||
		header[READ_VERSION_OFFSET] != VERSION_ROLLBACK);
}

bool sqlite_needs_one_side(struct descriptors *descriptors, struct node *node,
			   const struct lock *lock)
{
	const struct name *name = LIST_FIRST(&node->names);

	if (lock->kind != LOCK_KIND_RANGE || lock->type != F_RDLCK)
		return false;
	if (lock->start == INDEX_IN_USE && lock->end == INDEX_IN_USE)
		return name && ends_with(name->text, "-shm");
	return lock->start == SHARED_FIRST && lock->end == SHARED_LAST &&
	       may_be_in_wal_mode(descriptor_get(descriptors, node, false));
}

bool sqlite_is_journal(const char *name)
{
	return ends_with(name, "-journal") || ends_with(name, "-wal");
}
