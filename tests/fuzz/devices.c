/* A driver that does anything to a device's registers, rings and buffers. */
#include <fcntl.h>
#include <linux/virtio_mmio.h>
#include <linux/virtio_vsock.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "tests/fuzz/fuzz.h"
#include "tests/unit/client.h"
#include "tests/unit/driver.h"
#include "vmm/virtio/devices.h"

enum {
	DISK_SIZE = 64 * KIB,
	USED_MEMORY = 2 * DRIVER_BUFFERS, /* what the input can fill */
};

/* Devices live as long as the process. */
struct subject {
	struct driver *driver;
	int peer;   /* the host's end of its socket, or -1 */
	int stream; /* of the last that vsock was offered, or -1 */
	int disk;   /* or -1 */
};

static struct subject with_disk(enum block_kind kind)
{
	/* Only a disk that is not in memory gets a ring. */
	int fd = kind == BLOCK_READ_ONLY ? open("/var/tmp", O_TMPFILE | O_RDWR, 0600)
					 : memfd_create("disk", 0);

	assert_int_equal(ftruncate(fd, DISK_SIZE), 0);
	return (struct subject){ driver_create(block_create(fd, kind)), -1, -1, fd };
}

static struct subject plain(struct device *device, int peer)
{
	return (struct subject){ driver_create(device), peer, -1, -1 };
}

static struct subject *find_subject(size_t choice)
{
	static struct subject subjects[9];
	static struct client client;
	int frames[2], link[2], streams[GUEST_PORT_COUNT], pair[2];

	if (subjects[0].driver)
		return &subjects[choice % ARRAY_SIZE(subjects)];
	make_socket_pair(SOCK_SEQPACKET | SOCK_NONBLOCK, frames);
	make_socket_pair(SOCK_SEQPACKET | SOCK_NONBLOCK, link);
	FOR_EACH(stream, streams) {
		make_socket_pair(SOCK_STREAM, pair);
		*stream = pair[0];
	}
	/* The fuse fuzzer has the requests; here is only their way through the queue. */
	client.sharing.protection.read_only = true;
	client_open(&client, 100, 10);
	set_nonblocking(client.reports.fd);
	subjects[0] = plain(rng_create(), -1);
	subjects[1] = plain(balloon_create(), -1);
	subjects[2] = plain(console_create(open("/dev/null", O_WRONLY)), -1);
	subjects[3] = plain(net_create(frames[0]), frames[1]);
	subjects[4] = plain(vsock_create(streams, link[0]), link[1]);
	subjects[5] = plain(fs_create(client.server), -1);
	subjects[6] = with_disk(BLOCK_READ_ONLY);
	subjects[7] = with_disk(BLOCK_SCRATCH);
	subjects[8] = with_disk(BLOCK_LASTING);
	return &subjects[choice % ARRAY_SIZE(subjects)];
}

static unsigned choose_queue(const struct driver *driver, struct input *input)
{
	return (unsigned)input_number(input, 1) % driver->device->type->queue_count;
}

static void write_register(struct subject *subject, struct input *input)
{
	uint64_t offset = input_number(input, 1);
	uint32_t value = (uint32_t)input_number(input, 4);

	driver_read(subject->driver, value);
	driver_write(subject->driver, offset, value);
	device_run(subject->driver->device);
}

/* The rings are in the first pages, and the buffers after them. */
static void write_memory(struct subject *subject, struct input *input)
{
	size_t address = input_number(input, 2) * 2;
	struct input bytes = input_bytes(input, input_number(input, 1));

	memcpy(subject->driver->ram + address, bytes.data, MIN(bytes.size, USED_MEMORY - address));
}

static void offer(struct subject *subject, struct input *input)
{
	unsigned queue = choose_queue(subject->driver, input);

	driver_offer(subject->driver, queue, (uint16_t)input_number(input, 1));
}

/* A sound chain: these bytes in two parts, and then room for an answer in two. */
static void submit_bytes(struct subject *subject, unsigned queue, struct input bytes,
			 struct input *input)
{
	uint32_t first = (uint32_t)input_number(input, 1) % ((uint32_t)bytes.size + 1);
	uint32_t more = (uint32_t)input_number(input, 1) * 512;
	uint32_t room = (uint32_t)input_number(input, 2), last = (uint32_t)input_number(input, 1);

