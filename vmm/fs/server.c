/* Decodes requests. An operation missing from the table is ENOSYS, which the guest remembers. */
#include <fcntl.h>

#include "base/alloc.h"
#include "base/io.h"
#include "base/log.h"
#include "protocol/guest.h"
#include "vmm/fs/request.h"
#include "workspace/route.h"
#include "workspace/scan.h"

/*
 * Without the writeback flag, the guest keeps no dirty data. The host's kernel drops a file's
 * privileges at a write, so the guest need not ask for security.capability before each.
 */
#define WANTED_FLAGS                                                                        \
	(FUSE_ASYNC_READ | FUSE_BIG_WRITES | FUSE_AUTO_INVAL_DATA | FUSE_DO_READDIRPLUS |   \
	 FUSE_READDIRPLUS_AUTO | FUSE_PARALLEL_DIROPS | FUSE_MAX_PAGES | FUSE_POSIX_LOCKS | \
	 FUSE_FLOCK_LOCKS | FUSE_HANDLE_KILLPRIV_V2)

enum {
	OLDEST_MINOR = 31 /* the first with virtio-fs; some older ones have shorter structures */
};

static int handle_init(struct request *request)
{
	struct fuse_init_out out = {
		.major = FUSE_KERNEL_VERSION,
		.minor = MIN(request->init.minor, FUSE_KERNEL_MINOR_VERSION),
		.max_readahead = request->init.max_readahead,
		.flags = request->init.flags & WANTED_FLAGS,
		.max_background = 64,
		.congestion_threshold = 48,
		.max_write = TRANSFER_PAGES * 4096,
		.time_gran = 1,
		.max_pages = TRANSFER_PAGES,
	};

	if (request->init.major != FUSE_KERNEL_VERSION || request->init.minor < OLDEST_MINOR)
		return -EPROTO;
	server_reset(request->server);
	return reply(request, &out, sizeof(out));
}

static int handle_destroy(struct request *request)
{
	server_reset(request->server);
	return 0;
}

static void forget(struct nodes *nodes, uint64_t id, uint64_t lookups)
{
	struct node *node = node_by_id(nodes, id);

	if (node) {
		node->lookups -= MIN(lookups, node->lookups);
		node_release(nodes, node);
	}
}

static int handle_forget(struct request *request)
{
	forget(&request->server->nodes, request->header.nodeid, request->forget.nlookup);
	return 0;
}

static int handle_batch_forget(struct request *request)
{
	struct fuse_forget_one one;

	for (uint32_t i = 0;
	     i < request->batch_forget.count && span_read(request->in, &one, sizeof(one)); i++)
		forget(&request->server->nodes, one.nodeid, one.nlookup);
	return 0;
}

enum {
	NAME = 1,	 /* a name follows the arguments */
	SECOND_NAME = 2, /* and then another */
	TARGET = 4,	 /* or then a symlink's target */
	NO_NODE = 8,
	NO_REPLY = 16,
	CHANGES = 32,
	LOCKS = 64,
};

#define ARGUMENTS(member) sizeof(((struct request *)NULL)->member)

