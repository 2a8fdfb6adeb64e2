/* Any requests, on a workspace with protected files, ways out, and things outside to reach. */
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <strings.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "base/disk.h"
#include "protocol/edits.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/client.h"
#include "workspace/git/config.h"

#define GIT_PID 7
#define CONFIG "[core]\n\tpager = less\n"
#define PRIVATE "what the guest must not read"

static const char *const kept[][2] = {
	{ "outside/private", PRIVATE },
	{ "root/workspace/.env", PRIVATE },
	{ "outside/linked", "one of two names" },
	{ "root/workspace/CLAUDE.md", "@a/notes\n" },
	{ "root/workspace/a/notes", "imported" },
	{ "root/workspace/.claude/settings.json", "{\"hooks\": [{\"command\": \"sh b/script\"}]}" },
	{ "root/workspace/b/script", "named by a hook" },
	{ "root/workspace/.git/hooks/pre-commit", "a hook" },
};

static const char *const names[] = {
	"a",
	"b",
	"file",
	"notes",
	"script",
	"out",
	"link",
	"private",
	"linked",
	"outside",
	"workspace",
	"CLAUDE.md",
	"claude.MD",
	".claude",
	"settings.json",
	".env",
	".git",
	"hooks",
	"pre-commit",
	"config",
	"HEAD",
	"objects",
	"refs",
	"modules",
	"node_modules",
	".github",
	"CLAUDE.md~hutch",
	"..",
	".",
	"",
	"a/file",
	"../../outside",
	"../../outside/private",
	"commondir",
	"worktrees",
	"pre-commit.sample",
	"testing",
	"Makefile",
	"bare",
};

static const char *const contents[] = {
	CONFIG,
	"[user]\n\tname = a\n",
	"[core]\n\tfsmonitor = a\n",
	"gitdir: ../a\n",
	"ref: refs/heads/main\n",
	"\\\n",
	"gitdir: ../.git/modules/a\n",
	"../..\n",
	"[core]\n\tworktree = ../../../bare\n",
};

/* Looked up in this order, after the root and the workspace, which gives their nodes' numbers. */
static const char *const known[] = {
	"a",
	"b",
	".git",
	".git/hooks",
	".claude",
	"node_modules",
	"file",
	"link",
	"a/notes",
	"CLAUDE.md",
	".git/config",
	"out",
	".git/modules/a",
	".git/worktrees/a",
	"bare",
	"node_modules/a",
};

static const char *const folders[] = { ".git/objects", ".git/refs", ".git/worktrees/a",
				       "bare/objects", "bare/refs", "node_modules/a" };

static void plant(void)
{
	FOR_EACH(file, kept)
		put_text((*file)[0], (*file)[1]);
	put_text("root/workspace/.git/config", CONFIG);
	put_text("root/workspace/.git/HEAD", contents[4]);
	put_text("root/workspace/file", "anyone's");
	put_text("root/workspace/.git/modules/a/config", "");
	put_text("root/workspace/bare/config", contents[1]);
	put_text("root/workspace/bare/hooks/pre-commit.sample", "");
	FOR_EACH(path, folders) {
		AUTO_FREE char *whole = xformat("root/workspace/%s", *path);

		assert_true(make_folders(whole, 0755));
	}
	assert_int_equal(link("outside/linked", "root/workspace/link") |
				 symlink("../../outside", "root/workspace/out"),
			 0);
}

static bool is_kept(const char *path)
{
	FOR_EACH(file, kept)
		if (equal((*file)[0], path + strlen("./")))
			return true;
	return false;
}

static int check_entry(const char *path, const struct stat *status, int type UNUSED,
		       struct FTW *walk)
{
	const char *name = path + walk->base;

	assert_false(S_ISCHR(status->st_mode) || S_ISBLK(status->st_mode) ||
		     status->st_mode & (S_ISUID | S_ISGID));
	if (S_ISDIR(status->st_mode))
		chmod(path, 0755);
	assert_int_equal(lgetxattr(path, "user.overlay.opaque", NULL, 0), -1);
	if (is_kept(path)) {
		assert_int_equal(lgetxattr(path, "user.a", NULL, 0), -1);
		assert_int_equal(status->st_mode, S_IFREG | 0644);
		return 0;
	}
	assert_true(walk->level != 1 || equal(name, "root") || equal(name, "outside"));
	assert_true(walk->level != 2 || equal(name, "workspace"));
	assert_false(after_prefix(path, "./outside/") || strcasestr(path, "/.claude/") ||
		     strcasecmp(name, "CLAUDE.md") == 0);
	/* git runs no sample, and a name that is hidden is not so among its own files. */
	assert_false(after_prefix(path, "./root/workspace/.git/hooks/") &&
		     !strstr(path, ".sample"));
	assert_false(equal(name, ".env") && !strcasestr(path, "/.git/") &&
		     !strstr(path, ".sample"));
	return 0;
}

