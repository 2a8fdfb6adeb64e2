/* Hands FUSE requests to the file server, one at a time and in order. A lock may be held over. */
#include <linux/virtio_fs.h>

#include "base/alloc.h"
#include "vmm/fs/server.h"
#include "vmm/virtio/devices.h"

enum {
	HIGH_PRIORITY,
	REQUESTS,
};

struct fs {
	struct device device;
	struct virtio_fs_config config;
	struct file_server *server;
};

/* A ticket says where a request came from. */
static uint32_t make_ticket(const struct fs *fs, const struct queue *queue, uint16_t head)
{
	return (uint32_t)(queue - fs->device.queues) << 16 | head;
}

static void deliver_answers(struct fs *fs)
{
	struct server_answer answer;
	struct chain chain;

	while (server_take_answer(fs->server, &answer)) {
		struct queue *queue = &fs->device.queues[answer.ticket >> 16];
		size_t size = answer.reply.header.len;

		if (queue_resume(queue, (uint16_t)answer.ticket, &chain))
			queue_push(queue, &chain,
				   span_write(&chain.writable, &answer.reply, size) ? size : 0);
	}
}

static enum brief serve_one(struct fs *fs, bool only_brief)
{
	struct queue *queue = &fs->device.queues[HIGH_PRIORITY];
	struct chain chain;

	if (!queue_pop(queue, &chain) && !queue_pop(queue = &fs->device.queues[REQUESTS], &chain))
		return BRIEF_NONE;
	/* A guest that asks before it has read its answers has other work, and gains by batches. */
	if (only_brief && (chain.readable.size + chain.writable.size > BRIEF_SIZE_LIMIT ||
			   server_must_wait(&chain.readable) || queue_has_answers(queue))) {
		queue_undo(queue, 1, 0);
		return BRIEF_LEFT;
	}

	size_t size = server_handle(fs->server, &chain.readable, &chain.writable,
				    make_ticket(fs, queue, chain.head));

	if (size == SERVER_DEFERRED)
		queue_hold(queue);
	else
		queue_push(queue, &chain, size);
	deliver_answers(fs);
	queue_publish(queue);
	return BRIEF_SERVED;
}

static void fs_run(struct device *device)
{
	struct fs *fs = container_of(device, struct fs, device);

	server_poll(fs->server);
	deliver_answers(fs);
	while (serve_one(fs, false) == BRIEF_SERVED)
		;
}

static enum brief fs_run_briefly(struct device *device)
{
	return serve_one(container_of(device, struct fs, device), true);
}

static void fs_prepare(struct device *device)
{
	server_prepare(container_of(device, struct fs, device)->server);
}

static void fs_reset(struct device *device)
{
	struct file_server *server = container_of(device, struct fs, device)->server;
	struct server_answer answer;

	server_reset(server);
	while (server_take_answer(server, &answer))
		; /* the queues have gone */
}

static const struct device_type fs_type = {
	.name = "fs",
	.id = VIRTIO_ID_FS,
	.queue_count = 2,
	.run = fs_run,
	.run_briefly = fs_run_briefly,
	.prepare = fs_prepare,
	.reset = fs_reset,
};

struct device *fs_create(struct file_server *server)
{
	struct fs *fs = xalloc(sizeof(*fs));

	device_init(&fs->device, &fs_type, 0, &fs->config, sizeof(fs->config));
	fs->config = (struct virtio_fs_config){ .tag = GUEST_FS_TAG, .num_request_queues = 1 };
	fs->server = server;
	if (server_events_fd(server) >= 0)
		device_watch(&fs->device, server_events_fd(server));
	device_watch(&fs->device, server_timer_fd(server));
	return &fs->device;
}