static const struct operation {
	int (*handle)(struct request *request);
	size_t argument_size;
	unsigned flags;
} operations[] = {
	[FUSE_INIT] = { handle_init, offsetof(struct fuse_init_in, flags) + 4, NO_NODE },
	[FUSE_DESTROY] = { handle_destroy, 0, NO_NODE },
	[FUSE_FORGET] = { handle_forget, ARGUMENTS(forget), NO_NODE | NO_REPLY },
	[FUSE_BATCH_FORGET] = { handle_batch_forget, ARGUMENTS(batch_forget), NO_NODE | NO_REPLY },
	[FUSE_LOOKUP] = { handle_lookup, 0, NAME },
	[FUSE_GETATTR] = { handle_getattr, 0, 0 },
	[FUSE_SETATTR] = { handle_setattr, ARGUMENTS(setattr), CHANGES },
	[FUSE_STATFS] = { handle_statfs, 0, 0 },
	[FUSE_GETXATTR] = { handle_getxattr, ARGUMENTS(getxattr), 0 },
	[FUSE_LISTXATTR] = { handle_listxattr, ARGUMENTS(getxattr), 0 },
	[FUSE_SETXATTR] = { handle_setxattr, FUSE_COMPAT_SETXATTR_IN_SIZE, CHANGES },
	[FUSE_REMOVEXATTR] = { handle_removexattr, 0, CHANGES },
	[FUSE_READLINK] = { handle_readlink, 0, 0 },
	[FUSE_CREATE] = { handle_create, ARGUMENTS(create), NAME | CHANGES },
	[FUSE_MKNOD] = { handle_mknod, ARGUMENTS(mknod), NAME | CHANGES },
	[FUSE_MKDIR] = { handle_mkdir, ARGUMENTS(mkdir), NAME | CHANGES },
	[FUSE_SYMLINK] = { handle_symlink, 0, NAME | TARGET | CHANGES },
	[FUSE_LINK] = { handle_link, ARGUMENTS(link), NAME | CHANGES },
	[FUSE_UNLINK] = { handle_remove, 0, NAME | CHANGES },
	[FUSE_RMDIR] = { handle_remove, 0, NAME | CHANGES },
	[FUSE_RENAME] = { handle_rename, sizeof(struct fuse_rename_in),
			  NAME | SECOND_NAME | CHANGES },
	[FUSE_RENAME2] = { handle_rename, ARGUMENTS(rename), NAME | SECOND_NAME | CHANGES },
	[FUSE_OPEN] = { handle_open, ARGUMENTS(open), 0 },
	[FUSE_READ] = { handle_read, ARGUMENTS(read), 0 },
	[FUSE_WRITE] = { handle_write, ARGUMENTS(write), CHANGES },
	[FUSE_FALLOCATE] = { handle_fallocate, ARGUMENTS(fallocate), CHANGES },
	[FUSE_LSEEK] = { handle_lseek, ARGUMENTS(lseek), 0 },
	[FUSE_FSYNC] = { handle_fsync, ARGUMENTS(fsync), 0 },
	[FUSE_RELEASE] = { handle_release, ARGUMENTS(release), 0 },
	[FUSE_GETLK] = { handle_getlk, ARGUMENTS(lock), 0 },
	[FUSE_SETLK] = { handle_setlk, ARGUMENTS(lock), LOCKS },
	[FUSE_SETLKW] = { handle_setlk, ARGUMENTS(lock), LOCKS },
	[FUSE_FLUSH] = { handle_flush, ARGUMENTS(flush), NO_NODE },
	[FUSE_IOCTL] = { handle_ioctl, ARGUMENTS(ioctl), NO_NODE },
	[FUSE_OPENDIR] = { handle_open, ARGUMENTS(open), 0 },
	[FUSE_READDIR] = { handle_readdir, ARGUMENTS(read), 0 },
	[FUSE_READDIRPLUS] = { handle_readdir, ARGUMENTS(read), 0 },
	[FUSE_FSYNCDIR] = { handle_fsync, ARGUMENTS(fsync), 0 },
	[FUSE_RELEASEDIR] = { handle_release, ARGUMENTS(release), 0 },
};

static int check_name(const char *name)
{
	if (!*name || strchr(name, '/') || equal(name, ".") || equal(name, ".."))
		return -EINVAL;
	return strlen(name) > NAME_MAX ? -ENAMETOOLONG : 0;
}

/* The strings must fill the rest of the request exactly, so none can hide a NUL. */
static int read_names(struct request *request, unsigned flags)
{
	size_t size = request->in->size;
	char *text = request->text;

	if (size > sizeof(request->text))
		return -ENAMETOOLONG;
	if (size == 0 || !span_read(request->in, text, size) || text[size - 1] != '\0')
		return -EINVAL;

	size_t used = strlen(text) + 1;

	request->name = text;
	if (flags & (SECOND_NAME | TARGET)) {
		if (used == size)
			return -EINVAL;
		request->second = text + used;
		used += strlen(request->second) + 1;
	}
	if (used != size)
		return -EINVAL;
	return check_name(request->name) ?: flags & SECOND_NAME ? check_name(request->second) : 0;
}

/* What inotify says of the server's own change is dropped: the guest has had its own event. */
static int carry_out_change(struct request *request, const struct operation *operation)
{
	int error = operation->handle(request);
	const struct name *name = LIST_FIRST(&request->node->names);

	watcher_read(&request->server->watcher,
		     request->name
			     ?: name ? name->text
				     : NULL,
		     operation->flags & SECOND_NAME ? request->second : NULL);
	return error;
}

/* Reading depends on the scan only where a symlink may lead to something hidden. */
static bool depends_on_scan(const struct request *request, const struct operation *operation)
{
	return operation->flags & CHANGES ||
	       (operation->flags & LOCKS && request->lock.lk.type != F_UNLCK) ||
	       (request->header.opcode == FUSE_OPEN &&
		(request->open.flags & O_ACCMODE) != O_RDONLY) ||
	       (request->server->settings.sharing->protection.hide.size > 0 &&
		!(operation->flags & NO_NODE));
}

