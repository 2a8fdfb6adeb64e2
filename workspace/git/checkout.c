#include "workspace/git/checkout.h"

#include <fcntl.h>
#include <sys/wait.h>

#include "base/disk.h"
#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "protocol/children.h"
#include "protocol/folders.h"
#include "workspace/confine.h"
#include "workspace/git/config.h"
#include "workspace/git/user.h"
#include "workspace/git/vet.h"
#include "workspace/host_tools.h"
#include "workspace/route.h"
#include "workspace/scan.h"

enum {
	COMPARE_LIMIT = 32 * MIB
};

/* The order of the shares. The last is there only for a new worktree. */
enum {
	WORKTREE,
	REPOSITORY,
	ORIGIN,
	STAGED,
};

struct checkout_settings {
	struct sharing sharing;
	struct patterns copies;
};

struct item {
	char *path; /* from the top */
	mode_t type;
	int source; /* ORIGIN or STAGED */
	enum {
		WAITING,
		COPIED,	 /* from its source, as the guard allowed */
		SETTLED, /* the guard refused it */
	} state;
};

/* All memory goes with the process. */
struct filling {
	struct guard guard;
	struct host reader; /* of all the shares */
	struct item *items;
	size_t count, room;
	struct buffer differing;
};

static char *path_in(const struct filling *filling, int share, const char *path)
{
	return xformat("%s%s%s", filling->reader.sharing->shares[share].path, *path ? "/" : "",
		       path);
}

static char *shared_path(const struct filling *filling, int share, const char *path)
{
	return xformat("%s/%s", filling->reader.sharing->shares[share].name, path);
}

static mode_t type_in(const struct filling *filling, int share, const char *path)
{
	AUTO_FREE char *whole = path_in(filling, share, path);

	return host_type(filling->reader, whole);
}

static void add_item(struct filling *filling, int source, const char *path, mode_t type)
{
	if (filling->count == filling->room) {
		filling->room = MAX(2 * filling->room, 64);
		filling->items = xresize(filling->items, filling->room, sizeof(struct item));
	}
	filling->items[filling->count++] = (struct item){ xstrdup(path), type, source };
}

static void add_children(struct filling *filling, int source, const char *folder)
{
	AUTO_FREE char *whole = path_in(filling, source, folder);
	AUTO_STRINGS struct strings names = {};

	if (!host_list(filling->reader, whole, &names))
		die("cannot list %s: %m", whole);
	for (size_t i = 0; i < names.count; i++) {
		AUTO_FREE char *path =
			xformat("%s%s%s", folder, *folder ? "/" : "", names.items[i] + 1);

		add_item(filling, source, path, entry_type(names.items[i]));
	}
}

/* Adds all that lies beneath the items from `first` on. A folder comes before its content. */
static void add_descendants(struct filling *filling, size_t first)
{
	for (size_t i = first; i < filling->count; i++)
		if (S_ISDIR(filling->items[i].type))
			add_children(filling, filling->items[i].source, filling->items[i].path);
}

static void add_copy(struct filling *filling, const char *path, bool has_staged)
{
	mode_t type = type_in(filling, ORIGIN, path);

	if (!type || type_in(filling, WORKTREE, path) ||
	    (has_staged && type_in(filling, STAGED, path)))
		return;
	for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
		AUTO_FREE char *folder = xstrndup(path, (size_t)(slash - path));
		mode_t there = type_in(filling, has_staged ? STAGED : WORKTREE, folder);

		if (there && !S_ISDIR(there))
			die("%s is not a folder on that branch, so %s cannot be copied", folder,
			    path);
		add_item(filling, ORIGIN, folder, S_IFDIR);
	}
	add_item(filling, ORIGIN, path, type);
	add_descendants(filling, filling->count - 1);
}

static const char *last_name(const char *path)
{
	return strchr(path, '/') ? path_last_name(path) : path;
}

/* Opens the folder that holds `path`, through no symlink. */
static int open_folder(const struct filling *filling, int share, const char *path)
{
	AUTO_FREE char *shared = shared_path(filling, share, path);

	*strrchr(shared, '/') = '\0';
	return open_beneath(filling->guard.root_fd, shared, O_PATH | O_DIRECTORY);
}

