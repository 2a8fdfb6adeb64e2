#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "base/disk.h"
#include "protocol/edits.h"
#include "protocol/journal.h"
#include "tests/unit/client.h"
#include "workspace/xattrs.h"

#define CLIENT(nodes, descriptors)        \
	AUTO_CLIENT storage = {};         \
	struct client *client = &storage; \
	client_open(client, nodes, descriptors)

static uint64_t open_path(struct client *client, const char *path, uint32_t flags)
{
	uint64_t node = client_find(client, path);

	assert_int_equal(client_open_node(client, node, flags), 0);
	return node;
}

static void forget(struct client *client, uint64_t node)
{
	struct fuse_forget_in in = { UINT64_MAX };

	client_call(client, FUSE_FORGET, node, &in, sizeof(in), NULL, 0);
}

static mode_t mode_of(const char *path)
{
	struct stat status;

	assert_int_equal(lstat(path, &status), 0);
	return status.st_mode & ALLPERMS;
}

static void a_name_is_one_component(void **state UNUSED)
{
	static const struct {
		const char *text;
		size_t size;
	} names[] = { { "..", 3 }, { ".", 2 },	  { "", 1 },  { "a/b", 4 },
		      { "/", 2 },  { "a\0b", 4 }, { "a", 1 }, { "", 0 } };
	CLIENT(100, 10);
	uint64_t workspace = client_find(client, "");

	put_text("workspace/a/b", "");
	assert_int_equal(client_call(client, FUSE_LOOKUP, workspace, NULL, 0, "a", 2), 0);
	FOR_EACH(name, names)
		assert_int_equal(client_call(client, FUSE_LOOKUP, workspace, NULL, 0, name->text,
					     name->size),
				 -EINVAL);
	assert_int_equal(client_call(client, FUSE_LOOKUP, 999, NULL, 0, "a", 2), -ESTALE);
	assert_int_equal(client_call(client, 9999, workspace, NULL, 0, NULL, 0), -ENOSYS);
}

static void a_symlink_is_never_followed(void **state UNUSED)
{
	struct fuse_mkdir_in folder = { .mode = 0755 };
	CLIENT(100, 10);

	put_text("outside/file", "kept");
	put_text("workspace/folder/file", "");
	assert_int_equal(client_symlink(client, "../outside/file", "link"), 0);

	uint64_t link = client_find(client, "link"), swapped = client_find(client, "folder");
	uint64_t file = client_find(client, "folder/file");

	assert_int_not_equal(client_open_node(client, link, O_RDWR), 0);
	assert_int_not_equal(
		client_setattr(client, link, (struct fuse_setattr_in){ .valid = FATTR_SIZE }), 0);
	assert_int_not_equal(
		client_setattr(client, link, (struct fuse_setattr_in){ .valid = FATTR_MODE }), 0);
	assert_int_equal(rename("workspace/folder", "moved"), 0);
	assert_int_equal(symlink("../outside", "workspace/folder"), 0);
	assert_int_equal(client_open_node(client, file, O_RDONLY), -ESTALE);
	assert_int_equal(
		client_call(client, FUSE_MKDIR, swapped, &folder, sizeof(folder), "new", 4),
		-ESTALE);
	assert_false(exists("outside/new") || exists("moved/new"));
	assert_file_holds("outside/file", "kept");
	assert_int_equal(mode_of("outside/file"), 0644);
}

/* Where nothing is watched, since nobody reads the reports during a request. */
static void *keep_swapping(void *done)
{
	while (!__atomic_load_n((bool *)done, __ATOMIC_RELAXED))
		renameat2(AT_FDCWD, "workspace/node_modules/a", AT_FDCWD, "way-out",
			  RENAME_EXCHANGE);
	return NULL;
}

