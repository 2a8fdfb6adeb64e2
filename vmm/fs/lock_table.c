#include "vmm/fs/lock_table.h"

#include <fcntl.h>
#include <sys/file.h>

#include "base/alloc.h"

/* A file's locks of one kind. It exists only while there are any. */
struct lock_set {
	LIST_ENTRY(lock_set) link;
	struct node *node;
	enum lock_kind kind;
	int fd; /* may share its description with the node's, so closing it unlocks nothing */
	bool fd_writes;
	struct lock *locks; /* by their start; those of one owner do not overlap */
	size_t count;
};

#define FOR_EACH_LOCK(each, set)                                 \
	for (struct lock * (each) = (set) ? (set)->locks : NULL; \
	     (each) && (each) < (set)->locks + (set)->count; (each)++)

static bool overlaps(const struct lock *lock, uint64_t start, uint64_t end)
{
	return lock->start <= end && start <= lock->end;
}

static struct flock host_range(int type, uint64_t start, uint64_t end)
{
	return (struct flock){ .l_type = (short)type,
			       .l_whence = SEEK_SET,
			       .l_start = (off_t)start,
			       .l_len = end == INT64_MAX ? 0 : (off_t)(end - start + 1) };
}

static int set_on_host(int fd, enum lock_kind kind, int type, uint64_t start, uint64_t end)
{
	struct flock range = host_range(type, start, end);
	int operation = type == F_UNLCK ? LOCK_UN : type == F_WRLCK ? LOCK_EX : LOCK_SH;

	return or_errno(kind == LOCK_KIND_FILE ? flock(fd, operation | LOCK_NB)
					       : fcntl(fd, F_OFD_SETLK, &range));
}

static int copy_set(const struct lock_set *set, int fd)
{
	int error = 0;

	/* Write locks come last, so that no read lock on the same bytes lowers one. */
	for (int type = F_RDLCK; type <= F_WRLCK; type++)
		FOR_EACH_LOCK(lock, set)
	if (!error && lock->host_type == type)
		error = set_on_host(fd, set->kind, type, lock->start, lock->end);
	return error;
}

static void close_set(struct lock_set *set)
{
	set_on_host(set->fd, set->kind, F_UNLCK, 0, INT64_MAX);
	close_fd(&set->fd);
}

static void free_set(struct lock_table *table, struct lock_set *set)
{
	close_set(set);
	set->node->locks[set->kind] = NULL;
	table->descriptors->count--;
	table->set_count--;
	table->lock_count -= set->count;
	LIST_REMOVE(set, link);
	free(set->locks);
	free(set);
}

void lock_table_clear(struct lock_table *table)
{
	for (struct lock_set *set = LIST_FIRST(&table->sets), *next; set; set = next) {
		next = LIST_NEXT(set, link);
		free_set(table, set);
	}
}

static int duplicate(struct lock_table *table, struct node *node, bool write)
{
	int fd = descriptor_get(table->descriptors, node, write);

	return fd < 0 ? fd : or_errno(dup(fd));
}

/* Half of the descriptors stay free for files that are only open. */
static int add_set(struct lock_table *table, struct node *node, enum lock_kind kind, bool write)
{
	if (table->set_count >= table->descriptors->limit / 2)
		return -ENOLCK;

	AUTO_CLOSE int fd = duplicate(table, node, write);
	bool writes = node->fd_writes;

	if (fd < 0)
		return fd;
	if (descriptors_make_room(table->descriptors) < 0)
		return -ENOLCK;

	struct lock_set *set = node->locks[kind] = xalloc(sizeof(*set));

	*set = (struct lock_set){
		.node = node, .kind = kind, .fd = take_fd(&fd), .fd_writes = writes
	};
	LIST_INSERT_HEAD(&table->sets, set, link);
	table->set_count++;
	table->descriptors->count++;
	return 0;
}

/* Until now it has had only read locks, so both descriptions can hold them for a moment. */
static int make_writable(struct lock_table *table, struct lock_set *set)
{
	AUTO_CLOSE int fd = duplicate(table, set->node, true);
	int error = fd < 0 ? fd : copy_set(set, fd);

	if (error && fd >= 0)
		set_on_host(fd, set->kind, F_UNLCK, 0, INT64_MAX);
	if (error)
		return error;
	close_set(set);
	set->fd = take_fd(&fd);
	set->fd_writes = true;
	return 0;
}

/* Unlocks on the host those of these bytes that no owner holds any more. */
static void release_unheld(struct lock_table *table, struct lock_set *set, uint64_t start,
			   uint64_t end)
{
	if (set->count == 0) {
		free_set(table, set);
		return;
	}
	FOR_EACH_LOCK(lock, set)
	{
		if (!overlaps(lock, start, end))
			continue;
		if (start < lock->start)
			set_on_host(set->fd, set->kind, F_UNLCK, start, lock->start - 1);
		if (lock->end >= end)
			return;
		start = lock->end + 1;
	}
	set_on_host(set->fd, set->kind, F_UNLCK, start, end);
}

static void insert(struct lock_table *table, struct lock_set *set, const struct lock *lock)
{
	size_t at = set->count++;

	set->locks = xresize(set->locks, set->count, sizeof(*lock));
	for (; at > 0 && set->locks[at - 1].start > lock->start; at--)
		set->locks[at] = set->locks[at - 1];
	set->locks[at] = *lock;
	table->lock_count++;
}

/* Takes out the locks that have been given the type F_UNLCK, and says whether there were any. */
static bool sweep(struct lock_table *table, struct lock_set *set)
{
	size_t kept = 0, before = set->count;

	FOR_EACH_LOCK(lock, set)
	if (lock->type != F_UNLCK)
		set->locks[kept++] = *lock;
	set->count = kept;
	table->lock_count -= before - kept;
	return kept < before;
}

