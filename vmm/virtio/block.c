/*
 * A disk backed by files, end to end. A batch of requests is finished before the device lets go of
 * its lock, so a reset never finds I/O in flight. A flush covers the writes that had been answered,
 * all of which are from earlier batches.
 *
 * A batch's reads go to the host together, on a ring. What the ring could do only with a worker
 * thread is done here instead: that worker would then wake every five seconds for good.
 */
#include <fcntl.h>
#include <liburing.h>
#include <linux/magic.h>
#include <linux/virtio_blk.h>
#include <linux/virtio_ids.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "base/alloc.h"
#include "base/log.h"
#include "vmm/virtio/devices.h"

enum {
	SECTOR_SIZE = 512,
	BATCH_LIMIT = 32,
	SEGMENT_LIMIT = 254,
};

struct file {
	int fd;
	uint64_t first, sectors;
	bool in_memory; /* so no read waits */
};

struct request {
	struct chain chain;
	const struct file *file;
	struct span *data; /* NULL if there is no I/O to do */
	off_t offset;
	uint8_t *status;
};

struct block {
	struct device device;
	struct virtio_blk_config config;
	struct file files[GUEST_IMAGE_LIMIT]; /* a disk that is written has only one */
	size_t file_count;
	enum block_kind kind;
	bool is_blank;
	bool has_ring; /* for the first file */
	struct io_uring ring;
	struct request batch[BATCH_LIMIT];
};

static bool is_write(const struct request *request)
{
	return request->data == &request->chain.readable;
}

static uint8_t discard(const struct block *block, struct span *ranges)
{
	struct virtio_blk_discard_write_zeroes range;
	uint64_t capacity = block->config.capacity;

	if (!span_read(ranges, &range, sizeof(range)) || range.sector > capacity ||
	    range.num_sectors > capacity - range.sector)
		return VIRTIO_BLK_S_IOERR;
	if (range.flags)
		return VIRTIO_BLK_S_UNSUPP;
	/* It is only a hint, so a file system that cannot do it is no error. */
	fallocate(block->files->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
		  (off_t)(range.sector * SECTOR_SIZE), (off_t)range.num_sectors * SECTOR_SIZE);
	return VIRTIO_BLK_S_OK;
}

/* NULL unless one holds all of that. */
static const struct file *find_file(const struct block *block, uint64_t sector, uint64_t count)
{
	FOR_EACH_OF(const struct file, file, block->files, block->file_count)
		if (sector - file->first <= file->sectors &&
		    count <= file->sectors - (sector - file->first))
			return file;
	return NULL;
}

static uint8_t read_blank(struct span *data)
{
	for (int i = 0; i < data->count; i++)
		memset(data->parts[i].iov_base, 0, data->parts[i].iov_len);
	span_skip(data, data->size);
	return VIRTIO_BLK_S_OK;
}

/* Carries out what is not a read or a write, and returns the status. */
static uint8_t check_request(const struct block *block, struct request *request,
			     const struct virtio_blk_outhdr *header)
{
	bool write = header->type == VIRTIO_BLK_T_OUT;
	struct span *data = write ? &request->chain.readable : &request->chain.writable;

	if (block->is_blank)
		return header->type == VIRTIO_BLK_T_IN ? read_blank(data) : VIRTIO_BLK_S_IOERR;
	if (header->type == VIRTIO_BLK_T_FLUSH && block->kind == BLOCK_LASTING)
		return fdatasync(block->files->fd) == 0 ? VIRTIO_BLK_S_OK : VIRTIO_BLK_S_IOERR;
	if (header->type == VIRTIO_BLK_T_DISCARD && block->kind == BLOCK_LASTING)
		return discard(block, &request->chain.readable);
	if (!write && header->type != VIRTIO_BLK_T_IN)
		return VIRTIO_BLK_S_UNSUPP;
	request->file = find_file(block, header->sector, data->size / SECTOR_SIZE);
	if ((write && block->kind == BLOCK_READ_ONLY) || data->size % SECTOR_SIZE != 0 ||
	    !request->file)
		return VIRTIO_BLK_S_IOERR;
	request->data = data;
	request->offset = (off_t)((header->sector - request->file->first) * SECTOR_SIZE);
	return VIRTIO_BLK_S_OK;
}

