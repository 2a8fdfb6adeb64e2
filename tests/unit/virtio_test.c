#include <fcntl.h>
#include <linux/virtio_blk.h>
#include <linux/virtio_mmio.h>
#include <linux/virtio_net.h>
#include <linux/virtio_vsock.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "tests/unit/driver.h"
#include "tests/unit/support.h"
#include "vmm/virtio/devices.h"

enum {
	DATA = DRIVER_BUFFERS,
	HEADER = 1 * MIB,
	STATUS = HEADER + 4 * KIB,
	NEXT = VRING_DESC_F_NEXT,
	WRITE = VRING_DESC_F_WRITE,
	INDIRECT = VRING_DESC_F_INDIRECT,
};

/* Devices live as long as the process, so they are kept where the leak checker finds them. */
static struct driver *drive(struct device *device)
{
	static struct driver *volatile kept[32];
	static size_t count;

	return kept[count++] = driver_create(device);
}

static bool needs_reset(struct driver *driver)
{
	return driver_read(driver, VIRTIO_MMIO_STATUS) & VIRTIO_CONFIG_S_NEEDS_RESET;
}

static void assert_rng_works(struct driver *driver)
{
	DRIVER_SUBMIT(driver, 0, { DRIVER_MEMORY - 16, 16, true });
	assert_false(needs_reset(driver));
	assert_int_equal(driver->rings[0].used->idx, 1);
	assert_int_equal(driver->rings[0].used->ring[0].len, 16);
}

static void a_malformed_chain_stops_the_device_until_it_is_reset(void **state UNUSED)
{
	static const struct vring_desc chains[][2] = {
		{ { DATA, 1, WRITE | NEXT, 1 }, { DATA, 1, WRITE | NEXT, 0 } }, /* a loop */
		{ { DATA, 0, NEXT, 0 } },					/* an empty loop */
		{ { DATA, 1, WRITE | NEXT, DRIVER_QUEUE_SIZE } },
		{ { DRIVER_MEMORY - 1, 2, WRITE } },
		{ { UINT64_MAX, 2, WRITE } },
		{ { DATA, UINT32_MAX, WRITE } },
		{ { DATA, 1, WRITE | NEXT, 1 }, { DATA, 1, 0 } },
		{ { 0, 16, INDIRECT } }, /* a table that holds itself */
		{ { DATA, 0, INDIRECT } },
		{ { DATA, 17, INDIRECT } },
		{ { DATA, 16, INDIRECT | NEXT } },
		{ { DRIVER_MEMORY - 16, 32, INDIRECT } },
	};
	struct driver *driver = drive(rng_create());

	FOR_EACH(chain, chains) {
		memcpy(driver->rings[0].desc, *chain, sizeof(*chain));
		driver_offer(driver, 0, 0);
		assert_true(needs_reset(driver));
		DRIVER_SUBMIT(driver, 0, { DATA, 16, true });
		assert_int_equal(driver->rings[0].used->idx, 0);
		driver_restart(driver);
		assert_rng_works(driver);
		driver_restart(driver);
	}
	driver_offer(driver, 0, DRIVER_QUEUE_SIZE);
	assert_true(needs_reset(driver));
	driver_restart(driver);
	driver->rings[0].avail->idx = DRIVER_QUEUE_SIZE;
	driver_offer(driver, 0, 0);
	assert_true(needs_reset(driver));
}

static void a_ring_is_checked_when_it_starts_and_cannot_be_moved_after(void **state UNUSED)
{
	static const uint32_t changes[][2] = {
		{ VIRTIO_MMIO_QUEUE_NUM, 0 },
		{ VIRTIO_MMIO_QUEUE_NUM, 24 },
		{ VIRTIO_MMIO_QUEUE_NUM, 0x10010 },
		{ VIRTIO_MMIO_QUEUE_USED_LOW, DRIVER_MEMORY - 132 },
		{ VIRTIO_MMIO_QUEUE_AVAIL_LOW, 1025 },
		{ VIRTIO_MMIO_QUEUE_DESC_HIGH, 1 },
	};
	struct driver *driver = drive(rng_create());

	FOR_EACH(change, changes) {
		driver_write(driver, (*change)[0], (*change)[1]);
		assert_rng_works(driver);
		driver_write(driver, VIRTIO_MMIO_QUEUE_READY, 1);
		device_run(driver->device);
		assert_true(needs_reset(driver));
		driver_restart(driver);
	}
}

