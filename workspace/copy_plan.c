/* What of the host a copy's jail holds. This runs in the supervisor. */
#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"
#include "workspace/copy.h"
#include "workspace/host_tools.h"

static bool overlaps(const struct sharing *vm, const char *path)
{
	for (const struct share *share = vm->shares; share < vm->shares + vm->count; share++)
		if (share->kind <= SHARE_GIT &&
		    (path_beneath(share->path, path) || path_beneath(path, share->path)))
			return true;
	return false;
}

/* Root acts as the owner of `owned`. The user asks for a copy, so no cap on the task holds for it.
 */
static void begin(struct copy_settings *copy, const struct sharing *vm, const char *path,
		  const char *owned)
{
	struct sharing *sharing = &copy->sharing;
	struct spawn owner = {};

	text_copy(copy->path, sizeof(copy->path), path);
	if (overlaps(vm, path)) {
		*sharing = *vm;
		while (sharing->shares[sharing->count - 1].kind > SHARE_GIT)
			sharing->count--;
		/* The user has named a path on the host, and does not mean the VM's stand-in. */
		*sharing->copy_folder = '\0';
		sharing->protection.read_only = false;
		sharing->protection.write_limit = 0;
		return;
	}
	host_tools_adopt_owner(owned, &owner);
	sharing->owner_uid = owner.other_uid;
	sharing->owner_gid = owner.other_gid;
	memcpy(sharing->home, vm->home, sizeof(sharing->home));
	sharing->hooks_paths = vm->hooks_paths;
}

void copy_plan_reader(struct copy_settings *copy, const struct sharing *vm, const char *path)
{
	begin(copy, vm, path, path);
	if (!sharing_find_writable(&copy->sharing, path))
		sharing_add(&copy->sharing, SHARE_READ, path);
}

static bool holds_repository(const char *folder)
{
	AUTO_FREE char *git = xformat("%s/.git", folder);

	return lstat(git, &(struct stat){}) == 0;
}

/*
 * The folder whose configuration may point into `folder`: the top of its repository, or else the
 * home folder, or else its first name, such as /srv. `*is_project` is set for the first.
 */
static char *find_top(const char *folder, const char *home, bool *is_project)
{
	char *top = xstrdup(folder);

	for (char *slash; !equal(top, home); *slash = '\0') {
		*is_project = holds_repository(top);
		slash = strrchr(top, '/');
		if (*is_project || slash == top)
			break;
	}
	return top;
}

void copy_plan_writer(struct copy_settings *copy, const struct sharing *vm, const char *path)
{
	struct sharing *sharing = &copy->sharing;
	struct stat status;
	AUTO_FREE char *folder = stat(path, &status) == 0 && S_ISDIR(status.st_mode)
					 ? xstrdup(path)
					 : path_folder(path);

	begin(copy, vm, path, folder);

	/* Within a share the guest could move a smaller folder away from the path that is judged.
	 */
	const struct share *share = sharing_find_writable(sharing, path);

	text_copy(copy->writable, sizeof(copy->writable), share ? share->path : folder);
	for (enum folder kind = FOLDER_CONFIG; kind <= FOLDER_DATA; kind++) {
		AUTO_FREE char *own = folder_path(kind), *real = path_real(own);

		text_copy(copy->own_folders[kind], PATH_MAX, real ?: own);
	}
	copy->is_project = share;
	if (share)
		return;

	AUTO_FREE char *top = find_top(folder, vm->home, &copy->is_project);

	/* What the user has lifted for the workspace is not meant for its neighbours. */
	sharing->protection.lifted = 0;
	if (sharing->count == 0)
		text_copy(sharing->git_top, sizeof(sharing->git_top), top);
	sharing_add(sharing, SHARE_WORKSPACE, top);
}