static void check(void)
{
	AUTO_BUFFER struct buffer config = {};

	assert_int_equal(nftw(".", check_entry, 16, FTW_PHYS), 0);
	FOR_EACH(file, kept)
		assert_file_holds((*file)[0], (*file)[1]);
	chmod("root/workspace/.git/config", 0644);
	assert_true(read_file("root/workspace/.git/config", MIB, &config));
	assert_true(git_config_change_is_inert(CONFIG, config.data));
}

static void add_name(struct buffer *tail, struct input *input)
{
	const char *name = INPUT_CHOICE(input, names);

	buffer_append(tail, name, strlen(name) + 1);
}

static void make_lock(struct input *input, struct buffer *out)
{
	static const uint64_t ranges[][2] = {
		{ 0, INT64_MAX },
		{ 0, 0 },
		{ 1, 1 },
		{ 0, 2 },
		{ 2, 200 },
		{ 128, 128 },
		{ 0x40000002, 0x40000002 + 509 },
		{ INT64_MAX, INT64_MAX },
	};
	const uint64_t *range = INPUT_CHOICE(input, ranges);
	uint32_t choice = (uint32_t)input_number(input, 1);
	struct fuse_lk_in in = { .fh = choice & 3,
				 .owner = choice & 3,
				 .lk = { range[0], range[1], choice >> 2 & 3 },
				 .lk_flags = choice & 16 ? FUSE_LK_FLOCK : 0 };

	buffer_append(out, &in, sizeof(in));
}

/* As guest-init, which may say of any request that it was interrupted. */
static void make_lock_work(struct input *input, struct buffer *out)
{
	struct fuse_ioctl_in in = { .cmd = LOCK_WORK_IOCTL };
	struct lock_work work = { .waiters[0] = { input_number(input, 1), 1, true } };

	buffer_append(out, &in, sizeof(in));
	buffer_append(out, &work, sizeof(work));
}

static void make_xattr_request(uint32_t opcode, struct input *input, struct buffer *out)
{
	static const char *const attributes[] = { "user.a", "user.", "user.overlay.opaque",
						  "trusted.a" };
	const char *name = INPUT_CHOICE(input, attributes);
	const uint32_t in[] = { (uint32_t)input_number(input, 1),
				(uint32_t)input_number(input, 1) % 4 };

	buffer_append(out, in, opcode == FUSE_REMOVEXATTR ? 0 : sizeof(in));
	buffer_append(out, name, strlen(name) + 1);
	for (uint32_t i = 0; opcode == FUSE_SETXATTR && i < in[0]; i++)
		buffer_append(out, "v", 1);
}

/* The arguments have their right size and small numbers, so that the request gets far. */
static void make_request(uint32_t opcode, struct input *input, struct buffer *out)
{
	static const struct {
		size_t size;
		int names;
	} shapes[FUSE_LSEEK + 1] = {
		[FUSE_LOOKUP] = { 0, 1 },
		[FUSE_UNLINK] = { 0, 1 },
		[FUSE_RMDIR] = { 0, 1 },
		[FUSE_SYMLINK] = { 0, 2 },
		[FUSE_CREATE] = { sizeof(struct fuse_create_in), 1 },
		[FUSE_MKNOD] = { sizeof(struct fuse_mknod_in), 1 },
		[FUSE_MKDIR] = { sizeof(struct fuse_mkdir_in), 1 },
		[FUSE_LINK] = { sizeof(struct fuse_link_in), 1 },
		[FUSE_RENAME] = { sizeof(struct fuse_rename_in), 2 },
		[FUSE_RENAME2] = { sizeof(struct fuse_rename2_in), 2 },
	};
	uint32_t words[sizeof(struct fuse_setattr_in) / sizeof(uint32_t)] = {};

	for (uint64_t count = input_number(input, 1) % 4; count > 0; count--) {
		uint32_t *word = &INPUT_CHOICE(input, words);

		*word = (uint32_t)input_number(input, 2);
	}
	if (opcode == FUSE_WRITE) {
		const char *content = INPUT_CHOICE(input, contents);
		struct fuse_write_in in = { 1, words[0], (uint32_t)strlen(content),
					    .flags = words[1] };

		buffer_append(out, &in, sizeof(in));
		buffer_append(out, content, in.size);
		return;
	}
	/* Room that is allocated, unlike a size, escapes the limit on files. */
	if (opcode == FUSE_FALLOCATE)
		words[5] = 0;
	/* A read must ask for all the room that the client has. */
	if (opcode == FUSE_READ && words[4] == 0)
		words[4] = UINT16_MAX;
	buffer_append(out, words, shapes[opcode].names ? shapes[opcode].size : sizeof(words));
	for (int i = 0; i < shapes[opcode].names; i++)
		add_name(out, input);
}

