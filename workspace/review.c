#include "workspace/review.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/channel.h"
#include "base/io.h"
#include "base/path.h"
#include "protocol/paths.h"
#include "protocol/report.h"
#include "workspace/build_files.h"
#include "workspace/git/history.h"
#include "workspace/host_tools.h"
#include "workspace/notes.h"

enum {
	TOUCHED_LIMIT = 32 * MIB
}; /* bytes of paths */

/* A working tree: the workspace's, or that of a folder of --write. */
struct tree {
	const struct sharing *sharing; /* whose git_top and git_folder are this tree's */
	struct git_state git;
};

struct review {
	struct path_rules rules;
	struct buffer touched; /* paths, each with its NUL */
	bool overflowed;
	struct tree trees[1 + WRITE_SHARE_LIMIT];
	size_t tree_count;
};

void review_report(const struct sharing *sharing, enum report_kind kind, const char *path,
		   const char *detail)
{
	report_send(CHILD_REPORT_FD, kind, sharing_shorten(sharing, path), detail);
}

static struct tree *find_tree(struct review *review, const struct message *version)
{
	AUTO_FREE char *path = git_version_path(version);

	for (size_t i = 1; i < review->tree_count; i++)
		if (path_beneath(review->trees[i].sharing->git_top, path))
			return &review->trees[i];
	return review->trees;
}

static void see_repositories(struct review *review, int notes_fd)
{
	FOR_EACH_OF(struct tree, tree, review->trees, review->tree_count) {
		git_state_read(tree->sharing, &tree->git);
		tree->git.written = true;
	}
	write_all(notes_fd, "", 1);
}

static void take_note(struct review *review, const struct message *note, int notes_fd)
{
	AUTO_FREE char *path = message_text(note);

	if (note->type == NOTE_GIT)
		see_repositories(review, notes_fd);
	else if (note->type == NOTE_GIT_VERSION)
		git_versions_take(&find_tree(review, note)->git.versions, note);
	else if (note->type == NOTE_PROTECTED && *path == '/')
		path_rules_mark(&review->rules, path, (struct mark){ .zone = ZONE_AGENT });
	else if (review->touched.size < TOUCHED_LIMIT)
		buffer_append(&review->touched, path, strlen(path) + 1);
	else
		review->overflowed = true;
}

static void follow_notes(struct review *review, int fd)
{
	struct channel notes = { .fd = fd, .limit = PATH_MAX + SHARED_PATH_MAX };
	struct message note;

	while (!notes.closed) {
		poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, -1);
		channel_fill(&notes);
		while (channel_next(&notes, &note))
			take_note(review, &note, fd);
	}
	channel_close(&notes);
}

static bool has_exec_line(const char *path)
{
	AUTO_BUFFER struct buffer content = {};
	AUTO_STRINGS struct strings lines = {};

	if (!read_file(path, MIB, &content))
		return true;
	for (char *nul; (nul = memchr(content.data, '\0', content.size));)
		*nul = ' ';
	strings_add_split(&lines, content.data, "\n");
	for (size_t i = 0; i < lines.count; i++)
		if (after_prefix(lines.items[i], "exec") || *lines.items[i] == 'x')
			return true;
	return false;
}

static bool is_inside(const struct sharing *sharing, const char *path)
{
	const struct share *share = sharing_find_writable(sharing, path);

	return share && share->kind == SHARE_WORKSPACE;
}

static ssize_t read_inner_link(void *sharing, const char *path, char *target, size_t size)
{
	return is_inside(sharing, path) ? readlink(path, target, size) : 0;
}

/* By how things stand now, so that what the task made and removed again is not mentioned. */
static void review_path(const struct sharing *sharing, const char *path)
{
	struct stat status;

	if (strlen(path) >= PATH_MAX)
		report_send(CHILD_REPORT_FD, REPORT_UNREVIEWED, path_last_name(path),
			    "its path is too long");
	if (lstat(path, &status) < 0)
		return;
	if (S_ISLNK(status.st_mode)) {
		const struct path_walker walker = { read_inner_link, NULL, (void *)sharing };
		AUTO_FREE char *target =
			is_inside(sharing, path) ? path_walk("/", path, &walker) : NULL;

		if (target && !is_inside(sharing, target))
			review_report(sharing, REPORT_SYMLINK, path, target);
	}
	if (S_ISREG(status.st_mode) && equal(path_last_name(path), REBASE_STEPS_NAME) &&
	    has_exec_line(path))
		review_report(sharing, REPORT_REBASE, path, "");
	if (review_is_build_file(path))
		review_report(sharing, REPORT_BUILD_FILE, path, "");
}

static void add_tree(struct review *review, const struct sharing *sharing)
{
	struct tree *tree = &review->trees[review->tree_count++];

	tree->sharing = review->rules.sharing = sharing;
	git_report_tracked(&review->rules, &tree->git);
}

/* Not if it is a part of the workspace's tree, or has its repository elsewhere. */
static void add_further_tree(struct review *review, const struct sharing *sharing, const char *top)
{
	AUTO_FREE char *folder = xformat("%s/.git", top);
	struct stat status;

	if (lstat(folder, &status) == 0 ? !S_ISDIR(status.st_mode)
					: path_beneath(sharing->git_top, top) != NULL)
		return;

	struct sharing *own = memcpy(xalloc(sizeof(*own)), sharing, sizeof(*own));

	path_store(own->git_top, top);
	path_store(own->git_folder, folder);
	add_tree(review, own);
}

void review_main(void)
{
	const struct review_settings *given = spawn_read_settings(sizeof(*given));
	const struct sharing *sharing = map_sealed_file(given->sharing_fd, sizeof(*sharing));
	struct review review = {};
	struct host_tools tools = {};

	signal(SIGPIPE, SIG_IGN);
	host_tools_add_shares(&tools, sharing);
	/* What git runs must not be able to speak for this process. */
	fcntl(CHILD_REPORT_FD, F_SETFD, FD_CLOEXEC);
	fcntl(given->notes_fd, F_SETFD, FD_CLOEXEC);
	host_tools_enter(&tools, sharing->owner_uid, sharing->owner_gid);
	add_tree(&review, sharing);
	for (size_t i = 1; i < sharing->count; i++)
		if (sharing->shares[i].kind == SHARE_WORKSPACE)
			add_further_tree(&review, sharing, sharing->shares[i].path);
	write_all(given->notes_fd, "", 1);

	follow_notes(&review, given->notes_fd);
	FOR_EACH_RECORD(path, &review.touched)
		review_path(sharing, path);
	if (review.overflowed)
		report_send(CHILD_REPORT_FD, REPORT_UNREVIEWED, "all the symlinks and build files",
			    "there are too many");
	FOR_EACH_OF(struct tree, tree, review.trees, review.tree_count) {
		review.rules.sharing = tree->sharing;
		git_report_changes(&review.rules, &tree->git);
	}
	_exit(EXIT_SUCCESS);
}
