#include "vmm/virtio/mmio.h"

#include <linux/virtio_mmio.h>
#include <sys/eventfd.h>

#include "base/log.h"

enum {
	MAGIC = 0x74726976,  /* "virt" */
	VENDOR = 0x68637468, /* "htch" */
	QUEUE_SIZE = 512,
};

static bool queue_exists(const struct mmio *mmio)
{
	return mmio->registers.selected_queue < mmio->device->type->queue_count;
}

static bool is_driven(const struct mmio *mmio)
{
	const uint32_t both = VIRTIO_CONFIG_S_FEATURES_OK | VIRTIO_CONFIG_S_DRIVER_OK;

	return (mmio->registers.status & both) == both;
}

/* Interrupts are edges and are never acknowledged, so any of them may be for a ring. */
static uint32_t interrupt_status(const struct mmio *mmio)
{
	if (!is_driven(mmio))
		return 0;
	return VIRTIO_MMIO_INT_VRING | (mmio->device->broken ? VIRTIO_MMIO_INT_CONFIG : 0);
}

static uint32_t read_register(const struct mmio *mmio, uint64_t offset)
{
	const struct device *device = mmio->device;
	uint32_t page = mmio->registers.device_features_page;

	switch (offset) {
	case VIRTIO_MMIO_MAGIC_VALUE:
		return MAGIC;
	case VIRTIO_MMIO_VERSION:
		return 2;
	case VIRTIO_MMIO_DEVICE_ID:
		return device->type->id;
	case VIRTIO_MMIO_VENDOR_ID:
		return VENDOR;
	case VIRTIO_MMIO_DEVICE_FEATURES:
		return page < 2 ? (uint32_t)(device->offered_features >> 32 * page) : 0;
	case VIRTIO_MMIO_QUEUE_NUM_MAX:
		return queue_exists(mmio) ? QUEUE_SIZE : 0;
	case VIRTIO_MMIO_QUEUE_READY:
		return queue_exists(mmio) && mmio->registers.ready[mmio->registers.selected_queue];
	case VIRTIO_MMIO_INTERRUPT_STATUS:
		return interrupt_status(mmio);
	case VIRTIO_MMIO_STATUS:
		return mmio->registers.status | (device->broken ? VIRTIO_CONFIG_S_NEEDS_RESET : 0);
	case VIRTIO_MMIO_SHM_LEN_LOW:
	case VIRTIO_MMIO_SHM_LEN_HIGH:
	case VIRTIO_MMIO_SHM_BASE_LOW:
	case VIRTIO_MMIO_SHM_BASE_HIGH:
		return UINT32_MAX; /* there is no shared memory region */
	default:
		return 0;
	}
}

/* A whole word at a time, since a vCPU may be reading. */
static void reflect(const struct mmio *mmio)
{
	for (uint64_t offset = 0; offset < VIRTIO_MMIO_CONFIG; offset += sizeof(uint32_t))
		__atomic_store_n(&mmio->mirror[offset / sizeof(uint32_t)],
				 read_register(mmio, offset), __ATOMIC_RELEASE);
}

static void raise_alarm(const struct line *alarm)
{
	const struct mmio *mmio = container_of(alarm, struct mmio, alarm);

	reflect(mmio);
	if (mmio->line)
		mmio->line->pulse(mmio->line);
}

void mmio_init(struct mmio *mmio, struct device *device, const struct guest_memory *memory,
	       uint32_t *mirror, const struct line *line)
{
	*mmio = (struct mmio){
		.device = device,
		.memory = memory,
		.line = line,
		.alarm = { raise_alarm },
		.mirror = mirror,
		.kick_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
	};
	if (mmio->kick_fd < 0 || !device_watch_kicks(device, mmio->kick_fd))
		die("cannot create an eventfd: %m");
	FOR_EACH(queue, device->queues)
		queue->line = line;
	device->alarm = &mmio->alarm;
	device_read_config(device, 0, (char *)mirror + VIRTIO_MMIO_CONFIG,
			   MMIO_SIZE - VIRTIO_MMIO_CONFIG);
	reflect(mmio);
}

static void set_half(uint64_t *whole, bool high, uint32_t value)
{
	*whole = high ? (uint32_t)*whole | (uint64_t)value << 32 : *whole >> 32 << 32 | value;
}

static void switch_queue(struct mmio *mmio, size_t index)
{
	struct device *device = mmio->device;

	if (mmio->registers.ready[index] && is_driven(mmio))
		queue_start(&device->queues[index], mmio->memory, device->features);
	else
		queue_stop(&device->queues[index]);
}

/* A kick may have come before, and one too many does no harm. */
static void switch_queues(struct mmio *mmio)
{
	for (size_t i = 0; i < mmio->device->type->queue_count; i++)
		switch_queue(mmio, i);
	eventfd_write(mmio->kick_fd, 1);
}

