/*
 * Open files. A FUSE handle here tells one open's locks from another's, and says whether it was for
 * writing, only for counting: the right to write is judged again at each request, so a forged
 * handle gains nothing.
 */
#include <fcntl.h>
#include <time.h>

#include "vmm/fs/request.h"

enum {
	HANDLE_WRITES = 1 /* the other bits are a serial number */
};

/*
 * Any close ends the process's POSIX locks, but hearing of it takes one more request. That is saved
 * where a lock is unlikely; one that is taken there all the same lasts until the last close.
 */
static bool must_hear_of_close(const struct node *node, uint32_t flags)
{
	return node->had_range_lock || (flags & O_ACCMODE) == O_RDWR ||
	       ((flags & O_ACCMODE) == O_WRONLY && !(flags & O_EXCL));
}

/* What is only written would fill the guest's cache for nothing: the next open drops it. */
struct fuse_open_out content_opened(struct file_server *server, struct node *node, uint32_t flags)
{
	bool write = (flags & O_ACCMODE) != O_RDONLY;

	node->opens++;
	node->writers += write;
	return (struct fuse_open_out){
		.fh = ++server->last_handle << 1 | (write ? HANDLE_WRITES : 0),
		.open_flags = ((flags & O_ACCMODE) == O_WRONLY ? FOPEN_DIRECT_IO : 0) |
			      (must_hear_of_close(node, flags) ? 0 : FOPEN_NOFLUSH),
	};
}

/*
 * An open does not refresh the size that the guest has cached, but ESTALE has it look the file up
 * again. It retries only once, so a file that keeps changing is let through the second time.
 */
static bool must_look_again(struct node *node, const struct stat *status)
{
	node->just_refused = !node->just_refused && !node->guest_asks &&
			     !stamp_equal(node->told, stamp_of(status));
	return node->just_refused;
}

/* A second change within one tick of the host's clock would leave the stamp as it is. */
static bool may_keep_cache(struct node *node, const struct stat *status)
{
	bool unchanged = stamp_equal(node->cached, stamp_of(status));

	node->cached =
		time(NULL) - status->st_ctim.tv_sec > 2 ? stamp_of(status) : (struct stamp){};
	return unchanged;
}

static int open_node(struct request *request, bool write, struct fuse_open_out *out)
{
	struct file_server *server = request->server;
	struct node *node = request->node;
	AUTO_PLACE(place);
	int error = write ? change_begin(server, node, &place, CHANGE_NOTHING)
			  : place_find(&server->nodes, node, &place);

	/* A deleted file can still be opened through /proc/self/fd. */
	if (error == -ESTALE && !write && node->fd >= 0 && LIST_EMPTY(&node->names))
		error = or_errno(fstat(node->fd, &place.status));
	node->just_refused |= error == -ESTALE;
	if (error < 0)
		return error;
	if (node->type == S_IFREG && must_look_again(node, &place.status))
		return -ESTALE;

	int fd = descriptor_get(&server->descriptors, node, write);

	if (fd < 0)
		return fd;
	*out = content_opened(server, node, request->open.flags);
	if (node->type == S_IFREG && may_keep_cache(node, &place.status))
		out->open_flags |= FOPEN_KEEP_CACHE;
	if (node->type == S_IFDIR && is_in_copy(server, node) && LIST_EMPTY(&node->shadows))
		out->open_flags |= FOPEN_KEEP_CACHE | FOPEN_CACHE_DIR;
	return 0;
}

int handle_open(struct request *request)
{
	bool write = (request->open.flags & O_ACCMODE) != O_RDONLY;
	struct fuse_open_out out;

	if (request->node->opens == UINT32_MAX)
		return -ENFILE;
	return open_node(request, write, &out) ?: reply(request, &out, sizeof(out));
}

int handle_release(struct request *request)
{
	struct node *node = request->node;
	bool wrote = request->release.fh & HANDLE_WRITES;

	if (node->opens == 0)
		return -EBADF;
	node->opens--;
	node->writers = MIN(node->opens, node->writers - (wrote && node->writers));
	lock_drop_handle(&request->server->locks, node, request->release.fh);
	locks_retry(request->server, node);
	/* The host cannot execute a file while it is open for writing. */
	if (node->opens == 0 || (node->fd_writes && !node->writers && !LIST_EMPTY(&node->names)))
		descriptor_close(&request->server->descriptors, node);
	node_release(&request->server->nodes, node);
	return 0;
}