static void nor_is_one_that_takes_a_folders_place_during_a_request(void **state UNUSED)
{
	struct fuse_mkdir_in folder = { .mode = 0755 };
	int made = 0, refused = 0;
	bool done = false;
	pthread_t thread;
	CLIENT(100, 10);

	put_text("outside/file", "kept");
	put_text("workspace/node_modules/a/file", "");
	assert_int_equal(symlink("../../outside", "way-out"), 0);

	uint64_t node = client_find(client, "node_modules/a");

	assert_int_equal(pthread_create(&thread, NULL, keep_swapping, &done), 0);
	while (made < 100 || refused < 100) {
		int error =
			client_call(client, FUSE_MKDIR, node, &folder, sizeof(folder), "new", 4);

		if (!error)
			forget(client, client->reply.entry.nodeid);
		made += error == 0;
		refused += error != 0 && error != -EEXIST;
		assert_false(exists("outside/new"));
		client_call(client, FUSE_RMDIR, node, NULL, 0, "new", 4);
		client_call(client, FUSE_UNLINK, node, NULL, 0, "file", 5);
	}
	__atomic_store_n(&done, true, __ATOMIC_RELAXED);
	pthread_join(thread, NULL);
	assert_file_holds("outside/file", "kept");
}

static void the_root_holds_only_the_shares(void **state UNUSED)
{
	struct fuse_mkdir_in folder = { .mode = 0755 };
	CLIENT(100, 10);

	assert_int_equal(
		client_call(client, FUSE_MKDIR, FUSE_ROOT_ID, &folder, sizeof(folder), "new", 4),
		-EROFS);
	assert_int_equal(client_call(client, FUSE_RMDIR, FUSE_ROOT_ID, NULL, 0, "workspace", 10),
			 -EROFS);
	assert_int_equal(client_setattr(client, FUSE_ROOT_ID,
					(struct fuse_setattr_in){ .valid = FATTR_MODE }),
			 -EROFS);
	assert_true(exists("workspace") && !exists("new"));
}

static void no_device_or_set_id_bit_is_made_and_no_fifo_opened(void **state UNUSED)
{
	struct fuse_mknod_in device = { .mode = S_IFCHR | 0666 }, fifo = { .mode = S_IFIFO | 0644 };
	CLIENT(100, 10);

	assert_int_equal(client_call_at(client, FUSE_MKNOD, "device", &device, sizeof(device)),
			 -EPERM);
	assert_int_equal(client_call_at(client, FUSE_MKNOD, "fifo", &fifo, sizeof(fifo)), 0);
	assert_int_equal(client_open_node(client, client_find(client, "fifo"), O_RDWR), -ENXIO);
	assert_int_equal(client_create(client, "tool", 06755), 0);
	assert_int_equal(mode_of("workspace/tool"), 0755);
	assert_int_equal(
		client_setattr(client, client_find(client, "tool"),
			       (struct fuse_setattr_in){ .valid = FATTR_MODE, .mode = 06700 }),
		0);
	assert_int_equal(mode_of("workspace/tool"), 0700);
	assert_int_equal(client_rename(client, "tool", "other", RENAME_WHITEOUT), -EINVAL);
	assert_false(exists("workspace/device"));
}

static void a_forged_handle_does_not_write(void **state UNUSED)
{
	CLIENT(100, 10);

	put_text("workspace/CLAUDE.md", "kept");

	uint64_t node = open_path(client, "CLAUDE.md", O_RDONLY | O_TRUNC);

	assert_int_equal(client_open_node(client, node, O_WRONLY), -EPERM);
	assert_reported(&client->reports, REPORT_WRITE, "CLAUDE.md");
	assert_int_equal(client_write(client, node, 0, "x"), -EBADF);
	assert_string_equal(client_read(client, node), "kept");
}

