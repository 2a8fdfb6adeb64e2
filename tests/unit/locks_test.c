#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/file.h>

#include "tests/unit/client.h"
#include "tests/unit/driver.h"
#include "vmm/fs/waiters.h"
#include "vmm/virtio/devices.h"

#define CLIENT(descriptors)               \
	AUTO_CLIENT storage = {};         \
	struct client *client = &storage; \
	client_open(client, 100, descriptors)

#define END INT64_MAX
#define SQLITE_SHARED 0x40000002, 0x40000002 + 509

/* A process in the guest, with one open file. Its handle is also its number. */
struct holder {
	struct client *client;
	uint64_t node;
	uint64_t handle;
};

static struct holder open_as(struct client *client, const char *path, uint32_t flags)
{
	uint64_t node = client_find(client, path);

	assert_int_equal(client_open_node(client, node, flags), 0);
	return (struct holder){ client, node, client->reply.open.fh };
}

static int call(struct holder who, uint32_t opcode, uint32_t flags, int type, uint64_t start,
		uint64_t end)
{
	struct fuse_lk_in in = {
		who.handle, who.handle, { start, end, (uint32_t)type, (uint32_t)who.handle }, flags
	};

	return client_call(who.client, opcode, who.node, &in, sizeof(in), NULL, 0);
}

static int lock(struct holder who, int type, uint64_t start, uint64_t end)
{
	return call(who, FUSE_SETLK, 0, type, start, end);
}

static int wait_for(struct holder who, uint64_t byte)
{
	return call(who, FUSE_SETLKW, 0, F_WRLCK, byte, byte);
}

static int lock_file(struct holder who, int type)
{
	return call(who, FUSE_SETLK, FUSE_LK_FLOCK, type, 0, END);
}

static void flush(struct holder who)
{
	struct fuse_flush_in in = { .fh = who.handle, .lock_owner = who.handle };

	assert_int_equal(client_call(who.client, FUSE_FLUSH, who.node, &in, sizeof(in), NULL, 0),
			 0);
}

static void release(struct holder who)
{
	struct fuse_release_in in = { .fh = who.handle };

	assert_int_equal(client_call(who.client, FUSE_RELEASE, who.node, &in, sizeof(in), NULL, 0),
			 0);
}

static int host_lock(int fd, int type, uint64_t start, uint64_t end)
{
	struct flock range = { (short)type, SEEK_SET, (off_t)start,
			       end == END ? 0 : (off_t)(end - start + 1) };

	return or_errno(fcntl(fd, F_OFD_SETLK, &range));
}

static int host_sees(const char *path, off_t byte)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY);
	struct flock range = { F_WRLCK, SEEK_SET, byte, 1 };

	assert_int_equal(fcntl(fd, F_OFD_GETLK, &range), 0);
	return range.l_type;
}

static int host_sees_flock(const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY);

	if (flock(fd, LOCK_SH | LOCK_NB) < 0)
		return F_WRLCK;
	return flock(fd, LOCK_EX | LOCK_NB) < 0 ? F_RDLCK : F_UNLCK;
}

static struct server_answer await_answer(struct client *client)
{
	struct pollfd timer = { server_timer_fd(client->server), POLLIN };
	struct server_answer answer;

	while (!server_take_answer(client->server, &answer)) {
		assert_int_equal(poll(&timer, 1, -1), 1);
		server_poll(client->server);
	}
	return answer;
}

static void assert_answered(struct client *client, uint32_t ticket, int error)
{
	struct server_answer answer = await_answer(client);

	assert_int_equal(answer.ticket, ticket);
	assert_int_equal(answer.reply.header.unique, ticket);
	assert_int_equal(answer.reply.header.error, error);
}

static int ask_for_work(struct client *client, const struct lock_work *done)
{
	struct fuse_ioctl_in in = { .cmd = LOCK_WORK_IOCTL };

	return client_call(client, FUSE_IOCTL, FUSE_ROOT_ID, &in, sizeof(in), done, sizeof(*done));
}

/* As guest-init would, for the last request. It then waits for more. */
static void refresh(struct client *client, const char *path)
{
	uint32_t ticket = client->ticket;
	struct server_answer answer;

	if (!client->is_root) {
		client->is_root = true;
		assert_int_equal(ask_for_work(client, &(struct lock_work){}), CLIENT_DEFERRED);
	}
	answer = await_answer(client);
	assert_string_equal(answer.reply.work.stale, path);
	assert_false(server_take_answer(client->server, &(struct server_answer){}));
	assert_int_equal(ask_for_work(client, &answer.reply.work), CLIENT_DEFERRED);
	assert_answered(client, ticket, 0);
}