/* Puts `new` in place of what its owner had there, and joins it with neighbours like it. */
static void record(struct lock_table *table, struct lock_set *set, const struct lock *new)
{
	struct lock joined = *new, rest = { .type = F_UNLCK };

	FOR_EACH_LOCK(old, set)
	{
		if (old->owner != new->owner)
			continue;
		if (old->type == new->type && old->host_type == new->host_type &&
		    old->start <= new->end + 1 && new->start <= old->end + 1) {
			joined.start = MIN(joined.start, old->start);
			joined.end = MAX(joined.end, old->end);
			old->type = F_UNLCK;
		} else if (overlaps(old, new->start, new->end)) {
			if (old->end > new->end) {
				rest = *old;
				rest.start = new->end + 1;
			}
			if (old->start < new->start)
				old->end = new->start - 1;
			else
				old->type = F_UNLCK;
		}
	}
	sweep(table, set);
	if (rest.type != F_UNLCK)
		insert(table, set, &rest);
	if (joined.type != F_UNLCK)
		insert(table, set, &joined);
}

static bool would_add_range(const struct lock_set *set, const struct lock *new)
{
	FOR_EACH_LOCK(old, set)
	if (old->owner == new->owner && old->start < new->start && old->end > new->end)
		return true;
	return new->type != F_UNLCK;
}

static int take_on_host(struct lock_table *table, struct node *node, const struct lock *lock)
{
	bool write = lock->kind == LOCK_KIND_RANGE && lock->host_type == F_WRLCK;
	int error = node->locks[lock->kind] ? 0 : add_set(table, node, lock->kind, write);

	if (error)
		return error;

	struct lock_set *set = node->locks[lock->kind];

	error = write && !set->fd_writes ? make_writable(table, set) : 0;
	error = error ?: set_on_host(set->fd, set->kind, lock->host_type, lock->start, lock->end);
	if (error && set->count == 0)
		free_set(table, set);
	return error;
}

int lock_set(struct lock_table *table, struct node *node, const struct lock *lock)
{
	if (table->lock_count >= LOCK_LIMIT && would_add_range(node->locks[lock->kind], lock))
		return -ENOLCK;

	int error = lock->type == F_UNLCK ? 0 : take_on_host(table, node, lock);
	struct lock_set *set = node->locks[lock->kind];

	if (error || !set)
		return error;
	record(table, set, lock);
	if (lock->type == F_UNLCK)
		release_unheld(table, set, lock->start, lock->end);
	return 0;
}

void lock_drop_owner(struct lock_table *table, struct node *node, enum lock_kind kind,
		     uint64_t owner)
{
	struct lock_set *set = node->locks[kind];

	FOR_EACH_LOCK(lock, set)
	if (lock->owner == owner)
		lock->type = F_UNLCK;
	if (set && sweep(table, set))
		release_unheld(table, set, 0, INT64_MAX);
}

void lock_drop_handle(struct lock_table *table, struct node *node, uint64_t handle)
{
	for (enum lock_kind kind = 0; kind < LOCK_KIND_COUNT; kind++) {
		struct lock_set *set = node->locks[kind];

		FOR_EACH_LOCK(lock, set)
		if (lock->handle == handle || node->opens == 0)
			lock->type = F_UNLCK;
		if (set && sweep(table, set))
			release_unheld(table, set, 0, INT64_MAX);
	}
}

const struct lock *lock_find_conflict(const struct node *node, const struct lock *wanted)
{
	FOR_EACH_LOCK(lock, node->locks[wanted->kind])
	if (lock->owner != wanted->owner && overlaps(lock, wanted->start, wanted->end) &&
	    (lock->type == F_WRLCK || wanted->type == F_WRLCK))
		return lock;
	return NULL;
}

bool lock_is_covered(const struct node *node, const struct lock *wanted)
{
	FOR_EACH_LOCK(lock, node->locks[wanted->kind])
	if (lock->start <= wanted->start && lock->end >= wanted->end)
		return true;
	return false;
}

bool lock_is_raised(const struct node *node, uint64_t start, uint64_t end)
{
	FOR_EACH_LOCK(lock, node->locks[LOCK_KIND_RANGE])
	if (lock->type == F_RDLCK && lock->host_type == F_WRLCK && overlaps(lock, start, end))
		return true;
	return false;
}

int lock_test_host(struct lock_table *table, struct node *node, struct lock *lock)
{
	const struct lock_set *set = node->locks[LOCK_KIND_RANGE];
	struct flock range = host_range(lock->type, lock->start, lock->end);
	int fd = set ? set->fd : descriptor_get(table->descriptors, node, false);
	int error = fd < 0 ? fd : or_errno(fcntl(fd, F_OFD_GETLK, &range));

	if (error)
		return error;
	*lock = (struct lock){
		.type = range.l_type,
		.start = (uint64_t)range.l_start,
		.end = range.l_len ? (uint64_t)range.l_start + (uint64_t)range.l_len - 1
				   : INT64_MAX,
	};
	return 0;
}

int lock_copy(const struct node *node, int fd)
{
	return copy_set(node->locks[LOCK_KIND_RANGE], fd)
		       ?: copy_set(node->locks[LOCK_KIND_FILE], fd);
}

void lock_move(struct node *node, int fd)
{
	FOR_EACH(set, node->locks)
		if (*set) {
			close_set(*set);
			(*set)->fd = dup(fd);
			(*set)->fd_writes = true;
		}
}
