/* Random sequences of operations never change the protected set. */
#include <fcntl.h>
#include <fts.h>
#include <stdio.h>
#include <sys/stat.h>

#include "tests/unit/client.h"

static const char *const names[] = {
	"a",	     "b",    "c",      "d",	 "hooks",	 ".github", ".claude", "CLAUDE.md",
	"agents.MD", ".git", "config", ".envrc", "node_modules", "rules",   "secret",
};

/* Written out again here, so that the test does not take the guard's word for what is protected. */
static bool is_protected(const char *path)
{
	static const char *const anywhere[] = {
		"/.claude/", "/CLAUDE.md/", "/agents.MD/", "/.github/hooks/", "/.envrc/",
	};
	AUTO_FREE char *padded = xformat("%s/", path);
	const char *hook = strstr(padded, "/.git/hooks/");

	FOR_EACH(part, anywhere)
		if (strstr(padded, *part))
			return true;
	return (strstr(padded, "/secret/") && !strstr(padded, "/.git/")) ||
	       (hook && hook[strlen("/.git/hooks/")]) || equal(path, "workspace/b/rules");
}

/* A symlink under one of these names would lead past the rules. */
static bool is_way_round(const FTSENT *entry)
{
	return S_ISLNK(entry->fts_statp->st_mode) &&
	       (equal(entry->fts_name, ".github") || strstr(entry->fts_path, "/.git/") ||
		equal(entry->fts_name, ".git"));
}

/* git reads these, and the only text that the test writes is not a valid setting or pointer. */
static bool is_filled_git_file(const FTSENT *entry)
{
	return S_ISREG(entry->fts_statp->st_mode) && entry->fts_statp->st_size > 0 &&
	       (ends_with(entry->fts_path, "/.git") || ends_with(entry->fts_path, "/.git/config"));
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

/* One line for each name that must stay as it is, or must not exist. */
static char *describe_protected(void)
{
	FTS *walk = fts_open((char *[]){ "workspace", NULL }, FTS_PHYSICAL | FTS_NOCHDIR, by_name);
	struct buffer lines = {};

	for (const FTSENT *entry; (entry = fts_read(walk));) {
		const struct stat *status = entry->fts_statp;
		AUTO_BUFFER struct buffer content = {};

		if (is_filled_git_file(entry))
			buffer_append(&lines, entry->fts_path, entry->fts_pathlen);
		if (!is_protected(entry->fts_path) && !is_way_round(entry))
			continue;
		if (S_ISREG(status->st_mode))
			assert_true(read_file(entry->fts_path, MIB, &content));

		AUTO_FREE char *line = xformat(
			"%s %o %lu %ld.%ld %s\n", entry->fts_path, status->st_mode, status->st_ino,
			status->st_mtim.tv_sec, status->st_mtim.tv_nsec, content.data ?: "");

		buffer_append(&lines, line, strlen(line));
	}
	fts_close(walk);
	return lines.data;
}

static char *random_path(uint64_t *seed)
{
	struct buffer path = {};

	for (uint32_t depth = 1 + random_below(seed, 1 + random_below(seed, 3)); depth > 0;
	     depth--) {
		const char *name = names[random_below(seed, ARRAY_SIZE(names))];

		buffer_append(&path, name, strlen(name));
		buffer_append(&path, "/", depth > 1);
	}
	return path.data;
}

enum action {
	CREATE,
	MKDIR,
	SYMLINK,
	LINK,
	RENAME,
	EXCHANGE,
	UNLINK,
	RMDIR,
	OPEN,
	WRITE,
	FALLOCATE,
	TRUNCATE,
	CHMOD,
	TOUCH,
	ACTION_COUNT
};

/* `*held` is a node that stays open while later operations move it about. */
static int act(struct client *client, enum action action, const char *path, const char *other,
	       uint64_t *held)
{
	struct fuse_fallocate_in range = { .length = 100 };
	uint64_t node = client_find(client, path);

	switch (action) {
	case CREATE:
		return client_create(client, path, 0644);
	case MKDIR:
		return client_mkdir(client, path);
	case SYMLINK:
		return client_symlink(client, other, path);
	case LINK:
		return client_link(client, path, other);
	case RENAME:
		return client_rename(client, path, other, 0);
	case EXCHANGE:
		return client_rename(client, path, other, RENAME_EXCHANGE);
	case UNLINK:
		return client_unlink(client, path);
	case RMDIR:
		return client_rmdir(client, path);
	case OPEN:
		*held = node ?: *held;
		return client_open_node(client, node, O_RDWR);
	case WRITE:
		return client_write(client, *held, 0, "changed");
	case FALLOCATE:
		return client_call(client, FUSE_FALLOCATE, *held, &range, sizeof(range), NULL, 0);
	case TRUNCATE:
		return client_setattr(client, node,
				      (struct fuse_setattr_in){ .valid = FATTR_SIZE });
	case CHMOD:
		return client_setattr(
			client, node,
			(struct fuse_setattr_in){ .valid = FATTR_MODE, .mode = 0777 });
	default:
		return client_setattr(client, node,
				      (struct fuse_setattr_in){ .valid = FATTR_MTIME });
	}
}

static void run_sequence(uint64_t seed, unsigned successes[ACTION_COUNT])
{
	AUTO_FREE char *folder = xformat("%lu", seed);
	AUTO_CLIENT client = {};
	uint64_t held = 0;

	assert_int_equal(mkdir(folder, 0755) ?: chdir(folder), 0);
	put_text("workspace/CLAUDE.md", "@b/rules");
	put_text("workspace/b/rules", "imported");
	put_text("workspace/d/secret", "hidden");
	put_text("workspace/.git/config", "[core]\npager = less\n");
	put_text("workspace/.git/hooks/a", "hook");
	assert_int_equal(mkdir("workspace/node_modules", 0755), 0);
	assert_null(glob_add(&client.sharing.protection.hide, "secret"));
	put_text("workspace/a/.claude/b", "two");
	put_text("workspace/a/.github/hooks/a", "three");
	put_text("workspace/b/hooks/a", "not yet protected");
	assert_int_equal(link("workspace/CLAUDE.md", "workspace/c"), 0);
	client_open(&client, 10000, 1000);

	AUTO_FREE char *before = describe_protected();

	for (int step = 0; step < 1000; step++) {
		enum action action = random_below(&seed, ACTION_COUNT);
		AUTO_FREE char *path = random_path(&seed);
		AUTO_FREE char *other = random_path(&seed);

		if (act(&client, action, path, other, &held) != 0)
			continue;
		successes[action]++;

		AUTO_FREE char *after = describe_protected();

		if (!equal(before, after))
			fail_msg("seed %s, step %d, action %d on %s and %s:\n%s", folder, step,
				 action, path, other, after);
	}
	assert_file_holds("workspace/.git/config", "[core]\npager = less\n");
	assert_int_equal(chdir(".."), 0);
}

static void random_operations_never_change_the_protected_set(void **state UNUSED)
{
	unsigned successes[ACTION_COUNT] = {};

	for (uint64_t seed = 1; seed <= 100; seed++)
		run_sequence(seed, successes);
	FOR_EACH(count, successes)
		assert_between(*count, 20, UINT32_MAX);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST_IN_FOLDER(random_operations_never_change_the_protected_set),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