static void a_handle_does_not_follow_its_file_to_a_protected_name(void **state UNUSED)
{
	CLIENT(100, 10);

	put_text("workspace/draft", "");

	uint64_t node = open_path(client, "draft", O_WRONLY);

	assert_int_equal(client_write(client, node, 0, "kept"), 0);
	assert_int_equal(rename("workspace/draft", "workspace/CLAUDE.md"), 0);
	assert_int_equal(client_write(client, node, 0, "x"), -ESTALE);
	assert_int_equal(
		client_setattr(client, node, (struct fuse_setattr_in){ .valid = FATTR_SIZE }),
		-ESTALE);
	assert_file_holds("workspace/CLAUDE.md", "kept");
}

static void a_link_that_the_guest_did_not_make_is_copied_before_a_change(void **state UNUSED)
{
	CLIENT(100, 10);

	put_text("store", "kept");
	assert_int_equal(link("store", "workspace/written"), 0);
	assert_int_equal(link("store", "workspace/chmodded"), 0);
	assert_int_equal(client_write(client, open_path(client, "written", O_RDWR), 0, "K"), 0);
	assert_int_equal(
		client_setattr(client, client_find(client, "chmodded"),
			       (struct fuse_setattr_in){ .valid = FATTR_MODE, .mode = 0700 }),
		0);
	assert_file_holds("store", "kept");
	assert_int_equal(mode_of("store"), 0644);
	assert_file_holds("workspace/written", "Kept");
	assert_int_equal(mode_of("workspace/chmodded"), 0700);

	assert_int_equal(client_link(client, "written", "own"), 0);
	forget(client, client_find(client, "own"));
	assert_int_equal(client_write(client, open_path(client, "own", O_RDWR), 1, "E"), 0);
	assert_file_holds("workspace/written", "KEpt");
}

static void open_refuses_once_after_the_host_changed_the_file(void **state UNUSED)
{
	CLIENT(100, 10);

	put_text("workspace/file", "short");

	uint64_t node = open_path(client, "file", O_RDONLY);

	put_text("workspace/file", "longer now");
	assert_int_equal(client_open_node(client, node, O_RDONLY), -ESTALE);
	assert_int_equal(client_find(client, "file"), node);
	put_text("workspace/file", "and still growing");
	assert_int_equal(client_open_node(client, node, O_RDONLY), 0);
}

static size_t count_descriptors(void)
{
	DIR *listing = opendir("/proc/self/fd");
	size_t count = 0;

	while (listing && readdir(listing))
		count++;
	assert_true(listing && closedir(listing) == 0);
	return count;
}

static void descriptors_are_bounded_and_a_deleted_file_stays_usable(void **state UNUSED)
{
	CLIENT(1000, 4);
	size_t before = count_descriptors();
	uint64_t nodes[50];

	for (size_t i = 0; i < ARRAY_SIZE(nodes); i++) {
		AUTO_FREE char *name = xformat("file%zu", i);

		assert_int_equal(client_create(client, name, 0644), 0);
		nodes[i] = open_path(client, name, O_RDWR);
	}
	assert_int_equal(client_unlink(client, "file0"), 0);
	assert_int_equal(client_rename(client, "file1", "file2", 0), 0);
	for (int round = 0; round < 2; round++)
		for (size_t i = 0; i < ARRAY_SIZE(nodes); i++) {
			AUTO_FREE char *text = xformat("%zu", i);

			if (round == 0)
				assert_int_equal(client_write(client, nodes[i], 0, text), 0);
			else
				assert_string_equal(client_read(client, nodes[i]), text);
		}
	assert_int_equal(count_descriptors(), before + 4);
	FOR_EACH(node, nodes)
		assert_int_equal(client_release(client, *node, true), 0);
	assert_int_equal(count_descriptors(), before);
	assert_file_holds("workspace/file2", "1");
}

static void nodes_are_bounded_and_forgetting_frees_them(void **state UNUSED)
{
	CLIENT(4, 10);

	assert_int_equal(client_mkdir(client, "a"), 0);
	assert_int_equal(client_mkdir(client, "b"), 0);
	assert_int_equal(client_mkdir(client, "c"), -ENOMEM);
	assert_false(exists("workspace/c"));
	forget(client, client_find(client, "a"));
	assert_int_equal(client_mkdir(client, "c"), 0);
}