static void a_device_waits_for_its_driver_and_interrupts_it_when_broken(void **state UNUSED)
{
	struct driver *driver = drive(rng_create());

	driver_write(driver, VIRTIO_MMIO_STATUS, VIRTIO_CONFIG_S_FEATURES_OK);
	DRIVER_SUBMIT(driver, 0, { DATA, 16, true });
	assert_int_equal(driver->rings[0].used->idx, 0);
	assert_int_equal(driver_read(driver, VIRTIO_MMIO_INTERRUPT_STATUS), 0);
	driver_write(driver, VIRTIO_MMIO_STATUS,
		     VIRTIO_CONFIG_S_FEATURES_OK | VIRTIO_CONFIG_S_DRIVER_OK);
	device_run(driver->device);
	assert_int_equal(driver->rings[0].used->idx, 1);
	assert_int_equal(driver_read(driver, VIRTIO_MMIO_INTERRUPT_STATUS), VIRTIO_MMIO_INT_VRING);
	driver_offer(driver, 0, DRIVER_QUEUE_SIZE);
	assert_true(driver_read(driver, VIRTIO_MMIO_INTERRUPT_STATUS) & VIRTIO_MMIO_INT_CONFIG);
}

static void overlapping_buffers_and_a_repeated_head_harm_only_the_guest(void **state UNUSED)
{
	struct driver *driver = drive(rng_create());

	DRIVER_SUBMIT(driver, 0, { DATA, 16, true }, { DATA + 8, 16, true });
	driver_offer(driver, 0, 0);
	assert_int_equal(driver->rings[0].used->idx, 2);
	assert_int_equal(driver->rings[0].used->ring[1].len, 32);
	/* The answer goes over the descriptors that are being read. */
	DRIVER_SUBMIT(driver, 0, { 0, 128, true }, { 128, 128, true });
	assert_int_equal(driver->rings[0].used->idx, 3);
	driver_restart(driver);
	assert_rng_works(driver);
}

static uint8_t block_request(struct driver *driver, uint32_t type, uint64_t sector, uint32_t size)
{
	struct virtio_blk_outhdr header = { .type = type, .sector = sector };

	memcpy(driver->ram + HEADER, &header, sizeof(header));
	driver->ram[STATUS] = 0xff;
	DRIVER_SUBMIT(driver, 0, { HEADER, sizeof(header) },
		      { DATA, size, type == VIRTIO_BLK_T_IN }, { STATUS, 1, true });
	return driver->ram[STATUS];
}

static void a_disk_is_read_and_written_within_its_bounds(void **state UNUSED)
{
	int fd = open("disk", O_RDWR | O_CREAT, 0600);
	char seen[512];

	assert_int_equal(ftruncate(fd, 4096), 0);

	struct driver *disk = drive(block_create(fd, BLOCK_SCRATCH)),
		      *image = drive(block_create(fd, BLOCK_READ_ONLY));

	memset(disk->ram + DATA, 'x', 1024);
	assert_int_equal(block_request(disk, VIRTIO_BLK_T_OUT, 7, 512), VIRTIO_BLK_S_OK);
	assert_int_equal(block_request(disk, VIRTIO_BLK_T_OUT, 7, 1024), VIRTIO_BLK_S_IOERR);
	assert_int_equal(block_request(disk, VIRTIO_BLK_T_OUT, BIT(55), 512), VIRTIO_BLK_S_IOERR);
	assert_int_equal(block_request(disk, VIRTIO_BLK_T_OUT, 0, 100), VIRTIO_BLK_S_IOERR);
	assert_int_equal(block_request(disk, VIRTIO_BLK_T_DISCARD, 0, 512), VIRTIO_BLK_S_UNSUPP);
	assert_int_equal(block_request(image, VIRTIO_BLK_T_OUT, 7, 512), VIRTIO_BLK_S_IOERR);
	assert_int_equal(block_request(image, VIRTIO_BLK_T_IN, 7, 512), VIRTIO_BLK_S_OK);
	assert_int_equal(image->rings[0].used->ring[1].len, 513);
	assert_memory_equal(image->ram + DATA, disk->ram + DATA, 512);
	assert_int_equal(lseek(fd, 0, SEEK_END), 4096);
	assert_int_equal(pread(fd, seen, sizeof(seen), 3584), sizeof(seen));
	assert_memory_equal(seen, disk->ram + DATA, sizeof(seen));
}