static bool take_request(struct queue *queue, struct request *request,
			 struct virtio_blk_outhdr *header)
{
	struct span *writable = &request->chain.writable;

	if (!queue_pop(queue, &request->chain))
		return false;
	if (!span_read(&request->chain.readable, header, sizeof(*header)) || writable->size == 0) {
		queue->fault = "a request without a header or a status";
		return false;
	}

	const struct iovec *last = &writable->parts[writable->count - 1];

	request->status = (uint8_t *)last->iov_base + last->iov_len - 1;
	span_limit(writable, writable->size - 1);
	request->data = NULL;
	return true;
}

/* Does whatever is left of a request: all of it without a ring, or the rest of a short one. */
static void finish_plainly(const struct block *block, struct request *request)
{
	struct span *data = request->data;

	while (data && data->size > 0) {
		ssize_t done = (is_write(request) ? pwritev : preadv)(
			request->file->fd, data->parts, data->count, request->offset);

		if (done <= 0) {
			*request->status = VIRTIO_BLK_S_IOERR;
			return;
		}
		span_skip(data, (size_t)done);
		request->offset += done;
	}
	/* A driver that has declined to flush may count on each write. */
	if (is_write(request) && block->kind == BLOCK_LASTING &&
	    !(block->device.features & BIT(VIRTIO_BLK_F_FLUSH)) && fdatasync(block->files->fd) < 0)
		*request->status = VIRTIO_BLK_S_IOERR;
}

static void run_on_ring(struct block *block, size_t count)
{
	unsigned waiting = 0;

	for (struct request *request = block->batch; request < block->batch + count; request++) {
		if (!request->data || is_write(request) || request->file != block->files)
			continue;

		struct io_uring_sqe *entry = io_uring_get_sqe(&block->ring);

		io_uring_prep_rw(IORING_OP_READV, entry, 0, request->data->parts,
				 (unsigned)request->data->count, (uint64_t)request->offset);
		io_uring_sqe_set_flags(entry, IOSQE_FIXED_FILE);
		io_uring_sqe_set_data(entry, request);
		waiting++;
	}
	while (waiting > 0) {
		int result = io_uring_submit_and_wait(&block->ring, waiting);
		struct io_uring_cqe *done;

		if (result < 0 && result != -EINTR && result != -EAGAIN)
			die("cannot submit disk I/O: %s", strerror(-result));
		for (; io_uring_peek_cqe(&block->ring, &done) == 0; waiting--) {
			struct request *request = io_uring_cqe_get_data(done);
			int size = MAX(done->res, 0);

			span_skip(request->data, (size_t)size);
			request->offset += size;
			io_uring_cqe_seen(&block->ring, done);
		}
	}
}

static void block_run(struct device *device)
{
	struct block *block = container_of(device, struct block, device);
	struct queue *queue = &device->queues[0];
	struct virtio_blk_outhdr header;
	size_t count, writable[BATCH_LIMIT];

	do {
		for (count = 0;
		     count < BATCH_LIMIT && take_request(queue, &block->batch[count], &header);
		     count++) {
			*block->batch[count].status =
				check_request(block, &block->batch[count], &header);
			writable[count] = block->batch[count].chain.writable.size;
		}
		if (block->has_ring)
			run_on_ring(block, count);
		for (size_t i = 0; i < count; i++) {
			struct request *request = &block->batch[i];

			finish_plainly(block, request);
			queue_push(queue, &request->chain,
				   writable[i] - request->chain.writable.size + 1);
		}
		queue_publish(queue);
	} while (count > 0);
}

/* Only a small read of what the host has in its cache. */
static enum brief block_run_briefly(struct device *device)
{
	struct block *block = container_of(device, struct block, device);
	struct request *request = block->batch;
	const struct span *data = &request->chain.writable;
	struct queue *queue = &device->queues[0];
	struct virtio_blk_outhdr header;

