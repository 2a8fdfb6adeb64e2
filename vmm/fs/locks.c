/*
 * flock, and POSIX and OFD locks, which FUSE does not tell apart. Only regular files have them
 * here: the guest's kernel keeps those on folders to itself, and hutch locks folders on the host.
 *
 * A lock promises the file's present content, and virtio-fs cannot take back what the guest has
 * cached. So if the file may have changed, the answer waits until guest-init has dropped that.
 */
#include <fcntl.h>
#include <time.h>

#include "vmm/fs/request.h"
#include "vmm/fs/sqlite.h"

enum {
	DEADLOCK_STEPS = 10 /* as in Linux */
};

static int read_lock(const struct request *request, struct lock *lock)
{
	const struct fuse_lk_in *in = &request->lock;
	bool whole = in->lk_flags & FUSE_LK_FLOCK;

	if (request->node->type != S_IFREG || request->node->opens == 0)
		return -EBADF;
	if ((in->lk.type != F_RDLCK && in->lk.type != F_WRLCK && in->lk.type != F_UNLCK) ||
	    in->lk.start > in->lk.end || in->lk.end > INT64_MAX)
		return -EINVAL;
	*lock = (struct lock){
		.kind = whole ? LOCK_KIND_FILE : LOCK_KIND_RANGE,
		.owner = in->owner,
		.handle = in->fh,
		.pid = in->lk.pid,
		.type = (int)in->lk.type,
		.host_type = (int)in->lk.type,
		.start = whole ? 0 : in->lk.start,
		.end = whole ? INT64_MAX : in->lk.end,
	};
	return 0;
}

int handle_getlk(struct request *request)
{
	struct lock lock;
	int error = read_lock(request, &lock);

	if (error || lock.kind != LOCK_KIND_RANGE || lock.type == F_UNLCK)
		return error ?: -EINVAL;

	const struct lock *conflict = lock_find_conflict(request->node, &lock);

	if (conflict)
		lock = *conflict;
	else
		error = lock_test_host(&request->server->locks, request->node, &lock);

	struct fuse_lk_out out = { { lock.start, lock.end, (uint32_t)lock.type, lock.pid } };

	return error ?: reply(request, &out, sizeof(out));
}

/* Programs take an exclusive flock on files that they only read, so that is not refused. */
static int judge_write_lock(struct file_server *server, struct node *node, struct lock *lock)
{
	AUTO_PLACE(place);

	if (lock->kind == LOCK_KIND_FILE) {
		lock->host_type = change_is_allowed(server, node) ? F_WRLCK : F_RDLCK;
		return 0;
	}
	if (node->writers == 0)
		return -EBADF;

	int answer = change_begin(server, node, &place, CHANGE_NOTHING);

	return MIN(answer, 0);
}

/* A guest that may not write the file cannot keep the other side out, but can stay out itself. */
static int keep_to_one_side(struct file_server *server, struct node *node, struct lock *lock)
{
	struct lock other = *lock;

	if (lock_is_raised(node, lock->start, lock->end) || change_is_allowed(server, node)) {
		lock->host_type = F_WRLCK;
		return 0;
	}
	other.type = F_WRLCK;
	return lock_test_host(&server->locks, node, &other) ?: other.type == F_UNLCK ? 0 : -EAGAIN;
}

/* A read lock must not lower what another one has raised. */
static bool needs_one_side(struct file_server *server, struct node *node, const struct lock *lock)
{
	return lock->kind == LOCK_KIND_RANGE && lock->type == F_RDLCK &&
	       (lock_is_raised(node, lock->start, lock->end) ||
		sqlite_needs_one_side(&server->descriptors, node, lock));
}

static int take(struct file_server *server, struct node *node, struct lock lock)
{
	struct lock_table *table = &server->locks;

	if (needs_one_side(server, node, &lock))
		return keep_to_one_side(server, node, &lock) ?: lock_set(table, node, &lock);

	int error = lock_set(table, node, &lock);

	/* A database can change its mode until it is locked. */
	if (error || !needs_one_side(server, node, &lock))
		return error;
	error = keep_to_one_side(server, node, &lock) ?: lock_set(table, node, &lock);
	lock.type = F_UNLCK;
	if (error)
		lock_set(table, node, &lock);
	return error;
}

static bool awaits_refresh(const struct waiters *waiters, const struct node *node)
{
	const struct waiter *waiter;

	for (enum waiter_state state = WAITER_STALE; state <= WAITER_REFRESHING; state++)
		TAILQ_FOREACH(waiter, &waiters->in[state], link)
			if (waiter->node_id == node->id)
				return true;
	return false;
}

/* Zeros if another change could still leave it as it is: some file systems count whole seconds. */
static struct stamp settled_stamp(const struct stat *status, const struct timespec *before)
{
	struct timespec changed = status->st_ctim;

	changed.tv_sec += changed.tv_nsec == 0 ? 2 : 0;
	if (changed.tv_sec > before->tv_sec ||
	    (changed.tv_sec == before->tv_sec && changed.tv_nsec >= before->tv_nsec))
		return (struct stamp){};
	return stamp_of(status);
}

static bool may_be_stale(struct file_server *server, struct node *node, struct stamp *stamp)
{
	struct timespec now;
	struct stat status;

	clock_gettime(CLOCK_REALTIME_COARSE, &now);
	if (fstat(descriptor_get(&server->descriptors, node, false), &status) < 0)
		return true;
	*stamp = settled_stamp(&status, &now);
	return (status.st_size > 0 || node->told.size > 0) &&
	       !stamp_equal(node->refreshed, stamp_of(&status));
}

