#include "workspace/undo/selection.h"

#include "base/path.h"
#include "base/text.h"
#include "protocol/folders.h"
#include "workspace/host_tools.h"

static bool is_real_folder(const char *path)
{
	AUTO_FREE char *real = realpath(path, NULL);
	struct stat status;

	return real && equal(real, path) && stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static const char *find_repository(const struct points *chosen)
{
	FOR_EACH_POINT(point, chosen)
	if (point->shares.count > 2)
		return point->shares.items[3];
	return NULL;
}

static char *add_shares(const struct points *chosen, struct point_set *set, struct sharing *sharing)
{
	const struct point *first = chosen->items;
	const char *workspace = point_workspace(first), *repository = find_repository(chosen);

	set->lacks_workspace = !equal(workspace, first->project) && !is_real_folder(workspace);
	if (set->lacks_workspace)
		workspace = first->project;
	if (!is_real_folder(workspace) || (repository && !is_real_folder(repository)))
		return xformat(
			"%s, where %s made its changes, is gone or has become a symlink; put the "
			"folder back, or make an empty one there",
			is_real_folder(workspace) ? repository : workspace, first->name);

	AUTO_FREE char *own = xformat("%s/.git", workspace);

	sharing_add(sharing, SHARE_WORKSPACE, workspace);
	if (repository)
		sharing_add(sharing, SHARE_GIT, repository);
	path_store(sharing->git_top, workspace);
	path_store(sharing->git_folder, repository ?: own);
	return NULL;
}

static void add_undos(const struct points *all, const char *project, struct point_set *set)
{
	size_t count = 0;

	FOR_EACH_POINT(point, all)
	{
		if (!*point->undoes || !equal(point->project, project))
			continue;
		set->undos[count].start = point->header.opened;
		set->undos[count].end = point->header.active;
		count = (count + 1) % ARRAY_SIZE(set->undos);
	}
}

char *selection_prepare(const struct points *chosen, const struct points *all,
			struct point_set *set, struct sharing *sharing)
{
	AUTO_FREE char *store = path_folder(chosen->items->folder);
	AUTO_FREE char *home = folder_home(), *real_home = realpath(home, NULL);
	struct spawn owner = {};

	if (chosen->count > POINT_SET_LIMIT)
		return xformat(
			"that is %zu points, and at most %d go together; start from a later one",
			chosen->count, POINT_SET_LIMIT);
	path_store(set->store, store);
	FOR_EACH_POINT(point, chosen)
	text_copy(set->names[set->count++], sizeof(*set->names), point->name);
	add_undos(all, chosen->items->project, set);

	char *problem = add_shares(chosen, set, sharing);

	if (problem)
		return problem;
	host_tools_adopt_owner(sharing_workspace(sharing), &owner);
	sharing->owner_uid = owner.other_uid;
	sharing->owner_gid = owner.other_gid;
	path_store(sharing->home, real_home ?: home);
	return NULL;
}