static void a_disk_of_two_files_is_read_within_each_and_a_blank_one_not_at_all(void **state UNUSED)
{
	char content[2][KIB];

	memset(content[0], 'a', KIB);
	memset(content[1], 'b', KIB);

	struct device *device =
		block_create(make_sealed_file("a", content[0], KIB), BLOCK_READ_ONLY);

	block_append(device, make_sealed_file("b", content[1], KIB));

	struct driver *disk = drive(device);

	for (uint64_t i = 0; i < 2; i++) {
		assert_int_equal(block_request(disk, VIRTIO_BLK_T_IN, 2 * i, KIB), VIRTIO_BLK_S_OK);
		assert_memory_equal(disk->ram + DATA, content[i], KIB);
		assert_int_equal(block_request(disk, VIRTIO_BLK_T_IN, 2 * i + 1, KIB),
				 VIRTIO_BLK_S_IOERR);
	}
	block_set_blank(device, true);
	assert_int_equal(block_request(disk, VIRTIO_BLK_T_IN, 0, KIB), VIRTIO_BLK_S_OK);
	assert_memory_equal(disk->ram + DATA, (char[KIB]){}, KIB);
	assert_int_equal(block_request(disk, VIRTIO_BLK_T_OUT, 0, KIB), VIRTIO_BLK_S_IOERR);
}

static void notify_read(struct driver *driver, uint32_t size)
{
	const struct vring_desc chain[] = { { HEADER, sizeof(struct virtio_blk_outhdr), NEXT, 1 },
					    { DATA, size, WRITE | NEXT, 2 },
					    { STATUS, 1, WRITE } };

	memcpy(driver->rings[0].desc, chain, sizeof(chain));
	driver->rings[0].avail->idx++;
	driver_write(driver, VIRTIO_MMIO_QUEUE_NOTIFY, 0);
}

static void a_kick_serves_only_a_brief_request_and_a_reset_drops_one_that_waits(void **state UNUSED)
{
	int fd = memfd_create("disk", 0);

	assert_int_equal(ftruncate(fd, MIB), 0);

	struct driver *driver = drive(block_create(fd, BLOCK_SCRATCH));
	const struct vring_used *used = driver->rings[0].used;

	notify_read(driver, 512);
	assert_int_equal(used->idx, 0);
	driver->device->prepared = true;
	notify_read(driver, 512);
	assert_int_equal(used->idx, 2);

	memset(driver->ram + DATA, 'x', 256 * KIB);
	notify_read(driver, 256 * KIB);
	driver_write(driver, VIRTIO_MMIO_STATUS, 0);
	device_run(driver->device);
	assert_int_equal(used->idx, 2);
	assert_int_equal(driver->ram[DATA], 'x');
}

