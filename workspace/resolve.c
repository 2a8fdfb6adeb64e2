#include "workspace/resolve.h"

#include <linux/magic.h>
#include <pwd.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/path.h"
#include "policy/protect.h"
#include "policy/trusted.h"
#include "protocol/folders.h"
#include "workspace/git/repository.h"

#define FIX "change to a project's folder, or name one with -w"

static void check_home(const char *workspace, const char *home)
{
	AUTO_FREE char *real = realpath(home, NULL);
	const char *rest = real ? path_beneath(workspace, real) : NULL;

	if (rest)
		die("the workspace %s %s the home folder, with its keys and settings; " FIX,
		    workspace, *rest ? "holds" : "is");
}

static void check_own_folder(const char *title, const char *shared, const char *folder)
{
	const struct strings writable = { (char **)&shared, 1 };
	AUTO_FREE char *real = realpath(folder, NULL);

	if (path_touches(&writable, folder) || (real && path_beneath(real, shared)))
		die("%s %s overlaps %s, where hutch keeps its policy or state; " FIX, title, shared,
		    folder);
}

static void check_own_folders(const char *title, const char *shared)
{
	check_own_folder(title, shared, FOLDER_SYSTEM_POLICY);
	for (enum folder kind = FOLDER_CONFIG; kind <= FOLDER_DATA; kind++) {
		AUTO_FREE char *folder = folder_path(kind);

		check_own_folder(title, shared, folder);
	}
}

static void check_zone(const char *workspace)
{
	enum zone zone = zone_of_workspace(workspace, 0);

	if (zone == ZONE_AGENT)
		die("the workspace %s is inside a folder of agent configuration, which is never "
		    "writable; " FIX,
		    workspace);
	if (zone_is_protected(zone) || zone_is_git(zone))
		die("the workspace %s is inside a protected folder, whose files the host "
		    "runs; " FIX,
		    workspace);
}

static bool is_kernel_folder(const char *workspace)
{
	struct statfs status;

	return equal(workspace, "/dev") || path_beneath("/proc", workspace) ||
	       path_beneath("/sys", workspace) ||
	       (statfs(workspace, &status) == 0 && status.f_type == DEVPTS_SUPER_MAGIC);
}

char *workspace_resolve(const char *given)
{
	AUTO_FREE char *home = folder_home();
	const struct passwd *user = getpwuid(geteuid());
	char *workspace = realpath(given, NULL);
	struct stat status;

	if (!workspace || stat(workspace, &status) < 0 || access(workspace, R_OK) < 0)
		die("cannot use the workspace %s: %m; " FIX, given);
	if (!S_ISDIR(status.st_mode))
		die("the workspace %s is not a folder; " FIX, workspace);
	if (equal(workspace, "/"))
		die("the workspace is /, the whole host; " FIX);
	if (is_kernel_folder(workspace))
		die("the workspace %s belongs to the kernel; " FIX, workspace);
	if (user)
		check_home(workspace, user->pw_dir);
	check_home(workspace, home);
	check_zone(workspace);
	check_own_folders("the workspace", workspace);
	return workspace;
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
	check_own_folders("the repository", repository.common);
	strings_add(writable, repository.common);
}
