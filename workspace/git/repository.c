#include "workspace/git/repository.h"

#include <sys/stat.h>

#include "base/io.h"
#include "base/jail/jail.h"
#include "base/path.h"
#include "base/text.h"
#include "protocol/children.h"
#include "protocol/folders.h"
#include "workspace/git/config.h"

/* It is given a file's name, a NUL and the content, and prints the path that stands there. */
void pointer_main(void)
{
	char *name = spawn_read_longer_settings(1);
	struct strings trees = {};
	struct jail jail;

	jail_begin(&jail);
	jail_enter(&jail);
	jail_lock(&jail, &(struct jail_privileges){});

	const char *path = text_trim(name + strlen(name) + 1);

	if (equal(name, ".git")) {
		path = after_prefix(path, "gitdir: ");
	} else if (equal(name, "config")) {
		git_config_values(path, "core", "worktree", &trees);
		path = trees.count ? trees.items[trees.count - 1] : NULL;
	}
	_exit(!path || !*path || !write_all(STDOUT_FILENO, path, strlen(path)));
}

/* NULL if the file is missing, is not a plain one, or has no path. */
static char *read_path(const char *folder, const char *name)
{
	AUTO_FREE char *file = xformat("%s/%s", folder, name);
	AUTO_BUFFER struct buffer given = {}, path = {};
	struct stat status;

	buffer_append(&given, name, strlen(name) + 1);
	/* A device is not even opened. */
	if (stat(file, &status) < 0 || !S_ISREG(status.st_mode) ||
	    !read_plain_file(file, GIT_CONFIG_LIMIT, &given))
		return NULL;

	struct spawn spawn = child_prepare(CHILD_POINTER, given.data, given.size);

	return spawn_to_end(&spawn, &path) && path.size > 0 ? xstrdup(path.data) : NULL;
}

static char *follow(const char *folder, const char *name)
{
	AUTO_FREE char *path = read_path(folder, name);

	return path ? path_walk(folder, path, &(struct path_walker){ path_read_link }) : NULL;
}

/* A linked worktree's folder names its .git file, and a submodule's its working tree. */
static bool points_back(const char *top, const char *folder, const char *common)
{
	bool linked = !equal(folder, common);
	AUTO_FREE char *written = read_path(folder, linked ? "gitdir" : "config");
	AUTO_FREE char *pointer = xformat("%s/.git", top),
		       *worktrees = xformat("%s/worktrees", common);
	AUTO_FREE char *parent = path_folder(folder);
	/* By the text alone: a symlink in some other working tree could be made to lead here. */
	AUTO_FREE char *back = written ? path_join(folder, written) : NULL;

	return back && equal(back, linked ? pointer : top) && (!linked || equal(parent, worktrees));
}

/* Someone else's repository, as in /tmp, is not the user's to share. */
static bool is_own_repository(const char *folder, const char *workspace)
{
	AUTO_FREE char *objects = xformat("%s/objects", folder), *head = xformat("%s/HEAD", folder);
	struct stat status, owner;

	return stat(folder, &status) == 0 && stat(workspace, &owner) == 0 &&
	       (status.st_uid == geteuid() || status.st_uid == owner.st_uid) &&
	       access(objects, F_OK) == 0 && access(head, F_OK) == 0;
}

static struct repository follow_pointer(const char *top)
{
	AUTO_FREE char *folder = follow(top, ".git");

	if (!folder)
		return (struct repository){};

	AUTO_FREE char *common = follow(folder, "commondir") ?: xstrdup(folder);
	bool within = path_beneath(top, folder) && path_beneath(top, common);

	if (!within && !points_back(top, folder, common))
		return (struct repository){};
	return (struct repository){ xstrdup(top), xstrdup(folder), xstrdup(common) };
}

struct repository repository_find(const char *workspace, char **stray)
{
	AUTO_FREE char *given_home = folder_home(), *home = realpath(given_home, NULL),
		       *top = xstrdup(workspace);
	struct repository found = {};
	struct stat status;

	for (; *top && !(home && path_beneath(top, home)); *strrchr(top, '/') = '\0') {
		AUTO_FREE char *git = xformat("%s/.git", top);

		if (lstat(git, &status) < 0)
			continue;
		if (S_ISDIR(status.st_mode))
			found = (struct repository){ xstrdup(top), xstrdup(git), xstrdup(git) };
		else if (S_ISREG(status.st_mode))
			found = follow_pointer(top);
		if (found.top && !is_own_repository(found.common, workspace))
			repository_free(&found);
		if (!found.top && !S_ISDIR(status.st_mode) && stray)
			*stray = xstrdup(top);
		break;
	}
	return found;
}

void repository_free(struct repository *repository)
{
	free(repository->top);
	free(repository->folder);
	free(repository->common);
	*repository = (struct repository){};
}