static int carry_out(struct request *request, const struct operation *operation)
{
	if (!span_read(request->in, &request->init, operation->argument_size))
		return -EINVAL;
	if (depends_on_scan(request, operation))
		scan_keep_fresh(&request->server->guard);
	if (operation->flags & NO_NODE)
		return operation->handle(request);
	request->node = node_by_id(&request->server->nodes, request->header.nodeid);

	int error = operation->flags & NAME ? read_names(request, operation->flags) : 0;

	if (error)
		return error;

	request_handler *instead = replay_route(request) ?: git_view_route(request);

	if (instead)
		return instead(request);
	if (!request->node)
		return -ESTALE;
	return operation->flags & CHANGES ? carry_out_change(request, operation)
					  : operation->handle(request);
}

bool server_must_wait(const struct span *in)
{
	struct fuse_in_header header;

	if (in->count == 0 || in->parts[0].iov_len < sizeof(header))
		return true;
	memcpy(&header, in->parts[0].iov_base, sizeof(header));
	return header.opcode == FUSE_FSYNC || header.opcode == FUSE_FSYNCDIR ||
	       header.opcode == FUSE_FALLOCATE;
}

size_t server_handle(struct file_server *server, struct span *in, struct span *out, uint32_t ticket)
{
	struct request request;
	struct span_header place;

	memset(&request, 0, offsetof(struct request, text));
	request.server = server;
	request.ticket = ticket;
	request.in = in;
	request.out = out;
	if (!span_read(in, &request.header, sizeof(request.header)))
		return 0;

	uint32_t code = request.header.opcode;
	const struct operation *operation =
		code < ARRAY_SIZE(operations) ? &operations[code] : NULL;
	struct fuse_out_header header = { .len = sizeof(header), .unique = request.header.unique };

	if (operation && operation->flags & NO_REPLY) {
		carry_out(&request, operation);
		return 0;
	}
	if (!span_reserve(out, sizeof(header), &place))
		return 0;

	size_t room = out->size;

	header.error = operation && operation->handle ? carry_out(&request, operation) : -ENOSYS;
	journal_after(&server->journal);
	waiters_settle(&server->waiters, &server->nodes);
	if (request.is_deferred)
		return SERVER_DEFERRED;
	if (!header.error)
		header.len += (uint32_t)(room - out->size);
	span_fill_header(&place, &header);
	return header.len;
}

bool server_take_answer(struct file_server *server, struct server_answer *answer)
{
	return waiters_take_answer(&server->waiters, answer);
}

void server_prepare(struct file_server *server)
{
	scan_begin(&server->guard);
	if (!read_all(server->settings.review_fd, &(char){ 0 }, 1))
		_exit(EXIT_SUCCESS); /* the supervisor learns from the review process why it went */
}

int server_events_fd(const struct file_server *server)
{
	return server->watcher.fd;
}

int server_timer_fd(const struct file_server *server)
{
	return server->waiters.timer_fd;
}

void server_poll(struct file_server *server)
{
	watcher_read(&server->watcher, NULL, NULL);
	if (waiters_are_due(&server->waiters)) {
		locks_retry(server, NULL);
		waiters_settle(&server->waiters, &server->nodes);
	}
}

/* The watches stay, and still count towards their limit, but no node leads to them any more. */
void server_reset(struct file_server *server)
{
	waiters_fail_all(&server->waiters, -EIO);
	lock_table_clear(&server->locks);
	shadows_free(&server->git_view.shadows);
	nodes_free(&server->nodes);
	nodes_init(&server->nodes, server->settings.root_fd, server->settings.node_limit);
	descriptors_init(&server->descriptors, &server->nodes, server->settings.descriptor_limit);
}

struct file_server *server_create(const struct server_settings *settings)
{
	struct file_server *server = xalloc(sizeof(*server));
	struct stat status;

	if (fstatat(settings->root_fd, GUEST_WORKSPACE_SHARE, &status, 0) < 0)
		die("cannot reach the workspace: %m");
	server->settings = *settings;
	server->device = status.st_dev;
	server->git_view.shadows.review_fd = settings->review_fd;
	guard_init(&server->guard, settings->sharing, settings->root_fd, settings->report_fd,
		   settings->review_fd);
	if (settings->is_jailed)
		server->guard.find_entrance = route_ask_parent;
	if (settings->keeps_undo)
		server->journal = (struct journal){ settings->sharing, settings->root_fd,
						    settings->report_fd };
	server->locks.descriptors = &server->descriptors;
	waiters_init(&server->waiters);
	watcher_init(&server->watcher, &server->nodes, &server->guard);
	server_reset(server);
	return server;
}

void server_destroy(struct file_server *server)
{
	waiters_free(&server->waiters);
	lock_table_clear(&server->locks);
	shadows_free(&server->git_view.shadows);
	nodes_free(&server->nodes);
	guard_free(&server->guard);
	journal_close(&server->journal);
	watcher_free(&server->watcher);
	free(server);
}