/* The last owner is on the host. On the file "model", Linux keeps the locks of them all. */
static void random_locks_come_out_as_in_linux(void **state UNUSED)
{
	enum {
		OWNERS = 4,
		BYTES = 12
	};
	CLIENT(10);
	struct holder holders[OWNERS - 1];
	int models[OWNERS];
	uint64_t seed = 1;

	put_text("workspace/file", "");
	put_text("model", "");
	FOR_EACH(holder, holders)
		*holder = open_as(client, "file", O_RDWR);
	FOR_EACH(fd, models)
		*fd = open("model", O_RDWR);

	AUTO_CLOSE int host = open("workspace/file", O_RDWR);

	for (int step = 0; step < 5000; step++) {
		uint32_t owner = random_below(&seed, OWNERS);
		int type = (int)random_below(&seed, 4);
		uint64_t start = random_below(&seed, BYTES), end = start + random_below(&seed, 5);

		type = MIN(type, F_UNLCK);
		end = end >= BYTES ? END : end;
		assert_int_equal(owner == OWNERS - 1 ? host_lock(host, type, start, end)
						     : lock(holders[owner], type, start, end),
				 host_lock(models[owner], type, start, end));
		if (owner < OWNERS - 1 && random_below(&seed, 20) == 0) {
			flush(holders[owner]);
			host_lock(models[owner], F_UNLCK, 0, END);
		}
		for (off_t byte = 0; byte <= BYTES; byte++)
			assert_int_equal(host_sees("workspace/file", byte),
					 host_sees("model", byte));
	}
	FOR_EACH(fd, models)
		close(*fd);
}

static void a_lock_names_its_holder_and_ends_with_a_close_or_a_reset(void **state UNUSED)
{
	CLIENT(10);

	put_text("workspace/file", "");

	struct holder one = open_as(client, "file", O_RDWR), two = open_as(client, "file", O_RDWR);
	AUTO_CLOSE int host = open("workspace/file", O_RDWR);

	assert_int_equal(lock(one, F_WRLCK, 0, 4) | lock(one, F_WRLCK, 5, 9), 0);
	assert_int_equal(lock_file(one, F_WRLCK) | host_lock(host, F_RDLCK, 20, END), 0);
	assert_int_equal(call(two, FUSE_GETLK, 0, F_RDLCK, 7, 7), 0);
	assert_memory_equal(&client->reply.lock,
			    (&(struct fuse_file_lock){ 0, 9, F_WRLCK, (uint32_t)one.handle }),
			    sizeof(struct fuse_file_lock));
	assert_int_equal(call(two, FUSE_GETLK, 0, F_WRLCK, 10, 30), 0);
	assert_memory_equal(&client->reply.lock, (&(struct fuse_file_lock){ 20, END, F_RDLCK }),
			    sizeof(struct fuse_file_lock));
	flush(one);
	assert_int_equal(host_sees("workspace/file", 0), F_UNLCK);
	assert_int_equal(lock_file(two, F_RDLCK), -EAGAIN);
	release(one);
	assert_int_equal(lock_file(two, F_RDLCK) | lock(two, F_WRLCK, 0, 0), 0);
	assert_int_equal(host_sees_flock("workspace/file"), F_RDLCK);
	assert_int_equal(wait_for(two, 20), CLIENT_DEFERRED);
	server_reset(client->server);
	assert_answered(client, client->ticket, -EIO);
	assert_int_equal(host_sees_flock("workspace/file"), F_UNLCK);
	assert_int_equal(host_sees("workspace/file", 0), F_UNLCK);
}

static void a_waiter_gets_its_lock_or_is_interrupted(void **state UNUSED)
{
	CLIENT(10);

	put_text("workspace/file", "");

	struct holder one = open_as(client, "file", O_RDWR), two = open_as(client, "file", O_RDWR);
	AUTO_CLOSE int host = open("workspace/file", O_RDWR);

	assert_int_equal(host_lock(host, F_WRLCK, 0, 0) | wait_for(two, 1), 0);
	assert_int_equal(wait_for(one, 0), CLIENT_DEFERRED);
	host_lock(host, F_UNLCK, 0, 0);
	assert_answered(client, client->ticket, 0);

	client->pid = 77;
	assert_int_equal(wait_for(one, 1), CLIENT_DEFERRED);

	uint32_t ticket = client->ticket;

	assert_int_equal(wait_for(two, 0), -EDEADLK);
	assert_int_equal(ask_for_work(client, &(struct lock_work){}), -ENOTTY);
	client->is_root = true;
	assert_int_equal(ask_for_work(client, &(struct lock_work){}), CLIENT_DEFERRED);

	struct lock_work work = await_answer(client).reply.work;

	assert_int_equal(work.waiters[0].thread, 77);
	work.waiters[0].is_interrupted = true;
	assert_int_equal(ask_for_work(client, &work), CLIENT_DEFERRED);
	assert_answered(client, ticket, -EINTR);
	assert_int_equal(ask_for_work(client, &work), -EBUSY);
}