static void write_status(struct mmio *mmio, uint32_t status)
{
	struct device *device = mmio->device;
	bool was_driven = is_driven(mmio);

	if (status == 0) {
		device_reset(device);
		memset(mmio->registers.ready, 0, sizeof(mmio->registers.ready));
	}
	if (device->features & ~device->offered_features ||
	    !(device->features & BIT(VIRTIO_F_VERSION_1)))
		status &= ~(uint32_t)VIRTIO_CONFIG_S_FEATURES_OK;
	mmio->registers.status = status;
	if (is_driven(mmio) != was_driven)
		switch_queues(mmio);
}

static void write_queue_register(struct mmio *mmio, uint64_t offset, uint32_t value)
{
	struct queue *queue = &mmio->device->queues[mmio->registers.selected_queue];
	bool high = offset & 4;

	switch (offset) {
	case VIRTIO_MMIO_QUEUE_NUM:
		queue->layout.size = value;
		break;
	case VIRTIO_MMIO_QUEUE_DESC_LOW:
	case VIRTIO_MMIO_QUEUE_DESC_HIGH:
		set_half(&queue->layout.descriptors, high, value);
		break;
	case VIRTIO_MMIO_QUEUE_AVAIL_LOW:
	case VIRTIO_MMIO_QUEUE_AVAIL_HIGH:
		set_half(&queue->layout.available, high, value);
		break;
	case VIRTIO_MMIO_QUEUE_USED_LOW:
	case VIRTIO_MMIO_QUEUE_USED_HIGH:
		set_half(&queue->layout.used, high, value);
		break;
	case VIRTIO_MMIO_QUEUE_READY:
		mmio->registers.ready[mmio->registers.selected_queue] = value != 0;
		switch_queue(mmio, mmio->registers.selected_queue);
		break;
	default:
		break;
	}
}

static void write_register(struct mmio *mmio, uint64_t offset, uint32_t value)
{
	switch (offset) {
	case VIRTIO_MMIO_DEVICE_FEATURES_SEL:
		mmio->registers.device_features_page = value;
		break;
	case VIRTIO_MMIO_DRIVER_FEATURES_SEL:
		mmio->registers.driver_features_page = value;
		break;
	case VIRTIO_MMIO_DRIVER_FEATURES:
		if (mmio->registers.driver_features_page < 2 &&
		    !(mmio->registers.status & VIRTIO_CONFIG_S_FEATURES_OK))
			set_half(&mmio->device->features, mmio->registers.driver_features_page,
				 value);
		break;
	case VIRTIO_MMIO_QUEUE_SEL:
		mmio->registers.selected_queue = value;
		break;
	case VIRTIO_MMIO_STATUS:
		write_status(mmio, value);
		break;
	default:
		if (queue_exists(mmio))
			write_queue_register(mmio, offset, value);
	}
}

void mmio_read(const struct mmio *mmio, uint64_t offset, void *data, size_t size)
{
	uint32_t word;
	size_t within = offset % sizeof(word);

	memset(data, 0, size);
	if (offset >= MMIO_SIZE || within + size > sizeof(word))
		return;
	word = __atomic_load_n(&mmio->mirror[offset / sizeof(word)], __ATOMIC_ACQUIRE);
	memcpy(data, (const char *)&word + within, size);
}

void mmio_write(struct mmio *mmio, uint64_t offset, const void *data, size_t size)
{
	uint32_t value;

	if (size != sizeof(value) || offset == VIRTIO_MMIO_INTERRUPT_ACK)
		return;
	if (offset == VIRTIO_MMIO_QUEUE_NOTIFY) {
		if (!device_run_briefly(mmio->device))
			eventfd_write(mmio->kick_fd, 1);
		return;
	}
	memcpy(&value, data, size);
	pthread_mutex_lock(&mmio->device->lock);
	write_register(mmio, offset, value);
	reflect(mmio);
	pthread_mutex_unlock(&mmio->device->lock);
}

void mmio_save(const struct mmio *mmio, struct mmio_state *state)
{
	memset(state, 0, sizeof(*state));
	state->registers = mmio->registers;
	state->features = mmio->device->features;
	for (size_t i = 0; i < DEVICE_QUEUE_LIMIT; i++) {
		state->layouts[i] = mmio->device->queues[i].layout;
		state->next_available[i] = mmio->device->queues[i].next_available;
	}
}

void mmio_restore(struct mmio *mmio, const struct mmio_state *state)
{
	struct device *device = mmio->device;

	mmio->registers = state->registers;
	device->features = state->features & device->offered_features;
	for (size_t i = 0; i < device->type->queue_count; i++) {
		device->queues[i].layout = state->layouts[i];
		device->queues[i].next_available = state->next_available[i];
	}
	reflect(mmio);
	switch_queues(mmio);
}
