#include "workspace/git/repository.h"

#include <sys/stat.h>

#include "base/io.h"
#include "base/jail/jail.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/trusted.h"
#include "protocol/children.h"
#include "protocol/folders.h"
#include "workspace/git/config.h"

#define ALTERNATES_NAME "info/alternates"

/* All that hutch asks of a repository's own settings. Subsections make no difference. */
static const struct {
	const char *section, *name;
} wanted[] = {
	{ "core", "worktree" },
	{ "commit", "gpgsign" },
	{ "tag", "gpgsign" },
	{ "tag", "forcesignannotated" },
	{ "push", "gpgsign" },
	{ "remote", "url" },
	{ "extensions", "relativeworktrees" },
};

static void parse_settings(const char *text, struct strings *found)
{
	FOR_EACH(key, wanted) {
		AUTO_STRINGS struct strings values = {};

		git_config_values(text, key->section, key->name, &values);
		for (size_t i = 0; i < values.count; i++)
			strings_add_format(found, "%s.%s\n%s", key->section, key->name,
					   values.items[i]);
	}
}

static void parse_alternates(const char *text, struct strings *found)
{
	AUTO_STRINGS struct strings lines = {};

	strings_add_split(&lines, text, "\n");
	for (size_t i = 0; i < lines.count; i++)
		if (*lines.items[i] != '#')
			strings_add(found, text_unquote(lines.items[i]));
}

static void parse(const char *name, const char *text, struct strings *found)
{
	const char *value = equal(name, ".git")	  ? after_prefix(text, "gitdir: ")
			    : equal(name, "HEAD") ? after_prefix(text, "ref: refs/heads/")
						  : text;

	if (after_prefix(name, "config"))
		parse_settings(text, found);
	else if (equal(name, ALTERNATES_NAME))
		parse_alternates(text, found);
	else if (value && *value)
		strings_add(found, value);
}

/* It is given a file's name, a NUL and the content, and prints each thing there with a NUL. */
void pointer_main(void)
{
	char *name = spawn_read_longer_settings(1);
	struct strings found = {};
	struct jail jail;

	jail_begin(&jail);
	jail_enter(&jail);
	jail_lock(&jail, &(struct jail_privileges){});
	parse(name, text_trim(name + strlen(name) + 1), &found);
	for (size_t i = 0; i < found.count; i++)
		if (!write_all(STDOUT_FILENO, found.items[i], strlen(found.items[i]) + 1))
			_exit(EXIT_FAILURE);
	_exit(EXIT_SUCCESS);
}

/* Adds nothing if the file is missing, or is not a plain one. */
static void read_in_jail(const char *folder, const char *name, struct strings *found)
{
	AUTO_FREE char *file = xformat("%s/%s", folder, name);
	AUTO_BUFFER struct buffer given = {}, output = {};
	struct stat status;

	buffer_append(&given, name, strlen(name) + 1);
	/* A device is not even opened. */
	if (stat(file, &status) < 0 || !S_ISREG(status.st_mode) ||
	    !read_plain_file(file, GIT_CONFIG_LIMIT, &given))
		return;

	struct spawn spawn = child_prepare(CHILD_POINTER, given.data, given.size);

	if (spawn_to_end(&spawn, &output))
		FOR_EACH_RECORD(record, &output)
			strings_add(found, record);
}

/* The path or the branch that the file names, or NULL. */
static char *read_path(const char *folder, const char *name)
{
	AUTO_STRINGS struct strings found = {};

	read_in_jail(folder, name, &found);

	const char *path = equal(name, "config") ? git_settings_find(&found, "core.worktree")
			   : found.count > 0	 ? found.items[0]
						 : NULL;

	return path && *path ? xstrdup(path) : NULL;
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

void repository_read_settings(const struct repository *repository, struct strings *settings)
{
	if (!repository->top)
		return;
	read_in_jail(repository->common, "config", settings);
	read_in_jail(repository->folder, "config.worktree", settings);
}

void repository_read_branch(const struct repository *repository, struct strings *settings)
{
	AUTO_FREE char *branch = repository->top ? read_path(repository->folder, "HEAD") : NULL;

	if (branch)
		strings_add_format(settings, "branch\n%s", branch);
}

void repository_read_alternates(const struct strings *writable, const char *objects,
				struct strings *paths)
{
	AUTO_FREE char *file = xformat("%s/" ALTERNATES_NAME, objects);

	if (!path_escapes(writable, file))
		read_in_jail(objects, ALTERNATES_NAME, paths);
}

void repository_free(struct repository *repository)
{
	free(repository->top);
	free(repository->folder);
	free(repository->common);
	*repository = (struct repository){};
}
