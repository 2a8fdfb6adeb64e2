#include "workspace/resolve.h"

#include <linux/magic.h>
#include <pwd.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/path.h"
#include "policy/outside.h"
#include "policy/protect.h"
#include "policy/trusted.h"
#include "protocol/folders.h"
#include "workspace/git/repository.h"

/* How a refusal names the folder, and what it advises. */
struct role {
	const char *title;
	const char *fix;
};

#define FIX "change to a project's folder, or name one with -w"

static void check_home(const struct role *role, const char *shared, const char *home)
{
	AUTO_FREE char *real = realpath(home, NULL);
	const char *rest = real ? path_beneath(shared, real) : NULL;

	if (rest)
		die("%s %s %s the home folder, with its keys and settings; %s", role->title, shared,
		    *rest ? "holds" : "is", role->fix);
}

static void check_own_folder(const struct role *role, const char *shared, const char *folder)
{
	const struct strings writable = { (char **)&shared, 1 };
	AUTO_FREE char *real = realpath(folder, NULL);

	if (path_touches(&writable, folder) || (real && path_beneath(real, shared)))
		die("%s %s overlaps %s, where hutch keeps its policy or state; %s", role->title,
		    shared, folder, role->fix);
}

static void check_own_folders(const struct role *role, const char *shared)
{
	check_own_folder(role, shared, FOLDER_SYSTEM_POLICY);
	for (enum folder kind = FOLDER_CONFIG; kind <= FOLDER_DATA; kind++) {
		AUTO_FREE char *folder = folder_path(kind);

		check_own_folder(role, shared, folder);
	}
}

static void check_zone(const struct role *role, const char *shared)
{
	enum zone zone = zone_of_workspace(shared, 0);

	if (zone == ZONE_AGENT)
		die("%s %s is inside a folder of agent configuration, which is never writable; %s",
		    role->title, shared, role->fix);
	if (zone_is_protected(zone) || zone_is_git(zone))
		die("%s %s is inside a protected folder, whose files the host runs; %s",
		    role->title, shared, role->fix);
}

static bool is_kernel_folder(const char *shared)
{
	struct statfs status;

	return equal(shared, "/dev") || path_beneath("/proc", shared) ||
	       path_beneath("/sys", shared) ||
	       (statfs(shared, &status) == 0 && status.f_type == DEVPTS_SUPER_MAGIC);
}

static char *resolve(const struct role *role, const char *given)
{
	AUTO_FREE char *home = folder_home();
	const struct passwd *user = getpwuid(geteuid());
	char *shared = realpath(given, NULL);
	struct stat status;

	if (!shared || stat(shared, &status) < 0 || access(shared, R_OK) < 0)
		die("cannot use %s %s: %m; %s", role->title, given, role->fix);
	if (!S_ISDIR(status.st_mode))
		die("%s %s is not a folder; %s", role->title, shared, role->fix);
	if (equal(shared, "/"))
		die("%s is /, the whole host; %s", role->title, role->fix);
	if (is_kernel_folder(shared))
		die("%s %s belongs to the kernel; %s", role->title, shared, role->fix);
	if (user)
		check_home(role, shared, user->pw_dir);
	check_home(role, shared, home);
	check_zone(role, shared);
	check_own_folders(role, shared);
	return shared;
}

char *workspace_resolve(const char *given)
{
	return resolve(&(struct role){ "the workspace", FIX }, given);
}

char *workspace_resolve_further(const char *given)
{
	char *shared =
		resolve(&(struct role){ "the --write folder", "name a project's folder" }, given);
	const char *problem = outside_why_unshareable(given);

	if (problem)
		die("cannot share %s with --write: %s", given, problem);
	return shared;
}

static void add_real(struct strings *writable, const char *parent, const char *rest)
{
	AUTO_FREE char *path = xformat("%s%s", parent, rest), *real = path_real(path);

	strings_add(writable, real ?: path);
}

void workspace_list_writable(const char *workspace, struct strings *writable)
{
	AUTO_REPOSITORY repository = repository_find(workspace, NULL);
	AUTO_FREE char *data = folder_path(FOLDER_DATA);

	strings_add(writable, workspace);
	add_real(writable, data, "/" FOLDER_TRANSCRIPTS);
	add_real(writable, data, "/" FOLDER_COPIES);
	if (!repository.top)
		return;
	add_real(writable, repository.top, FOLDER_WORKTREES_SUFFIX);
	if (path_beneath(workspace, repository.common) ||
	    path_beneath(repository.common, workspace))
		return;
	check_own_folders(&(struct role){ "the repository", FIX }, repository.common);
	strings_add(writable, repository.common);
}