static void a_lock_is_answered_once_the_cache_is_fresh(void **state UNUSED)
{
	CLIENT(10);

	put_text("workspace/file", "old");

	struct holder one = open_as(client, "file", O_RDWR), two = open_as(client, "file", O_RDWR);

	assert_int_equal(lock(one, F_RDLCK, 0, END), CLIENT_DEFERRED);
	refresh(client, "workspace/file");
	assert_int_equal(lock(two, F_RDLCK, 0, 1), 0);
	flush(one);
	flush(two);
	put_text("workspace/file", "new");
	assert_int_equal(lock_file(one, F_WRLCK), CLIENT_DEFERRED);
	refresh(client, "workspace/file");
}

static void what_cannot_be_written_gets_no_write_lock_on_the_host(void **state UNUSED)
{
	static const char *const names[] = { "CLAUDE.md", "link" };
	CLIENT(20);

	put_text("workspace/CLAUDE.md", "");
	put_text("workspace/notes", "");
	put_text("outside", "");
	assert_int_equal(link("outside", "workspace/link"), 0);
	FOR_EACH(name, names) {
		struct holder one = open_as(client, *name, O_RDONLY),
			      two = open_as(client, *name, O_RDONLY);
		AUTO_FREE char *path = xformat("workspace/%s", *name);

		assert_int_equal(lock(one, F_WRLCK, 0, END), -EBADF);
		assert_int_equal(lock(one, F_RDLCK, SQLITE_SHARED) | lock_file(one, F_WRLCK), 0);
		assert_int_equal(lock_file(two, F_RDLCK), -EAGAIN);
		assert_int_equal(host_sees_flock(path), F_RDLCK);
	}

	struct holder notes = open_as(client, "notes", O_RDWR);

	assert_int_equal(lock_file(notes, F_WRLCK) | lock(notes, F_WRLCK, 0, 0), 0);
	assert_int_equal(host_sees_flock("workspace/notes"), F_WRLCK);
	assert_int_equal(rename("workspace/notes", "workspace/AGENTS.md"), 0);
	assert_int_equal(lock(notes, F_WRLCK, 1, 1), -ESTALE);
	assert_int_equal(lock_file(open_as(client, "", O_RDONLY), F_RDLCK), -EBADF);
	assert_int_equal(lock(notes, 3, 0, 0), -EINVAL);
	assert_int_equal(lock(notes, F_RDLCK, 1, 0), -EINVAL);
	assert_int_equal(lock(notes, F_RDLCK, 0, UINT64_MAX), -EINVAL);
}

static void a_lock_outlasts_eviction_reopening_and_a_copy(void **state UNUSED)
{
	CLIENT(4);

	put_text("workspace/file", "");

	struct holder reader = open_as(client, "file", O_RDONLY);

	assert_int_equal(lock(reader, F_RDLCK, 0, 0) | lock_file(reader, F_WRLCK), 0);

	struct holder writer = open_as(client, "file", O_RDWR);

	assert_int_equal(lock(writer, F_WRLCK, 1, 1), 0);
	for (char name[] = "workspace/a"; name[10] < 'f'; name[10]++) {
		put_text(name, "");
		assert_int_equal(lock_file(open_as(client, name + 10, O_RDONLY), F_RDLCK), -ENOLCK);
	}
	assert_int_equal(link("workspace/file", "outside"), 0);
	assert_int_equal(client_write(client, writer.node, 0, "copied"), 0);
	assert_file_holds("outside", "");
	assert_int_equal(host_sees("outside", 1), F_UNLCK);
	assert_int_equal(host_sees("workspace/file", 0), F_RDLCK);
	assert_int_equal(host_sees("workspace/file", 1), F_WRLCK);
	assert_int_equal(host_sees_flock("workspace/file"), F_WRLCK);
	release(reader);
	assert_int_equal(host_sees_flock("workspace/file"), F_UNLCK);
	assert_int_equal(lock_file(open_as(client, "a", O_RDONLY), F_RDLCK), 0);
}

static void ranges_and_waiters_are_bounded(void **state UNUSED)
{
	CLIENT(10);

	put_text("workspace/file", "");

	struct holder one = open_as(client, "file", O_RDWR), two = open_as(client, "file", O_RDWR);

	assert_int_equal(lock(one, F_WRLCK, 0, 2), 0);
	for (int i = 0; i < BLOCKED_LIMIT; i++)
		assert_int_equal(wait_for(two, 0), CLIENT_DEFERRED);
	assert_int_equal(wait_for(two, 0), -ENOLCK);
	for (uint64_t i = 1; i < LOCK_LIMIT; i++)
		assert_int_equal(lock(one, F_RDLCK, 4 * i, 4 * i), 0);
	assert_int_equal(lock(one, F_RDLCK, END, END), -ENOLCK);
	assert_int_equal(lock(one, F_UNLCK, 1, 1), -ENOLCK);
	assert_int_equal(lock(one, F_UNLCK, 4, 4) | lock(one, F_RDLCK, END, END), 0);
}