static int get_open_descriptor(struct request *request)
{
	if (request->node->opens == 0)
		return -EBADF;
	return descriptor_get(&request->server->descriptors, request->node, false);
}

/* Outside the file's end, or in a file with holes, a single byte may take a whole block. */
static uint64_t cost_of(const struct stat *status, uint64_t offset, uint64_t size)
{
	bool dense =
		offset <= (uint64_t)status->st_size && status->st_blocks * 512 >= status->st_size;

	return dense ? size : MIN(size, INT64_MAX) + 2 * (uint64_t)GUARD_BLOCK;
}

static int begin_writing(struct request *request, struct place *place, uint64_t offset,
			 uint64_t size, bool append)
{
	if (request->node->writers == 0)
		return -EBADF;
	request->node->guest_asks = true;

	int answer = change_begin(request->server, request->node, place, CHANGE_NOTHING);

	if (answer < 0)
		return answer;

	uint64_t cost = cost_of(&place->status, offset, size);

	bool at_end = append || offset >= (uint64_t)place->status.st_size;
	int error = guard_spend(&request->server->guard, place->path, cost)
			    ?: change_keep(request->server, request->node, place,
					   at_end ? CHANGE_APPEND : CHANGE_CONTENT);

	return error ?: answer;
}

int handle_read(struct request *request)
{
	struct span *out = request->out;
	int fd = get_open_descriptor(request);

	if (fd < 0)
		return fd;
	if (out->size > request->read.size)
		return -EINVAL;

	int got = or_errno(preadv(fd, out->parts, out->count, (off_t)request->read.offset));

	if (got < 0)
		return got;
	span_skip(out, (size_t)got);
	return 0;
}

/* Returns how much was written. */
static int write_data(struct request *request, bool append)
{
	struct span *data = request->in;
	uint64_t offset = request->write.offset;
	AUTO_PLACE(place);
	int answer = begin_writing(request, &place, offset, data->size, append);

	if (answer == GUARD_VETTED)
		return change_vetted(request->server, request->node, &place,
				     append ? CHANGE_AT_END : offset, data)
			       ?: (int)request->write.size;

	int fd = answer ?: get_open_descriptor(request);

	return fd < 0 ? fd
		      : or_errno(pwritev2(fd, data->parts, data->count, (off_t)offset,
					  append ? RWF_APPEND : 0));
}

int handle_write(struct request *request)
{
	const struct fuse_write_in *in = &request->write;

	if (request->in->size != in->size || in->offset > INT64_MAX)
		return -EINVAL;

	/* The host may have appended too, so the guest's idea of the end can be wrong. */
	int written =
		write_data(request, in->flags & O_APPEND && !(in->write_flags & FUSE_WRITE_CACHE));
	struct fuse_write_out out = { .size = (uint32_t)written };

	return written < 0 ? written : reply(request, &out, sizeof(out));
}

int handle_fallocate(struct request *request)
{
	const struct fuse_fallocate_in *in = &request->fallocate;
	AUTO_PLACE(place);

	if (in->mode &
	    ~(uint32_t)(FALLOC_FL_KEEP_SIZE | FALLOC_FL_PUNCH_HOLE | FALLOC_FL_ZERO_RANGE))
		return -EOPNOTSUPP;

	int fd = guard_unvetted(&request->server->guard, place.path,
				begin_writing(request, &place, in->offset,
					      in->mode & FALLOC_FL_PUNCH_HOLE ? 0 : in->length,
					      false))
			 ?: get_open_descriptor(request);

	return fd < 0 ? fd
		      : or_errno(
				fallocate(fd, (int)in->mode, (off_t)in->offset, (off_t)in->length));
}

int handle_lseek(struct request *request)
{
	int fd = get_open_descriptor(request);

	if (fd < 0)
		return fd;

	off_t found = lseek(fd, (off_t)request->lseek.offset, (int)request->lseek.whence);
	struct fuse_lseek_out out = { .offset = (uint64_t)found };

	return found < 0 ? -errno : reply(request, &out, sizeof(out));
}

int handle_fsync(struct request *request)
{
	int fd = get_open_descriptor(request);

	if (fd < 0)
		return fd;
	return or_errno(request->fsync.fsync_flags & FUSE_FSYNC_FDATASYNC ? fdatasync(fd)
									  : fsync(fd));
}
