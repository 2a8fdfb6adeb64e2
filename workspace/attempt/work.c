#include "workspace/attempt/work.h"

#include "base/path.h"
#include "base/text.h"
#include "protocol/folders.h"
#include "workspace/attempt/child.h"
#include "workspace/confine.h"
#include "workspace/git/vet.h"
#include "workspace/host_tools.h"

struct work_settings {
	struct sharing sharing;
	struct point_set set;
};

static void describe_shares(const struct attempt *attempt, struct sharing *sharing)
{
	AUTO_FREE char *files = attempts_path(attempt->name, ATTEMPT_FILES);
	AUTO_FREE char *home = folder_home(), *real_home = realpath(home, NULL);
	struct spawn owner = {};

	sharing_add(sharing, SHARE_WORKSPACE, attempt->workspace);
	if (*attempt->repository && !path_beneath(attempt->workspace, attempt->repository))
		sharing_add(sharing, SHARE_GIT, attempt->repository);
	path_store(sharing->copy_folder, files);
	path_store(sharing->git_top, attempt->git_top);
	path_store(sharing->git_folder, attempt->git_folder);
	path_store(sharing->home, real_home ?: home);
	host_tools_adopt_owner(files, &owner);
	sharing->owner_uid = owner.other_uid;
	sharing->owner_gid = owner.other_gid;
}

char *work_prepare(const struct attempt *attempt, struct points *points, struct point_set *set,
		   struct sharing *sharing)
{
	AUTO_FREE char *store = attempts_path(attempt->name, ATTEMPT_POINTS);

	if (points_list(store, points) > 0 || points->count > POINT_SET_LIMIT)
		return xformat("a newer hutch has worked on the copy %s; use that one",
			       attempt->name);
	path_store(set->store, store);
	FOR_EACH_POINT(point, points)
	text_copy(set->names[set->count++], sizeof(*set->names), point->name);
	describe_shares(attempt, sharing);
	return NULL;
}

void work_main(void)
{
	const struct work_settings *settings = spawn_read_settings(sizeof(*settings));
	struct changes changes;
	struct guard guard;
	struct jail jail;

	jail_begin(&jail);
	changes_bind(&jail, &settings->set);
	confine_with_guard(&jail, &guard, &settings->sharing, JAIL_READ);
	changes_load(&changes, &settings->set, guard_host(&guard), true);
	FOR_EACH_CHANGE(change, &changes)
	{
		const struct file_state now = changes_look(&changes, change->path);

		if (!change_is_git_index(change) && !(S_ISDIR(now.mode) && !change->before.mode) &&
		    !change_is_as_before(&changes, change, &now))
			_exit(EXIT_FAILURE);
	}
	_exit(EXIT_SUCCESS);
}

bool work_is_in(const struct attempt *attempt)
{
	AUTO_FREE struct work_settings *settings = xalloc(sizeof(*settings));
	struct attempt_child child = { child_prepare(CHILD_WORK, settings, sizeof(*settings)),
				       CHILD_WORK, &settings->sharing };
	AUTO_POINTS points = {};
	AUTO_FREE char *problem =
		work_prepare(attempt, &points, &settings->set, &settings->sharing);

	return problem || (points.count > 0 && attempt_child_run(&child, &problem) != 0);
}