static void a_mode_or_owner_that_only_the_guest_sees_moves_the_ctime(void **state UNUSED)
{
	static const struct fuse_setattr_in changes[] = { { FATTR_MODE, .mode = 0600 },
							  { FATTR_UID, .uid = 7 } };
	static const mode_t types[] = { S_IFIFO, S_IFSOCK };
	CLIENT(100, 10);

	FOR_EACH(type, types)
		FOR_EACH(change, changes) {
			struct stat before, after;
			struct timespec now;

			assert_int_equal(mknod("workspace/special", *type | 0644, 0) |
						 stat("workspace/special", &before),
					 0);
			do
				clock_gettime(CLOCK_REALTIME_COARSE, &now);
			while (time_compare(now, before.st_ctim) <= 0);
			assert_int_equal(
				client_setattr(client, client_find(client, "special"), *change), 0);
			assert_int_equal(stat("workspace/special", &after), 0);
			assert_true(time_compare(after.st_ctim, before.st_ctim) > 0);
			assert_int_equal(client->reply.attributes.attr.ctimensec,
					 after.st_ctim.tv_nsec);
			assert_int_equal(time_compare(after.st_mtim, before.st_mtim) |
						 time_compare(after.st_atim, before.st_atim),
					 0);
			assert_int_equal(client_unlink(client, "special"), 0);
		}
}

static int get_xattr(struct client *client, uint64_t node, const char *name, uint32_t room)
{
	const struct fuse_getxattr_in in = { room };

	return client_call(client, name ? FUSE_GETXATTR : FUSE_LISTXATTR, node, &in, sizeof(in),
			   name, name ? strlen(name) + 1 : 0);
}

static void only_harmless_user_attributes_of_writable_files_change(void **state UNUSED)
{
	static const struct {
		const char *path, *name;
		int error;
	} refusals[] = {
		{ "file", "trusted.a", -EOPNOTSUPP },
		{ "file", "security.capability", -EOPNOTSUPP },
		{ "file", "system.posix_acl_access", -EOPNOTSUPP },
		{ "file", "user.overlay.redirect", -EPERM },
		{ "file", "user.DOSATTRIB", -EPERM },
		{ "link", "user.a", -EPERM },
		{ "CLAUDE.md", "user.a", -EPERM },
	};
	CLIENT(100, 10);

	put_text("workspace/file", "");
	put_text("workspace/CLAUDE.md", "");
	assert_int_equal(symlink("file", "workspace/link") |
				 setxattr("workspace/CLAUDE.md", "user.a", "kept", 4, 0),
			 0);
	FOR_EACH(one, refusals) {
		uint64_t node = client_find(client, one->path);

		assert_int_equal(client_set_xattr(client, node, one->name, "x"), one->error);
		assert_int_equal(client_set_xattr(client, node, one->name, NULL), one->error);
	}
	assert_reported(&client->reports, REPORT_WRITE, "CLAUDE.md");
	assert_int_equal(getxattr("workspace/CLAUDE.md", "user.a", NULL, 0), 4);
	assert_int_equal(getxattr("workspace/file", "user.overlay.redirect", NULL, 0), -1);

	uint64_t node = client_find(client, "file");

	assert_int_equal(client_set_xattr(client, node, "user.a/b", "value"), 0);
	assert_int_equal(getxattr("workspace/file", "user.a/b", NULL, 0), 5);
	assert_int_equal(get_xattr(client, node, "user.a/b", 4), -ERANGE);
	assert_int_equal(get_xattr(client, node, "user.a/b", 5), 0);
	assert_memory_equal(client->reply.bytes, "value", 5);
	assert_int_equal(get_xattr(client, node, NULL, 99), 0);
	assert_int_equal(client->reply_size, sizeof("user.a/b"));
	assert_int_equal(get_xattr(client, client_find(client, "link"), "user.a/b", 5), -ENODATA);
	assert_int_equal(client_set_xattr(client, node, "user.a/b", NULL), 0);
	assert_int_equal(getxattr("workspace/file", "user.a/b", NULL, 0), -1);
}

