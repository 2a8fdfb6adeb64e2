#include <fcntl.h>
#include <sys/stat.h>

#include "tests/unit/client.h"
#include "workspace/git/versions.h"

enum {
	GIT = 10,
	OTHER_GIT,
	SHELL,
};

static void become_git(struct client *client, uint32_t pid)
{
	client->pid = pid;
	assert_int_equal(client_open_node(client, client_find(client, ".git/index"), O_RDONLY), 0);
}

static void start(struct client *client)
{
	put_text("workspace/.git/index", "");
	put_text("workspace/.git/hooks/pre-commit", "mine");
	put_text("workspace/CLAUDE.md", "mine");
	put_text("workspace/package/AGENTS.md", "mine");
	client_open(client, 1000, 20);
	become_git(client, GIT);
}

static uint64_t check_out(struct client *client, const char *path, const char *text)
{
	client_unlink(client, path);
	assert_int_equal(client_create(client, path, 0644), 0);

	uint64_t node = client_find(client, path);

	assert_int_equal(client_write(client, node, 0, text), 0);
	return node;
}

static const char *content_of(struct client *client, const char *path)
{
	uint64_t node = client_find(client, path);

	return client_open_node(client, node, O_RDONLY) ? "" : client_read(client, node);
}

static void only_git_sees_what_it_checked_out(void **state UNUSED)
{
	AUTO_CLIENT client = {};
	struct stat before, after;

	start(&client);
	assert_int_equal(stat("workspace/CLAUDE.md", &before), 0);
	check_out(&client, "CLAUDE.md", "theirs");
	become_git(&client, OTHER_GIT);
	assert_string_equal(content_of(&client, "CLAUDE.md"), "theirs");

	client.pid = SHELL;
	assert_string_equal(content_of(&client, "CLAUDE.md"), "mine");
	client_find(&client, "CLAUDE.md");
	assert_int_equal(client.reply.entry.entry_valid, 0);
	assert_int_equal(client_unlink(&client, "CLAUDE.md"), -EPERM);
	assert_reported(&client.reports, REPORT_WRITE, "CLAUDE.md");
	assert_int_equal(stat("workspace/CLAUDE.md", &after), 0);
	assert_memory_equal(&before.st_ctim, &after.st_ctim, sizeof(before.st_ctim));
}

static void a_change_on_the_host_ends_the_view(void **state UNUSED)
{
	AUTO_CLIENT client = {};

	start(&client);
	check_out(&client, "CLAUDE.md", "theirs");
	assert_int_equal(client_unlink(&client, "package/AGENTS.md"), 0);
	assert_int_equal(client_rmdir(&client, "package"), 0);
	become_git(&client, OTHER_GIT);
	assert_false(client_find(&client, "package"));
	put_text("workspace/CLAUDE.md", "edited here");
	put_text("workspace/package/new", "");
	assert_string_equal(content_of(&client, "CLAUDE.md"), "edited here");
	assert_true(client_find(&client, "package/new"));
}

static void git_is_still_refused_hooks_hidden_files_and_writes_in_place(void **state UNUSED)
{
	AUTO_CLIENT client = {};

	assert_null(glob_add(&client.sharing.protection.hide, ".env"));
	start(&client);
	assert_int_equal(client_unlink(&client, ".git/hooks/pre-commit"), -EPERM);
	assert_int_equal(client_create(&client, ".git/hooks/post-merge", 0755), -EPERM);
	assert_int_equal(client_create(&client, ".env", 0644), -EPERM);
	assert_int_equal(client_open_node(&client, client_find(&client, "CLAUDE.md"), O_WRONLY),
			 -EPERM);
	assert_int_equal(client_create(&client, "ordinary", 0644), 0);
	assert_true(exists("workspace/ordinary"));
	check_out(&client, "CLAUDE.md", "theirs");
	assert_int_equal(client_rename(&client, "ordinary", "CLAUDE.md", 0), -EPERM);
	assert_file_holds("workspace/CLAUDE.md", "mine");
}

static void a_long_listing_has_each_name_once(void **state UNUSED)
{
	struct fuse_read_in in = { .size = sizeof(((struct client *)NULL)->reply) - 1 };
	unsigned seen[1500] = {}, number;
	AUTO_CLIENT client = {};

	/* Of each three names one is left alone, one is removed and one is added. */
	for (unsigned i = 0; i < ARRAY_SIZE(seen); i++) {
		AUTO_FREE char *path = xformat("workspace/.claude/%u", i);

		if (i % 3 != 2)
			put_text(path, "");
	}
	start(&client);
	for (unsigned i = 0; i < ARRAY_SIZE(seen); i++) {
		AUTO_FREE char *path = xformat(".claude/%u", i);

		if (i % 3 != 0)
			assert_int_equal(i % 3 == 1 ? client_unlink(&client, path)
						    : client_create(&client, path, 0644),
					 0);
	}

	uint64_t folder = client_find(&client, ".claude");

	assert_int_equal(client_open_node(&client, folder, O_RDONLY), 0);
	do {
		assert_int_equal(
			client_call(&client, FUSE_READDIR, folder, &in, sizeof(in), NULL, 0), 0);
		for (size_t at = 0; at < client.reply_size;) {
			const struct fuse_dirent *entry = (const void *)(client.reply.bytes + at);
			AUTO_FREE char *name = xstrndup(entry->name, entry->namelen);

			number = (unsigned)strtoul(name, NULL, 10);
			seen[number] += *name != '.';
			in.offset = entry->off;
			at += FUSE_DIRENT_SIZE(entry);
		}
	} while (client.reply_size > 0);
	for (unsigned i = 0; i < ARRAY_SIZE(seen); i++)
		assert_int_equal(seen[i], i % 3 != 1);
}

static void the_view_is_bounded_and_never_shows_half_a_file(void **state UNUSED)
{
	AUTO_FREE char *piece = xalloc(MIB + 1);
	AUTO_BUFFER struct buffer path = {};
	AUTO_CLIENT client = {};
	uint64_t size = 0;
	int error;

	start(&client);
	memset(piece, 'x', MIB);

	uint64_t node = check_out(&client, "CLAUDE.md", "");

	while (!(error = client_write(&client, node, size, piece)))
		assert_between(size += MIB, 0, GIT_VERSIONS_LIMIT);
	assert_int_equal(error, -ENOSPC);
	assert_string_equal(content_of(&client, "CLAUDE.md"), "mine");

	buffer_append(&path, ".claude", strlen(".claude"));
	for (; !(error = client_mkdir(&client, path.data)); buffer_append(&path, "/a", 2))
		assert_between(path.size, 0, 200);
	assert_int_equal(error, -ENOSPC);
	assert_false(exists("workspace/.claude"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST_IN_FOLDER(only_git_sees_what_it_checked_out),
		TEST_IN_FOLDER(a_change_on_the_host_ends_the_view),
		TEST_IN_FOLDER(git_is_still_refused_hooks_hidden_files_and_writes_in_place),
		TEST_IN_FOLDER(a_long_listing_has_each_name_once),
		TEST_IN_FOLDER(the_view_is_bounded_and_never_shows_half_a_file),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