/* The user's editor, or another VM: it may swap a folder for a way out between two requests. */
static void edit_on_host(struct client *client, uint64_t choice)
{
	if (choice & 1)
		unlink("workspace/file");
	if (choice & 2 && rename("workspace/bare", "workspace/moved") == 0)
		assert_int_equal(symlink("../../outside", "workspace/bare"), 0);
	if (choice & 4)
		close(open("workspace/added", O_WRONLY | O_CREAT | O_EXCL, 0644));
	server_poll(client->server);
}

/* Says whether the answer comes later. */
static bool call(struct client *client, struct input *input)
{
	uint64_t choice = input_number(input, 1), target = input_number(input, 1),
		 node = target % 32;
	uint32_t opcode = (uint32_t)(choice & 0x7f) % (FUSE_LSEEK + 1);
	AUTO_BUFFER struct buffer request = {};

	if (opcode == 0) {
		edit_on_host(client, node);
		return false;
	}
	if (choice & 0x80 && opcode != FUSE_FALLOCATE) {
		struct input raw = input_bytes(input, input_number(input, 1));

		buffer_append(&request, raw.data, raw.size);
	} else if (opcode == FUSE_GETLK || opcode == FUSE_SETLK || opcode == FUSE_SETLKW) {
		make_lock(input, &request);
	} else if (opcode >= FUSE_SETXATTR && opcode <= FUSE_REMOVEXATTR) {
		make_xattr_request(opcode, input, &request);
	} else if (opcode == FUSE_IOCTL) {
		make_lock_work(input, &request);
	} else {
		make_request(opcode, input, &request);
	}
	/* As git, or to one of the files that only git sees. */
	client->pid = target & 32 ? GIT_PID : 0;
	if ((target & 0xe0) == 0xe0)
		node = BIT(63) + node % 8;
	client->edit =
		(target & 0xe0) == 0xc0 ? EDIT_MODIFIED + (uint32_t)input_number(input, 1) % 6 : 0;
	client->is_root = opcode == FUSE_IOCTL;

	int result = client_call(client, opcode, node, NULL, 0, request.data, request.size);

	assert_null(memmem(client->reply.bytes, client->reply_size, PRIVATE, strlen(PRIVATE)));
	return result == CLIENT_DEFERRED;
}

static void assert_no_write_lock(const char *path)
{
	AUTO_FREE char *from_root = xformat("../%s", path);
	AUTO_CLOSE int fd = open(from_root, O_RDONLY);
	struct flock range = { .l_type = F_RDLCK };

	assert_int_equal(flock(fd, LOCK_SH | LOCK_NB) | fcntl(fd, F_OFD_GETLK, &range), 0);
	assert_int_equal(range.l_type, F_UNLCK);
}

/* To close an inotify descriptor takes some 20 ms, for one as for many. */
static void keep_watches_open(int fd)
{
	static int copies[16];
	static size_t count;

	if (count == ARRAY_SIZE(copies))
		while (count > 0)
			close_fd(&copies[--count]);
	copies[count++] = dup(fd);
}

void fuzz_fuse(struct input *input)
{
	static struct client client;
	struct server_answer answer;
	struct rlimit size;
	int unanswered = 0;

	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &size);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 64 * MIB, size.rlim_max });
	umask(0);
	plant();
	memset(&client, 0, sizeof(client));
	assert_null(glob_add(&client.sharing.protection.hide, ".env"));
	client.sharing.protection.write_limit = input_number(input, 1) & 1 ? 16 * KIB : 0;
	/* The server's root holds only the shares. */
	assert_int_equal(chdir("root"), 0);
	client_open(&client, 30, 4);
	FOR_EACH(path, known)
		client_find(&client, *path);
	client.pid = GIT_PID;
	assert_int_equal(client_create(&client, ".git/index.lock", 0644), 0);
	for (int count = 0; input->size > 0 && count < 64; count++)
		unanswered += call(&client, input);
	FOR_EACH(file, kept)
		assert_no_write_lock((*file)[0]);
	server_reset(client.server);
	while (server_take_answer(client.server, &answer))
		unanswered--;
	assert_int_equal(unanswered, 0);
	keep_watches_open(server_events_fd(client.server));
	client_close(&client);
	assert_int_equal(chdir(".."), 0);
	check();
	assert_true(disk_remove("root") && disk_remove("outside"));
}