	if (!take_request(queue, request, &header))
		return BRIEF_NONE;
	if (header.type != VIRTIO_BLK_T_IN || data->size > BRIEF_SIZE_LIMIT || block->is_blank ||
	    check_request(block, request, &header) != VIRTIO_BLK_S_OK ||
	    preadv2(request->file->fd, data->parts, data->count, request->offset,
		    request->file->in_memory ? 0 : RWF_NOWAIT) != (ssize_t)data->size) {
		queue_undo(queue, 1, 0);
		return BRIEF_LEFT;
	}
	*request->status = VIRTIO_BLK_S_OK;
	queue_push(queue, &request->chain, data->size + 1);
	return BRIEF_SERVED;
}

/* Operations on a ring bypass seccomp, so this one can only read this one file. */
static bool open_ring(struct block *block)
{
	struct io_uring_restriction only[] = {
		{ .opcode = IORING_RESTRICTION_SQE_OP, .sqe_op = IORING_OP_READV },
		{ .opcode = IORING_RESTRICTION_SQE_FLAGS_REQUIRED, .sqe_flags = IOSQE_FIXED_FILE },
	};

	if (preadv2(block->files->fd, &(struct iovec){ &(char){ 0 }, 1 }, 1, 0, RWF_NOWAIT) < 0 &&
	    errno != EAGAIN)
		return false;
	if (io_uring_queue_init(BATCH_LIMIT, &block->ring, IORING_SETUP_R_DISABLED) < 0)
		return false;
	/*
	 * Some versions of liburing declare the functions for the last two but do not export them.
	 */
	if (io_uring_register_files(&block->ring, &block->files->fd, 1) == 0 &&
	    syscall(SYS_io_uring_register, block->ring.ring_fd, IORING_REGISTER_RESTRICTIONS, only,
		    ARRAY_SIZE(only)) == 0 &&
	    syscall(SYS_io_uring_register, block->ring.ring_fd, IORING_REGISTER_ENABLE_RINGS, NULL,
		    0) == 0)
		return true;
	io_uring_queue_exit(&block->ring);
	return false;
}

static const struct device_type block_type = {
	.name = "block",
	.id = VIRTIO_ID_BLOCK,
	.queue_count = 1,
	.run = block_run,
	.run_briefly = block_run_briefly,
};

void block_append(struct device *device, int fd)
{
	struct block *block = container_of(device, struct block, device);
	uint64_t first = block->config.capacity;
	struct statfs system;
	struct stat status;

	if (fstat(fd, &status) < 0 || fstatfs(fd, &system) < 0)
		die("cannot tell the size of a disk: %m");

	uint64_t sectors = (uint64_t)status.st_size / SECTOR_SIZE;

	block->files[block->file_count++] =
		(struct file){ fd, first, sectors, system.f_type == TMPFS_MAGIC };
	block->config.capacity = first + sectors;
}

void block_set_blank(struct device *device, bool is_blank)
{
	pthread_mutex_lock(&device->lock);
	container_of(device, struct block, device)->is_blank = is_blank;
	pthread_mutex_unlock(&device->lock);
}

struct device *block_create(int fd, enum block_kind kind)
{
	static const uint64_t kind_features[] = {
		[BLOCK_READ_ONLY] = BIT(VIRTIO_BLK_F_RO),
		[BLOCK_LASTING] = BIT(VIRTIO_BLK_F_FLUSH) | BIT(VIRTIO_BLK_F_DISCARD),
	};
	struct block *block = xalloc(sizeof(*block));
	uint64_t features = BIT(VIRTIO_BLK_F_SEG_MAX) | kind_features[kind];

	device_init(&block->device, &block_type, features, &block->config, sizeof(block->config));
	block_append(&block->device, fd);
	block->config.seg_max = SEGMENT_LIMIT;
	block->config.num_queues = 1;
	block->config.max_discard_sectors = GIB / SECTOR_SIZE;
	block->config.max_discard_seg = 1;
	block->config.discard_sector_alignment = 4 * KIB / SECTOR_SIZE;
	block->kind = kind;
	block->has_ring = open_ring(block);
	return &block->device;
}
