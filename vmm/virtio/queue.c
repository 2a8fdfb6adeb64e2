/*
 * The rings are shared with a guest that may rewrite them at any moment. Their extent is checked
 * once, at the start, and every index into them is reduced by the size that was checked then.
 * Each descriptor is copied before it is looked at. Both sides are little-endian.
 */
#include "vmm/virtio/queue.h"

#include <sys/eventfd.h>

#define LOAD(place) __atomic_load_n(place, __ATOMIC_ACQUIRE)
#define STORE(place, value) __atomic_store_n(place, value, __ATOMIC_RELEASE)
#define FULL_BARRIER() __atomic_thread_fence(__ATOMIC_SEQ_CST)

static bool fail(struct queue *queue, const char *fault)
{
	queue->fault = fault;
	return false;
}

static void *map_ring(const struct guest_memory *memory, uint64_t address, size_t size,
		      size_t alignment)
{
	void *ring = memory_at(memory, address, size);

	return (uintptr_t)ring % alignment == 0 ? ring : NULL;
}

void queue_start(struct queue *queue, const struct guest_memory *memory, uint64_t features)
{
	const struct queue_layout *layout = &queue->layout;
	size_t size = layout->size;

	queue_stop(queue);
	if (size == 0 || size > QUEUE_SIZE_LIMIT || !powerof2(size)) {
		fail(queue, "a queue's size is not valid");
		return;
	}
	/* The last two bytes of each ring are its event index. */
	queue->descriptors = map_ring(memory, layout->descriptors, size * sizeof(struct vring_desc),
				      VRING_DESC_ALIGN_SIZE);
	queue->available = map_ring(memory, layout->available,
				    sizeof(struct vring_avail) + (size + 1) * sizeof(uint16_t),
				    VRING_AVAIL_ALIGN_SIZE);
	queue->used = map_ring(memory, layout->used,
			       sizeof(struct vring_used) + size * sizeof(struct vring_used_elem) +
				       sizeof(uint16_t),
			       VRING_USED_ALIGN_SIZE);
	if (!queue->descriptors || !queue->available || !queue->used) {
		fail(queue, "a ring is misaligned or outside guest memory");
		return;
	}
	queue->memory = memory;
	queue->size = (uint16_t)size;
	queue->event_index = features & BIT(VIRTIO_RING_F_EVENT_IDX);
	queue->next_used = queue->published = (uint16_t)(queue->next_available - queue->held);
}

void queue_stop(struct queue *queue)
{
	queue->memory = NULL;
}

static bool has_request(struct queue *queue)
{
	uint16_t index = LOAD(&queue->available->idx);

	if (index == queue->next_available && queue->event_index) {
		STORE((uint16_t *)&queue->used->ring[queue->size], index);
		/* The driver may have added one just before it saw that. */
		FULL_BARRIER();
		index = LOAD(&queue->available->idx);
	}
	if ((uint16_t)(index - queue->next_available) > queue->size)
		return fail(queue, "more requests than the queue holds");
	return index != queue->next_available;
}

static struct vring_desc copy_descriptor(const void *table, size_t index)
{
	struct vring_desc copy;

	memcpy(&copy, (const char *)table + index * sizeof(copy), sizeof(copy));
	/* Keeps the compiler from going back to guest memory for a field. */
	__asm__ volatile("" : "+m"(copy) : : "memory");
	return copy;
}

static bool add_buffer(struct queue *queue, struct chain *chain, const struct vring_desc *buffer)
{
	bool writable = buffer->flags & VRING_DESC_F_WRITE;
	struct span *span = writable ? &chain->writable : &chain->readable;

	if (buffer->len == 0)
		return true;
	if (!writable && chain->writable.count > 0)
		return fail(queue, "a readable buffer after a writable one");
	if (buffer->len > INT32_MAX - span->size)
		return fail(queue, "a request of more than 2 GiB");

	void *data = memory_at(queue->memory, buffer->addr, buffer->len);

	if (!data)
		return fail(queue, "a buffer outside guest memory");
	span->parts[span->count++] = (struct iovec){ data, buffer->len };
	span->size += buffer->len;
	if (!writable)
		chain->writable.parts++;
	return true;
}

static bool walk_chain(struct queue *queue, struct chain *chain)
{
	const void *table = queue->descriptors;
	size_t table_size = queue->size, index = chain->head;
	bool indirect = false;

	chain->readable = chain->writable = (struct span){ .parts = chain->parts };
	for (size_t steps = 0; steps < CHAIN_PART_LIMIT; steps++) {
		if (index >= table_size)
			return fail(queue, "a descriptor beyond its table");

		struct vring_desc descriptor = copy_descriptor(table, index);

		if (descriptor.flags & VRING_DESC_F_INDIRECT) {
			table = memory_at(queue->memory, descriptor.addr, descriptor.len);
			if (indirect || !table || descriptor.len % sizeof(descriptor) != 0 ||
			    descriptor.flags & VRING_DESC_F_NEXT)
				return fail(queue, "an indirect table that is not valid");
			indirect = true;
			table_size = descriptor.len / sizeof(descriptor);
			index = 0;
			continue;
		}
		if (!add_buffer(queue, chain, &descriptor))
			return false;
		if (!(descriptor.flags & VRING_DESC_F_NEXT))
			return true;
		index = descriptor.next;
	}
	return fail(queue, "a chain that loops or is too long");
}

bool queue_pop(struct queue *queue, struct chain *chain)
{
	if (!queue->memory || queue->fault || !has_request(queue))
		return false;
	chain->head = LOAD(&queue->available->ring[queue->next_available % queue->size]);
	if (!walk_chain(queue, chain))
		return false;
	queue->next_available++;
	return true;
}

ssize_t queue_peek_size(struct queue *queue)
{
	struct chain chain;

	if (!queue_pop(queue, &chain))
		return -1;
	queue_undo(queue, 1, 0);
	return (ssize_t)chain.readable.size;
}

bool queue_has_answers(const struct queue *queue)
{
	return queue->memory && queue->event_index &&
	       LOAD(&queue->available->ring[queue->size]) != queue->published;
}

void queue_push(struct queue *queue, const struct chain *chain, size_t written)
{
	queue->used->ring[queue->next_used++ % queue->size] =
		(struct vring_used_elem){ .id = chain->head, .len = (uint32_t)written };
}

void queue_hold(struct queue *queue)
{
	queue->held++;
}

bool queue_resume(struct queue *queue, uint16_t head, struct chain *chain)
{
	queue->held--;
	chain->head = head;
	return queue->memory && !queue->fault && walk_chain(queue, chain);
}

void queue_undo(struct queue *queue, uint16_t pops, uint16_t pushes)
{
	queue->next_available -= pops;
	queue->next_used -= pushes;
}

void queue_publish(struct queue *queue)
{
	uint16_t before = queue->published, now = queue->next_used;

	if (!queue->memory || before == now)
		return;
	STORE(&queue->used->idx, now);
	queue->published = now;
	/*
	 * The driver says what it wants and then reads the index; here it is the other way round.
	 */
	FULL_BARRIER();
	if (queue->event_index
		    ? !vring_need_event(LOAD(&queue->available->ring[queue->size]), now, before)
		    : LOAD(&queue->available->flags) & VRING_AVAIL_F_NO_INTERRUPT)
		return;
	if (queue->line)
		queue->line->pulse(queue->line);
	else
		eventfd_write(queue->call_fd, 1);
}