static void a_lasting_disk_flushes_and_discards_within_its_bounds(void **state UNUSED)
{
	static const struct virtio_blk_discard_write_zeroes beyond[] = { { 8, 9 },
									 { UINT64_MAX, 2 } };
	int fd = open("disk", O_RDWR | O_CREAT, 0600);
	char seen[8 * KIB];

	memset(seen, 'x', sizeof(seen));
	assert_true(write_all(fd, seen, sizeof(seen)));

	struct driver *disk = drive(block_create(fd, BLOCK_LASTING));

	FOR_EACH(range, beyond) {
		memcpy(disk->ram + DATA, range, sizeof(*range));
		assert_int_equal(block_request(disk, VIRTIO_BLK_T_DISCARD, 0, sizeof(*range)),
				 VIRTIO_BLK_S_IOERR);
	}
	memcpy(disk->ram + DATA, &(struct virtio_blk_discard_write_zeroes){ 8, 8, 1 },
	       sizeof(*beyond));
	assert_int_equal(block_request(disk, VIRTIO_BLK_T_DISCARD, 0, sizeof(*beyond)),
			 VIRTIO_BLK_S_UNSUPP);
	memcpy(disk->ram + DATA, &(struct virtio_blk_discard_write_zeroes){ 0, 8 },
	       sizeof(*beyond));
	assert_int_equal(block_request(disk, VIRTIO_BLK_T_DISCARD, 0, sizeof(*beyond)),
			 VIRTIO_BLK_S_OK);
	assert_int_equal(block_request(disk, VIRTIO_BLK_T_FLUSH, 0, 1), VIRTIO_BLK_S_OK);
	assert_int_equal(pread(fd, seen, sizeof(seen), 0), sizeof(seen));
	assert_true(seen[4 * KIB - 1] == '\0' && seen[4 * KIB] == 'x');
}

/* The filter stays for the rest of the process, so this test comes last. */
static void a_disk_works_where_io_uring_is_disabled(void **state)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

	assert_int_equal(
		seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(io_uring_setup), 0), 0);
	assert_int_equal(seccomp_load(filter), 0);
	seccomp_release(filter);
	assert_int_equal(or_errno(syscall(SYS_io_uring_setup, 1, NULL)), -EPERM);
	a_disk_is_read_and_written_within_its_bounds(state);
}

static void a_frame_waits_whole_until_the_guest_has_buffers_for_it(void **state UNUSED)
{
	struct virtio_net_hdr_v1 header;
	char frame[2500];
	int pair[2];

	make_socket_pair(SOCK_SEQPACKET, pair);

	struct driver *driver = drive(net_create(pair[0]));

	for (size_t i = 0; i < sizeof(frame); i++)
		frame[i] = (char)(i % 251);
	assert_true(write_all(pair[1], frame, sizeof(frame)));
	for (uint64_t i = 0; i < 3; i++) {
		assert_int_equal(driver->rings[0].used->idx, 0);
		DRIVER_SUBMIT(driver, 0, { DATA + i * 1000, 1000, true });
	}
	assert_int_equal(driver->rings[0].used->idx, 3);
	memcpy(&header, driver->ram + DATA, sizeof(header));
	assert_int_equal(header.num_buffers, 3);
	assert_memory_equal(driver->ram + DATA + sizeof(header), frame, sizeof(frame));

	/* A driver that does not merge buffers gets only what fits in one. */
	driver->declined = BIT(VIRTIO_NET_F_MRG_RXBUF);
	driver_restart(driver);
	assert_true(write_all(pair[1], frame, sizeof(frame)) && write_all(pair[1], frame, 100));
	DRIVER_SUBMIT(driver, 0, { DATA, 1000, true });
	assert_int_equal(driver->rings[0].used->ring[0].len, sizeof(header) + 100);
}

static void vsock_send(struct driver *driver, uint16_t operation, uint32_t from, uint32_t to,
		       uint32_t size)
{
	struct virtio_vsock_hdr header = {
		.src_cid = 3,
		.dst_cid = 2,
		.src_port = from,
		.dst_port = to,
		.len = size,
		.type = VIRTIO_VSOCK_TYPE_STREAM,
		.op = operation,
	};

	memcpy(driver->ram + HEADER, &header, sizeof(header));
	DRIVER_SUBMIT(driver, 1, { HEADER, sizeof(header) }, { DATA, size });
}

static uint16_t vsock_receive(struct driver *driver)
{
	struct virtio_vsock_hdr header = {};

	memcpy(driver->ram + STATUS, &header, sizeof(header));
	DRIVER_SUBMIT(driver, 0, { STATUS, 4096, true });
	memcpy(&header, driver->ram + STATUS, sizeof(header));
	return header.op;
}

static struct driver *drive_vsock(int *first_stream, int *link)
{
	int streams[GUEST_PORT_COUNT], pair[2];

	for (size_t i = GUEST_PORT_COUNT; i-- > 0;) {
		make_socket_pair(SOCK_STREAM, pair);
		streams[i] = pair[0];
		*first_stream = pair[1];
	}

