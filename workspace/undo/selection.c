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
	if (point->shares.count > 2 && equal(point->shares.items[2], "git"))
		return point->shares.items[3];
	return NULL;
}

static char *explain_loss(const char *folder, const struct point *point)
{
	return xformat("%s, where %s made its changes, is gone or has become a symlink; put the "
		       "folder back, or make an empty one there",
		       folder, point->name);
}

static bool has_share(const struct sharing *sharing, const char *name)
{
	FOR_EACH_OF(const struct share, share, sharing->shares, sharing->count)
		if (equal(share->name, name))
			return true;
	return false;
}

/* The folders of --write, under the names that the point's journal has for them. */
static char *add_further_shares(const struct point *point, struct sharing *sharing)
{
	for (size_t i = 2; i < point->shares.count; i += 2) {
		const char *name = point->shares.items[i], *path = point->shares.items[i + 1];

		if (has_share(sharing, name))
			continue;
		if (!is_real_folder(path))
			return explain_loss(path, point);
		if (sharing->count == SHARE_LIMIT)
			return xstrdup(
				"those points wrote too many folders; start from a later one");

		struct share *share = &sharing->shares[sharing->count];

		sharing_add(sharing, SHARE_WORKSPACE, path);
		text_copy(share->name, sizeof(share->name), name);
	}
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
		return explain_loss(is_real_folder(workspace) ? repository : workspace, first);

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

	FOR_EACH_POINT(point, chosen)
	problem = problem ?: add_further_shares(point, sharing);
	if (problem)
		return problem;
	host_tools_adopt_owner(sharing_workspace(sharing), &owner);
	sharing->owner_uid = owner.other_uid;
	sharing->owner_gid = owner.other_gid;
	path_store(sharing->home, real_home ?: home);
	return NULL;
}