static void attributes_count_as_written_and_stay_off_a_link_from_outside(void **state UNUSED)
{
	CLIENT(100, 10);

	put_text("outside", "");
	assert_int_equal(
		setxattr("outside", "user.old", "x", 1, 0) | link("outside", "workspace/file"), 0);
	client->sharing.protection.write_limit = 6 * KIB;

	uint64_t node = client_find(client, "file");

	assert_int_equal(client_set_xattr(client, node, "user.a", "x"), 0);
	assert_int_equal(client_set_xattr(client, node, "user.b", "x"), -EDQUOT);
	assert_int_equal(getxattr("workspace/file", "user.a", NULL, 0) +
				 getxattr("workspace/file", "user.old", NULL, 0),
			 2);
	assert_int_equal(getxattr("workspace/file", "user.b", NULL, 0) +
				 getxattr("outside", "user.a", NULL, 0),
			 -2);
}

static void a_forged_set_of_attributes_is_refused(void **state UNUSED)
{
	static const struct buffer sets[] = { { "user.overlay.opaque\0\1\0\0\0y", 25 },
					      { "user.a\0\2\0\0\0y", 12 },
					      { "user.a\0\1", 8 },
					      { "user.a", 6 } };
	AUTO_CLOSE int fd = open("file", O_RDWR | O_CREAT, 0600);

	FOR_EACH(set, sets)
		assert_false(xattrs_write(fd, set));
	assert_true(xattrs_write(fd, &(struct buffer){ "user.a\0\1\0\0\0y", 12 }));
	assert_int_equal(fgetxattr(fd, "user.a", NULL, 0), 1);
}

static void a_path_may_be_twice_path_max_and_the_rules_still_hold_there(void **state UNUSED)
{
	AUTO_FREE char *name = xformat("/%0200d", 0);
	AUTO_BUFFER struct buffer path = {};
	CLIENT(100, 10);
	int error = 0;

	buffer_append_text(&path, "top");
	while (!(error = client_mkdir(client, path.data)))
		buffer_append_text(&path, name);
	assert_int_equal(error, -ENAMETOOLONG);
	path.data[path.size - strlen(name)] = '\0';
	assert_true(strlen(path.data) >= (size_t)2 * PATH_MAX);

	AUTO_FREE char *file = xformat("%s/file", path.data),
		       *rules = xformat("%s/CLAUDE.md", path.data);
	AUTO_FREE char *on_host = xformat("workspace/%s", file);

	assert_int_equal(client_create(client, rules, 0644), -EPERM);
	assert_int_equal(client_create(client, file, 0644), 0);

	AUTO_CLOSE int fd = open_beneath(AT_FDCWD, on_host, O_RDONLY);

	assert_true(fd >= 0 && disk_remove("workspace/top"));
}

static void
a_replay_succeeds_where_the_host_has_done_the_same_and_changes_nothing(void **state UNUSED)
{
	const struct fuse_mknod_in make = { S_IFREG };
	struct stat before, after;
	CLIENT(100, 10);
	uint64_t workspace = client_find(client, "");

	put_text("workspace/there", "kept");
	assert_int_equal(stat("workspace/there", &before), 0);

	uint64_t node = client_find(client, "there");

	for (client->edit = EDIT_MODIFIED; client->edit <= EDIT_FOLDER_REMOVED; client->edit++) {
		assert_int_equal(
			client_call(client, FUSE_MKNOD, workspace, &make, sizeof(make), "there", 6),
			0);
		assert_int_equal(
			client_call(client, FUSE_MKNOD, workspace, &make, sizeof(make), "gone", 5),
			-ENOENT);
		assert_int_equal(client_call(client, FUSE_UNLINK, workspace, NULL, 0, "there", 6),
				 -EBUSY);
		assert_int_equal(client_call(client, FUSE_UNLINK, workspace, NULL, 0, "gone", 5),
				 0);
		assert_int_equal(
			client_setattr(client, node,
				       (struct fuse_setattr_in){ FATTR_SIZE | FATTR_MTIME }),
			0);
		assert_int_equal(client_open_node(client, node, O_WRONLY | O_TRUNC), 0);
		assert_int_equal(client_write(client, node, 0, "new"), -EPERM);
		assert_int_equal(client_set_xattr(client, node, "user.a", "x"), -EPERM);
	}
	assert_int_equal(stat("workspace/there", &after), 0);
	assert_int_equal(time_compare(before.st_ctim, after.st_ctim), 0);
	assert_file_holds("workspace/there", "kept");
	assert_false(exists("workspace/gone"));
}