	make_socket_pair(SOCK_SEQPACKET, pair);
	*link = pair[1];

	struct driver *driver = drive(vsock_create(streams, pair[0]));

	vsock_send(driver, VIRTIO_VSOCK_OP_REQUEST, 5, GUEST_PORT_BASE, 0);
	assert_int_equal(vsock_receive(driver), VIRTIO_VSOCK_OP_RESPONSE);
	return driver;
}

static void each_vsock_port_takes_one_connection_and_others_take_none(void **state UNUSED)
{
	int stream, link;
	struct driver *driver = drive_vsock(&stream, &link);
	char seen[8];

	vsock_send(driver, VIRTIO_VSOCK_OP_REQUEST, 6, GUEST_PORT_BASE, 0);
	assert_int_equal(vsock_receive(driver), VIRTIO_VSOCK_OP_RST);
	vsock_send(driver, VIRTIO_VSOCK_OP_REQUEST, 6, GUEST_PORT_BASE + GUEST_PORT_COUNT, 0);
	assert_int_equal(vsock_receive(driver), VIRTIO_VSOCK_OP_RST);
	vsock_send(driver, VIRTIO_VSOCK_OP_RW, 6, GUEST_PORT_BASE, 3);
	vsock_send(driver, VIRTIO_VSOCK_OP_RW, 5, GUEST_PORT_BASE, 2);
	assert_int_equal(read(stream, seen, sizeof(seen)), 2);
}

static void a_service_takes_connections_until_the_streams_run_out(void **state UNUSED)
{
	int stream, link, fds[PASSED_FD_LIMIT];
	struct driver *driver = drive_vsock(&stream, &link);
	uint32_t count = 0, service;
	struct rlimit files;

	/* It takes more descriptors than the usual 1,024. */
	assert_int_equal(getrlimit(RLIMIT_NOFILE, &files), 0);
	files.rlim_cur = files.rlim_max;
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &files), 0);
	for (;; count++) {
		vsock_send(driver, VIRTIO_VSOCK_OP_REQUEST, 100 + count,
			   GUEST_PORT_BASE + GUEST_SERVICE_READ, 0);
		if (vsock_receive(driver) != VIRTIO_VSOCK_OP_RESPONSE)
			break;
		assert_int_equal(receive_with_fds(link, &service, sizeof(service), fds),
				 sizeof(service));
		assert_int_equal(service, GUEST_SERVICE_READ);
	}
	assert_int_equal(count, 512 - GUEST_PORT_COUNT);
}

static void a_guest_that_ignores_its_credit_is_reset(void **state UNUSED)
{
	int stream, link;
	struct driver *driver = drive_vsock(&stream, &link);

	for (int i = 0; i < 256; i++)
		vsock_send(driver, VIRTIO_VSOCK_OP_RW, 5, GUEST_PORT_BASE, 64 * KIB);
	assert_int_equal(vsock_receive(driver), VIRTIO_VSOCK_OP_RST);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_malformed_chain_stops_the_device_until_it_is_reset),
		TEST(a_ring_is_checked_when_it_starts_and_cannot_be_moved_after),
		TEST(a_device_waits_for_its_driver_and_interrupts_it_when_broken),
		TEST(overlapping_buffers_and_a_repeated_head_harm_only_the_guest),
		TEST(a_kick_serves_only_a_brief_request_and_a_reset_drops_one_that_waits),
		TEST(a_frame_waits_whole_until_the_guest_has_buffers_for_it),
		TEST(each_vsock_port_takes_one_connection_and_others_take_none),
		TEST(a_service_takes_connections_until_the_streams_run_out),
		TEST(a_guest_that_ignores_its_credit_is_reset),
		TEST_IN_FOLDER(a_disk_is_read_and_written_within_its_bounds),
		TEST_IN_FOLDER(a_disk_of_two_files_is_read_within_each_and_a_blank_one_not_at_all),
		TEST_IN_FOLDER(a_lasting_disk_flushes_and_discards_within_its_bounds),
		TEST_IN_FOLDER(a_disk_works_where_io_uring_is_disabled),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
