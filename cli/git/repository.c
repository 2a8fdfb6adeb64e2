#include "cli/git/repository.h"

#include <linux/capability.h>
#include <sys/stat.h>

#include "base/folders.h"
#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/toolbox.h"
#include "policy/git_config.h"

static const struct jail_call pointer_calls[] = {
	JAIL_ALLOW(openat),	JAIL_ALLOW(newfstatat), JAIL_ALLOW(readlink),
	JAIL_ALLOW(faccessat2), JAIL_ALLOW(faccessat),	JAIL_END,
};

/* Empty if it is missing, or is not a plain file. */
static char *read_in(const char *folder, const char *name)
{
	AUTO_FREE char *path = xformat("%s/%s", folder, name);
	AUTO_BUFFER struct buffer content = {};
	struct stat status;
	bool read = stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
		    read_file(path, GIT_CONFIG_LIMIT, &content);

	return xstrdup(read ? text_trim(content.data) : "");
}

static char *resolve(const char *folder, const char *path)
{
	return path && *path ? path_walk(folder, path, &(struct path_walker){ path_read_link })
			     : NULL;
}

/* A linked worktree's folder names its .git file, and a submodule's its working tree. */
static bool points_back(const char *top, const char *folder, const char *common)
{
	AUTO_FREE char *gitdir = read_in(folder, "gitdir"), *config = read_in(folder, "config");
	AUTO_FREE char *pointer = xformat("%s/.git", top),
		       *worktrees = xformat("%s/worktrees", common);
	AUTO_FREE char *parent = path_folder(folder);
	AUTO_STRINGS struct strings trees = {};
	bool linked = !equal(folder, common);

	git_config_values(config, "core", "worktree", &trees);

	const char *written = linked ? gitdir : trees.count ? trees.items[trees.count - 1] : NULL;
	/* By the text alone: a symlink in some other working tree could be made to lead here. */
	AUTO_FREE char *back = written && *written ? path_join(folder, written) : NULL;

	return back && equal(back, linked ? pointer : top) && (!linked || equal(parent, worktrees));
}

/* Prints the folder and the common folder, each with a NUL. It sees the whole host, read-only. */
void pointer_main(void)
{
	const char *top = spawn_read_settings(1);
	struct jail jail;

	jail_begin(&jail);
	jail_bind(&jail, "/", "host", JAIL_READ);
	jail_enter(&jail);
	if (chroot("/host") < 0 || chdir("/") < 0)
		die("cannot enter the jail: %m");
	jail_lock(&jail, &(struct jail_privileges){
				 .calls = (const struct jail_call *const[]){ pointer_calls, NULL },
				 /* Lets root read the folders of the workspace's owner. */
				 .capabilities = BIT(CAP_DAC_READ_SEARCH),
			 });

	char *folder = resolve(top, after_prefix(read_in(top, ".git"), "gitdir: "));

	if (!folder)
		_exit(EXIT_FAILURE);

	char *common = resolve(folder, read_in(folder, "commondir")) ?: folder;
	bool within = path_beneath(top, folder) && path_beneath(top, common);

	_exit(!((within || points_back(top, folder, common)) &&
		write_all(STDOUT_FILENO, folder, strlen(folder) + 1) &&
		write_all(STDOUT_FILENO, common, strlen(common) + 1)));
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
	struct spawn spawn = { .name = "hutch-pointer",
			       .settings = top,
			       .settings_size = strlen(top) + 1 };
	AUTO_BUFFER struct buffer output = {};

	toolbox_adopt_owner(top, &spawn);
	if (!spawn_to_end(&spawn, &output) || strlen(output.data) + 1 >= output.size)
		return (struct repository){};
	return (struct repository){ xstrdup(top), xstrdup(output.data),
				    xstrdup(output.data + strlen(output.data) + 1) };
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