	memcpy(subject->driver->ram + DRIVER_BUFFERS, bytes.data, bytes.size);
	DRIVER_SUBMIT(subject->driver, queue, { DRIVER_BUFFERS, first },
		      { DRIVER_BUFFERS + first, (uint32_t)bytes.size - first + more },
		      { MIB, room, true }, { DRIVER_MEMORY - last, last, true });
}

static void submit(struct subject *subject, struct input *input)
{
	unsigned queue = choose_queue(subject->driver, input);

	submit_bytes(subject, queue, input_bytes(input, input_number(input, 1)), input);
}

static void submit_packet(struct subject *subject, struct input *input)
{
	static const uint32_t ports[] = { GUEST_STREAM_FIRST, GUEST_SERVICE_READ, 0, 99 };
	struct virtio_vsock_hdr header = { .dst_cid = 2, .type = VIRTIO_VSOCK_TYPE_STREAM };

	header.dst_port = GUEST_PORT_BASE + INPUT_CHOICE(input, ports);
	header.op = (uint16_t)input_number(input, 1) % 8;
	header.flags = (uint32_t)input_number(input, 1);
	header.len = (uint32_t)input_number(input, 2);
	header.buf_alloc = (uint32_t)input_number(input, 2);
	header.fwd_cnt = (uint32_t)input_number(input, 1);
	submit_bytes(subject, choose_queue(subject->driver, input),
		     (struct input){ (const uint8_t *)&header, sizeof(header) }, input);
}

/* For net a frame. For vsock a stream, which then gets the bytes. */
static void speak_as_host(struct subject *subject, struct input *input)
{
	struct input bytes = input_bytes(input, input_number(input, 1));
	int pair[2];

	if (equal(subject->driver->device->type->name, "vsock") && subject->stream < 0) {
		make_socket_pair(SOCK_STREAM | SOCK_NONBLOCK, pair);
		send_with_fd(subject->peer, &(uint32_t){ GUEST_STREAM_FIRST }, sizeof(uint32_t),
			     pair[0]);
		close(pair[0]);
		subject->stream = pair[1];
	}
	send(subject->stream >= 0 ? subject->stream : subject->peer, bytes.data, bytes.size, 0);
	if (bytes.size == 0)
		close_fd(&subject->stream);
	device_run(subject->driver->device);
}

static void restart(struct subject *subject, struct input *input)
{
	subject->driver->declined = input_number(input, 4);
	driver_restart(subject->driver);
}

/* From now on a kick comes first, and brief requests are served in it. */
static void kick_first(struct subject *subject, struct input *input UNUSED)
{
	subject->driver->device->prepared = true;
}

/* As a snapshot would be, had these bytes of it been damaged. */
static void restore(struct subject *subject, struct input *input)
{
	struct mmio_state state;
	size_t offset = input_number(input, 1) % sizeof(state);
	struct input bytes = input_bytes(input, input_number(input, 1) % (sizeof(state) - offset));

	mmio_save(&subject->driver->mmio, &state);
	memcpy((char *)&state + offset, bytes.data, bytes.size);
	mmio_restore(&subject->driver->mmio, &state);
}

void fuzz_devices(struct input *input)
{
	static void (*const steps[])(struct subject *, struct input *) = {
		write_register, write_memory, offer,	  submit, submit_packet,
		speak_as_host,	restart,      kick_first, restore
	};
	static const uint8_t zeros[DISK_SIZE];
	struct subject *subject = find_subject(input_number(input, 1));
	struct driver *driver = subject->driver;
	uint8_t content[DISK_SIZE + 1];

	while (input->size > 0)
		INPUT_CHOICE(input, steps)(subject, input);

	close_fd(&subject->stream);
	drain(subject->peer);
	memset(driver->ram, 0, USED_MEMORY);
	driver->declined = 0;
	driver->device->prepared = false;
	driver_restart(driver);
	device_run(driver->device);
	assert_false(driver_read(driver, VIRTIO_MMIO_STATUS) & VIRTIO_CONFIG_S_NEEDS_RESET);
	if (subject->disk >= 0)
		assert_int_equal(pread(subject->disk, content, sizeof(content), 0), DISK_SIZE);
	if (subject == find_subject(6))
		assert_memory_equal(content, zeros, DISK_SIZE);
}