/* With `content`, the new file gets that and not the old one's. */
static bool copy_file(int from, int to, const char *name, mode_t mode, const struct buffer *content)
{
	AUTO_CLOSE int in = openat(from, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	AUTO_CLOSE int out =
		in < 0 ? -1 : openat(to, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);

	if (out >= 0 && content)
		return write_all(out, content->data, content->size);
	return out >= 0 && disk_copy(in, out);
}

static bool copy_link(int from, int to, const char *name)
{
	char target[PATH_MAX + 1] = "";

	return readlinkat(from, name, target, PATH_MAX) > 0 && symlinkat(target, to, name) == 0;
}

/* False if `source` has no such file of that type, or the worktree has no folder for it. */
static bool copy(const struct filling *filling, int source, const char *path, mode_t type,
		 const struct buffer *content)
{
	AUTO_CLOSE int from = open_folder(filling, source, path);
	AUTO_CLOSE int to = open_folder(filling, WORKTREE, path);
	const char *name = last_name(path);
	struct stat status;
	bool made;

	if (from < 0 || to < 0 || fstatat(from, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
	    (status.st_mode & S_IFMT) != type)
		return false;
	if (S_ISDIR(type))
		made = mkdirat(to, name, (status.st_mode & ACCESSPERMS) | S_IRWXU) == 0;
	else if (S_ISLNK(type))
		made = copy_link(from, to, name);
	else if (S_ISREG(type))
		made = copy_file(from, to, name, status.st_mode & ACCESSPERMS, content);
	else
		return false;
	if (!made && errno != EEXIST)
		die("cannot copy %s: %m", path);
	return true;
}

static bool read_any(const struct filling *filling, int share, const char *path,
		     struct buffer *content)
{
	AUTO_FREE char *whole = path_in(filling, share, path);
	char target[PATH_MAX];
	ssize_t length = host_read_link(filling->reader, whole, target, sizeof(target));

	buffer_append(content, target, (size_t)MAX(length, 0));
	return length > 0 || host_read(filling->reader, whole, COMPARE_LIMIT, content);
}

static void note_if_different(struct filling *filling, const struct item *item)
{
	AUTO_BUFFER struct buffer wanted = {}, placed = {};

	if (S_ISDIR(item->type) ||
	    (type_in(filling, WORKTREE, item->path) == item->type &&
	     read_any(filling, item->source, item->path, &wanted) &&
	     read_any(filling, WORKTREE, item->path, &placed) && wanted.size == placed.size &&
	     memcmp(wanted.data, placed.data, placed.size) == 0))
		return;
	buffer_append(&filling->differing, item->path, strlen(item->path) + 1);
}

static int ask_guard(struct filling *filling, const struct item *item)
{
	AUTO_FREE char *shared = shared_path(filling, WORKTREE, item->path);

	return guard_make(&filling->guard, shared, item->type, NULL);
}

static void take_back(const struct filling *filling, const struct item *item)
{
	AUTO_CLOSE int folder = open_folder(filling, WORKTREE, item->path);

	if (!S_ISDIR(item->type) && unlinkat(folder, last_name(item->path), 0) < 0)
		die("cannot replace %s: %m", item->path);
}

/* Makes the folders, and takes from the origin what is known to be protected. True if any was. */
static bool place_protected(struct filling *filling)
{
	bool found = false;

	FOR_EACH_OF(struct item, item, filling->items, filling->count) {
		if (item->state == SETTLED)
			continue;
		if (ask_guard(filling, item) < 0) {
			if (item->state == COPIED)
				take_back(filling, item);
			copy(filling, ORIGIN, item->path, type_in(filling, ORIGIN, item->path),
			     NULL);
			item->state = SETTLED;
			found = true;
		} else if (S_ISDIR(item->type) && item->state == WAITING &&
			   copy(filling, item->source, item->path, S_IFDIR, NULL)) {
			item->state = COPIED;
		}
	}
	return found;
}

static bool place_allowed(struct filling *filling, const struct item *item)
{
	int answer = ask_guard(filling, item);

	if (answer != GUARD_VETTED)
		return answer == 0 && copy(filling, item->source, item->path, item->type, NULL);

	AUTO_FREE char *whole = path_in(filling, item->source, item->path);
	AUTO_FREE char *shared = shared_path(filling, WORKTREE, item->path);
	AUTO_BUFFER struct buffer content = {};

	return host_read(filling->reader, whole, GIT_CONFIG_LIMIT, &content) &&
	       guard_content(&filling->guard, shared, &content) == 0 &&
	       copy(filling, item->source, item->path, S_IFREG, &content);
}

/* What is refused here is left out: the origin's would complete what the branch has begun. */
static void place_rest(struct filling *filling)
{
	FOR_EACH_OF(struct item, item, filling->items, filling->count)
		if (item->state == WAITING)
			item->state = place_allowed(filling, item) ? COPIED : SETTLED;
}

/* Each of the user's files may point to more, and some are found only once they exist. */
static void fill_new(struct filling *filling)
{
	scan_run(&filling->guard);
	place_protected(filling);
	place_rest(filling);
	do
		scan_update(&filling->guard);
	while (place_protected(filling));
}

/* Its configuration may point to what is not protected in the origin, so only names vouch. */
static void fill_kept(struct filling *filling)
{
	place_protected(filling);
	scan_run(&filling->guard);
	place_rest(filling);
}

void checkout_main(void)
{
	const struct checkout_settings *settings = spawn_read_settings(sizeof(*settings));
	struct sharing *readable = xalloc(sizeof(*readable));
	bool is_new = settings->sharing.count > STAGED;
	struct filling filling = {};
	struct jail jail;

	jail_begin(&jail);
	confine_with_guard(&jail, &filling.guard, &settings->sharing, JAIL_WRITE);
	/* host.h looks only in the shares that are called writable. The mounts stay read-only. */
	*readable = settings->sharing;
	readable->shares[ORIGIN].kind = readable->shares[STAGED].kind = SHARE_WORKSPACE;
	filling.reader = (struct host){ readable, filling.guard.root_fd };
	if (is_new) {
		add_children(&filling, STAGED, "");
		add_descendants(&filling, 0);
	}
	FOR_EACH_PATTERN(path, &settings->copies)
		add_copy(&filling, path, is_new);
	if (is_new)
		fill_new(&filling);
	else if (filling.count > 0)
		fill_kept(&filling);
	FOR_EACH_OF(const struct item, item, filling.items, filling.count)
		if (item->state == SETTLED)
			note_if_different(&filling, item);
	close(CHILD_REPORT_FD);
	_exit(!write_all(STDOUT_FILENO, filling.differing.data, filling.differing.size));
}

static void describe(const struct checkout *checkout, struct checkout_settings *settings)
{
	AUTO_FREE char *home = folder_home(), *real_home = realpath(home, NULL);
	struct sharing *sharing = &settings->sharing;
	const struct protection *protection = &checkout->policy->protection;
	const char *subfolder = path_beneath(checkout->origin->top, checkout->policy->workspace);
	AUTO_GIT_USER user = git_user_read(checkout->policy);

	/* --protect and --hide bind the task, and say nothing of whose version a file should be. */
	sharing->protection.lifted = protection->lifted;
	FOR_EACH_PATTERN(lifted, &protection->lifted_paths) {
		AUTO_FREE char *path = xformat("%s%s%s", subfolder, *subfolder ? "/" : "", lifted);

		if (*lifted != '/')
			patterns_append(&sharing->protection.lifted_paths, path);
	}
	sharing_add(sharing, SHARE_WORKSPACE, checkout->worktree->top);
	sharing_add(sharing, SHARE_GIT, checkout->worktree->common);
	sharing_add(sharing, SHARE_READ, checkout->origin->top);
	if (checkout->staged)
		sharing_add(sharing, SHARE_READ, checkout->staged);
	path_store(sharing->git_top, checkout->worktree->top);
	path_store(sharing->git_folder, checkout->worktree->folder);
	sharing->hooks_paths = user.hooks_paths;
	path_store(sharing->home, real_home ?: home);
	for (size_t i = 0; i < checkout->policy->worktree_copies.count; i++) {
		AUTO_FREE char *path = path_join("/", checkout->policy->worktree_copies.items[i]);

		if (path[1] && !patterns_append(&settings->copies, path + 1))
			die("there are too many paths for --worktree-copy; name a folder of them");
	}
}

/* The guard's refusals are expected here, and are dropped. */
static void answer_questions(const struct sharing *sharing, int report_fd)
{
	struct channel child = { .fd = report_fd, .limit = REPORT_SIZE_LIMIT };
	struct message message;
	struct report report;

	while (channel_await(&child, &message))
		if (report_read(&message, &report) && report.kind == REPORT_WANT_PATH) {
			route_answer(sharing, &child, report.fields[0]);
			channel_flush(&child);
		}
	channel_close(&child);
}

bool checkout_run(const struct checkout *checkout, struct buffer *output)
{
	AUTO_FREE struct checkout_settings *settings = xalloc(sizeof(*settings));
	struct spawn spawn = child_prepare(CHILD_CHECKOUT, settings, sizeof(*settings));

	describe(checkout, settings);
	host_tools_adopt_owner(checkout->worktree->top, &spawn);
	settings->sharing.owner_uid = spawn.other_uid;
	settings->sharing.owner_gid = spawn.other_gid;

	struct child child = spawn_child(&spawn);
	AUTO_CLOSE int output_fd = child.output_fd;
	int status;

	answer_questions(&settings->sharing, child.report_fd);

	bool whole = read_to_end(output_fd, 16 * MIB, output);

	close_fd(&output_fd);
	return waitpid(child.pid, &status, 0) == child.pid && status == 0 && whole;
}