/* Tries once. EAGAIN if it is taken; otherwise the waiter may have to wait for a fresh cache. */
static int try_lock(struct file_server *server, struct node *node, struct waiter *waiter,
		    bool *is_stale)
{
	const struct lock *lock = &waiter->lock;

	if (lock_find_conflict(node, lock))
		return -EAGAIN;

	/* Nobody outside can have changed what the guest has kept locked. */
	bool was_held = (lock_is_covered(node, lock) || lock_is_raised(node, 0, INT64_MAX)) &&
			!awaits_refresh(&server->waiters, node);
	int error = take(server, node, *lock);

	*is_stale = !error && !was_held && may_be_stale(server, node, &waiter->stamp);
	return error;
}

static void retry(struct file_server *server, struct waiter *waiter)
{
	struct node *node = node_by_id(&server->nodes, waiter->node_id);
	bool is_stale = false;
	int error = node && node->opens > 0 ? try_lock(server, node, waiter, &is_stale) : -EBADF;

	if (is_stale)
		waiter_move(&server->waiters, waiter, WAITER_STALE);
	else if (error != -EAGAIN)
		waiter_answer(&server->waiters, waiter, error);
}

void locks_retry(struct file_server *server, const struct node *node)
{
	struct waiter *waiter = TAILQ_FIRST(&server->waiters.in[WAITER_BLOCKED]), *next;

	for (; waiter; waiter = next) {
		next = TAILQ_NEXT(waiter, link);
		if (!node || waiter->node_id == node->id)
			retry(server, waiter);
	}
}

static const struct waiter *find_blocked(const struct waiters *waiters, uint64_t owner)
{
	const struct waiter *waiter;

	TAILQ_FOREACH(waiter, &waiters->in[WAITER_BLOCKED], link)
		if (waiter->lock.kind == LOCK_KIND_RANGE && waiter->lock.owner == owner)
			return waiter;
	return NULL;
}

static bool would_deadlock(struct file_server *server, const struct waiter *first)
{
	const struct waiter *waiter = first->lock.kind == LOCK_KIND_RANGE ? first : NULL;

	for (int step = 0; waiter && step < DEADLOCK_STEPS; step++) {
		const struct node *node = node_by_id(&server->nodes, waiter->node_id);
		const struct lock *holder = node ? lock_find_conflict(node, &waiter->lock) : NULL;

		if (holder && holder->owner == first->lock.owner)
			return true;
		waiter = holder ? find_blocked(&server->waiters, holder->owner) : NULL;
	}
	return false;
}

static int defer(struct request *request, struct waiter *waiter, enum waiter_state state)
{
	waiter->state = state;
	waiter->ticket = request->ticket;
	waiter->unique = request->header.unique;
	waiter->thread = request->header.pid;
	waiter_add(&request->server->waiters, waiter);
	request->is_deferred = true;
	return 0;
}

static int acquire(struct request *request, const struct lock *lock)
{
	struct file_server *server = request->server;
	struct node *node = request->node;
	struct waiter waiter = { .node_id = node->id, .lock = *lock };
	bool is_stale = false;

	if (server->waiters.total >= WAITER_LIMIT)
		return -ENOLCK;

	int error = lock->type == F_WRLCK ? judge_write_lock(server, node, &waiter.lock) : 0;

	if (error)
		return error;
	node->had_range_lock |= lock->kind == LOCK_KIND_RANGE;
	error = try_lock(server, node, &waiter, &is_stale);
	if (is_stale)
		return defer(request, &waiter, WAITER_STALE);
	/* In Linux, on the host too, a flock that cannot be converted at once is lost. */
	if (error == -EAGAIN && lock->kind == LOCK_KIND_FILE)
		lock_drop_owner(&server->locks, node, LOCK_KIND_FILE, lock->owner);
	if (error != -EAGAIN || request->header.opcode != FUSE_SETLKW)
		return error;
	if (would_deadlock(server, &waiter))
		return -EDEADLK;
	if (server->waiters.counts[WAITER_BLOCKED] >= BLOCKED_LIMIT)
		return -ENOLCK;
	return defer(request, &waiter, WAITER_BLOCKED);
}

int handle_setlk(struct request *request)
{
	struct lock lock;
	int error = read_lock(request, &lock);

	if (error)
		return error;
	error = lock.type == F_UNLCK ? lock_set(&request->server->locks, request->node, &lock)
				     : acquire(request, &lock);
	locks_retry(request->server, request->node);
	return error;
}

/* This is a close, which must not fail, whatever has become of the file. */
int handle_flush(struct request *request)
{
	struct file_server *server = request->server;
	struct node *node = node_by_id(&server->nodes, request->header.nodeid);

	if (node && node->locks[LOCK_KIND_RANGE]) {
		lock_drop_owner(&server->locks, node, LOCK_KIND_RANGE, request->flush.lock_owner);
		locks_retry(server, node);
	}
	return 0;
}

int handle_ioctl(struct request *request)
{
	struct file_server *server = request->server;
	struct lock_work done;

	if (request->header.nodeid != FUSE_ROOT_ID || request->header.uid != 0 ||
	    request->ioctl.cmd != LOCK_WORK_IOCTL)
		return -ENOTTY;
	if (!span_read(request->in, &done, sizeof(done)))
		return -EINVAL;
	/* It has a place beyond the limit, or nobody could be interrupted. */
	if (server->waiters.counts[WAITER_IDLE] > 0 || server->waiters.total > WAITER_LIMIT)
		return -EBUSY;
	waiters_take_work(&server->waiters, &server->nodes, &done);
	return defer(request, &(struct waiter){}, WAITER_IDLE);
}