static void random_requests_stay_within_the_workspace(void **state UNUSED)
{
	static const char *const tails[] = { "a\0b", "b\0a", "..\0a", "outside\0x",
					     "workspace\0a" };
	CLIENT(200, 8);
	uint64_t seed = 7;
	int succeeded = 0;

	put_text("outside", "kept");
	put_text("workspace/a/b", "");
	for (int i = 0; i < 100000; i++) {
		const char *tail = tails[random_below(&seed, ARRAY_SIZE(tails))];
		size_t first = strlen(tail) + 1, sizes[] = { 0, first, first + 2 };
		uint32_t arguments[22];

		/* Small numbers, so that they are often a node, a flag or a size that exists. */
		FOR_EACH(word, arguments)
			*word = random_below(&seed, 2)
					? 0
					: 0700 * random_below(&seed, 2) + random_below(&seed, 8);
		succeeded += !client_call(client, random_below(&seed, 48), random_below(&seed, 8),
					  arguments, (size_t)8 * random_below(&seed, 12), tail,
					  sizes[random_below(&seed, 3)]);
	}
	assert_true(succeeded > 1000);
	assert_file_holds("outside", "kept");
	assert_int_equal(mode_of("outside"), 0644);
	assert_false(exists("a") || exists("b"));
	/* The requests may have closed the folders to the clean-up. */
	assert_int_equal(system("chmod -R u+rwx workspace"), 0); // NOLINT(cert-env33-c)
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST_IN_FOLDER(a_name_is_one_component),
		TEST_IN_FOLDER(a_symlink_is_never_followed),
		TEST_IN_FOLDER(nor_is_one_that_takes_a_folders_place_during_a_request),
		TEST_IN_FOLDER(the_root_holds_only_the_shares),
		TEST_IN_FOLDER(no_device_or_set_id_bit_is_made_and_no_fifo_opened),
		TEST_IN_FOLDER(a_forged_handle_does_not_write),
		TEST_IN_FOLDER(a_handle_does_not_follow_its_file_to_a_protected_name),
		TEST_IN_FOLDER(a_link_that_the_guest_did_not_make_is_copied_before_a_change),
		TEST_IN_FOLDER(open_refuses_once_after_the_host_changed_the_file),
		TEST_IN_FOLDER(descriptors_are_bounded_and_a_deleted_file_stays_usable),
		TEST_IN_FOLDER(nodes_are_bounded_and_forgetting_frees_them),
		TEST_IN_FOLDER(a_mode_or_owner_that_only_the_guest_sees_moves_the_ctime),
		TEST_IN_FOLDER(only_harmless_user_attributes_of_writable_files_change),
		TEST_IN_FOLDER(attributes_count_as_written_and_stay_off_a_link_from_outside),
		TEST_IN_FOLDER(a_forged_set_of_attributes_is_refused),
		TEST_IN_FOLDER(a_path_may_be_twice_path_max_and_the_rules_still_hold_there),
		TEST_IN_FOLDER(
			a_replay_succeeds_where_the_host_has_done_the_same_and_changes_nothing),
		TEST_IN_FOLDER(random_requests_stay_within_the_workspace),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