static void a_database_that_may_be_in_wal_mode_is_kept_to_one_side(void **state UNUSED)
{
	static const struct {
		char header[21];
		int seen;
	} cases[] = { { "SQLite format 3\0\20\0\1\1", F_RDLCK },
		      { "SQLite format 3\0\20\0\2\2", F_WRLCK },
		      { "encrypted, who knows", F_WRLCK } };

	FOR_EACH(each, cases) {
		CLIENT(10);

		assert_true(write_file("workspace/db", each->header, sizeof(each->header), 0644));
		put_text("workspace/db-shm", "");

		struct holder one = open_as(client, "db", O_RDONLY),
			      two = open_as(client, "db", O_RDONLY);

		assert_int_equal(lock(one, F_RDLCK, SQLITE_SHARED), CLIENT_DEFERRED);
		refresh(client, "workspace/db");
		assert_int_equal(lock(two, F_RDLCK, SQLITE_SHARED), 0);
		assert_true(lock(two, F_RDLCK, 0, END) >= 0);
		flush(two);
		assert_int_equal(host_sees("workspace/db", 0x40000002), each->seen);
		assert_int_equal(lock(open_as(client, "db-shm", O_RDWR), F_RDLCK, 128, 128), 0);
		assert_int_equal(host_sees("workspace/db-shm", 128), F_WRLCK);
	}
}

static void submit_flock(struct driver *driver, struct holder who, uint64_t address)
{
	struct {
		struct fuse_in_header header;
		struct fuse_lk_in in;
	} request = { { .opcode = FUSE_SETLKW, .unique = address, .nodeid = who.node },
		      { who.handle, who.handle, { 0, END, F_WRLCK }, FUSE_LK_FLOCK } };

	memcpy(driver->ram + address, &request, sizeof(request));
	DRIVER_SUBMIT(driver, 1, { address, sizeof(request) },
		      { address + KIB, sizeof(struct fuse_out_header), true });
}

static void the_device_answers_a_waiter_out_of_turn_and_not_after_a_reset(void **state UNUSED)
{
	static struct driver *volatile kept; /* a device lives as long as the process */
	CLIENT(10);
	struct driver *driver = kept = driver_create(fs_create(client->server));
	const struct vring_used *used = driver->rings[1].used;

	put_text("workspace/held", "");
	put_text("workspace/free", "");

	AUTO_CLOSE int host = open("workspace/held", O_RDONLY);

	assert_int_equal(flock(host, LOCK_EX), 0);
	submit_flock(driver, open_as(client, "held", O_RDONLY), DRIVER_BUFFERS);
	submit_flock(driver, open_as(client, "free", O_RDONLY), MIB);
	assert_int_equal(used->idx, 1);
	assert_int_equal(used->ring[0].id, 2);
	assert_int_equal(flock(host, LOCK_UN), 0);
	while (used->idx == 1) {
		device_wait(driver->device);
		device_run(driver->device);
	}
	assert_int_equal(used->ring[1].id, 0);
	assert_int_equal(host_sees_flock("workspace/held"), F_WRLCK);

	submit_flock(driver, open_as(client, "held", O_RDONLY), DRIVER_BUFFERS);
	driver_restart(driver);
	device_run(driver->device);
	assert_int_equal(used->idx, 0);
	assert_int_equal(host_sees_flock("workspace/held"), F_UNLCK);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST_IN_FOLDER(random_locks_come_out_as_in_linux),
		TEST_IN_FOLDER(a_lock_names_its_holder_and_ends_with_a_close_or_a_reset),
		TEST_IN_FOLDER(a_waiter_gets_its_lock_or_is_interrupted),
		TEST_IN_FOLDER(a_lock_is_answered_once_the_cache_is_fresh),
		TEST_IN_FOLDER(what_cannot_be_written_gets_no_write_lock_on_the_host),
		TEST_IN_FOLDER(a_lock_outlasts_eviction_reopening_and_a_copy),
		TEST_IN_FOLDER(ranges_and_waiters_are_bounded),
		TEST_IN_FOLDER(a_database_that_may_be_in_wal_mode_is_kept_to_one_side),
		TEST_IN_FOLDER(the_device_answers_a_waiter_out_of_turn_and_not_after_a_reset),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
