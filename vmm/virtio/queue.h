/* Split virtqueues. This is the only code that reads a ring or a descriptor. */
#pragma once

#include <linux/virtio_ring.h>

#include "vmm/memory.h"
#include "vmm/virtio/span.h"

enum {
	QUEUE_SIZE_LIMIT = 1024, /* what QEMU's virtio-mmio offers, whatever the device says */
	CHAIN_PART_LIMIT = 320,	 /* a FUSE request of 256 pages, with its headers */
};

/* What the driver asks for. It counts only at the moment that the queue starts. */
struct queue_layout {
	uint32_t size;
	uint64_t descriptors;
	uint64_t available;
	uint64_t used;
};

/* A way to interrupt the driver. */
struct line {
	void (*pulse)(const struct line *line);
};

struct queue {
	struct queue_layout layout;
	int kick_fd;		 /* the driver signals it; -1 if there is none yet */
	int call_fd;		 /* signals the driver */
	const struct line *line; /* does so instead, unless it is NULL */
	const char *fault; /* how the driver broke the rules, after which the queue is empty */

	const struct guest_memory *memory; /* NULL while the queue is stopped */
	uint16_t size;
	bool event_index;
	const struct vring_desc *descriptors;
	struct vring_avail *available;
	struct vring_used *used;
	uint16_t next_available;
	uint16_t next_used;
	uint16_t published;
	uint16_t held; /* requests that were popped, and are answered later */
};

/* One request. The spans point into `parts`, so a chain is never copied. */
struct chain {
	uint16_t head;
	struct span readable;
	struct span writable;
	struct iovec parts[CHAIN_PART_LIMIT];
};

/* Starts at next_available. Sets `fault` instead if the layout is not valid. */
void queue_start(struct queue *queue, const struct guest_memory *memory, uint64_t features);
void queue_stop(struct queue *queue);

/* Takes the next request. When there is none, the driver is asked to kick for the next. */
bool queue_pop(struct queue *queue, struct chain *chain);

/* The readable bytes of the next request, which stays where it is; or -1. */
ssize_t queue_peek_size(struct queue *queue);

/* Whether the driver has yet to take answers that were published. It is only a hint. */
bool queue_has_answers(const struct queue *queue);

/* Completes a request. The driver sees it after queue_publish. */
void queue_push(struct queue *queue, const struct chain *chain, size_t written);

/* Leaves a request that was popped unanswered. Keep only its head: guest memory may move. */
void queue_hold(struct queue *queue);

/* Gives such a request back, to be pushed. False if the queue has stopped or is at fault. */
bool queue_resume(struct queue *queue, uint16_t head, struct chain *chain);

/* Takes back the last pops, and the last pushes since queue_publish. */
void queue_undo(struct queue *queue, uint16_t pops, uint16_t pushes);

/* Shows the driver what was pushed, and interrupts it if it wants that. */
void queue_publish(struct queue *queue);
