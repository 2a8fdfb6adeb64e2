#include "workspace/undo/repositories.h"

#include "base/path.h"
#include "protocol/tree.h"
#include "workspace/git/lfs.h"

enum {
	DEPTH_LIMIT = 64
};

struct repository_use {
	bool is_repository;
	bool is_new;
	bool is_used; /* by anybody but the task, since the point was opened */
};

static bool is_refreshed_index(const struct change *change, const struct file_state *now)
{
	return change_is_git_index(change) && now->mode == change->after.mode &&
	       now->size == change->after.size;
}

static bool is_file_used(struct changes *changes, const char *path)
{
	const struct change *change = changes_find(changes, path);
	const struct file_state now = changes_look(changes, path);

	/* Somebody's git status may have refreshed it, and hutch's own makes it for a worktree. */
	if (!change)
		return time_compare(now.modified, changes->opened) >= 0 &&
		       !equal(path_last_name(path), "index") &&
		       !after_prefix(path_last_name(path), TREE_HOST_STAGING_PREFIX);
	return change->was_edited ||
	       (!change_is_as_left(changes, change, &now) && !is_refreshed_index(change, &now) &&
		!change_is_as_before(changes, change, &now));
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by DEPTH_LIMIT
static bool is_used(struct changes *changes, const char *folder, unsigned depth)
{
	const struct share *share;
	AUTO_FREE char *on_host = sharing_to_host(changes->host.sharing, folder, &share);
	AUTO_STRINGS struct strings entries = {};

	if (depth == DEPTH_LIMIT || !host_list(changes->host, on_host, &entries))
		return true;
	for (size_t i = 0; i < entries.count; i++) {
		AUTO_FREE char *path = xformat("%s/%s", folder, entries.items[i] + 1);

		if (S_ISDIR(entry_type(entries.items[i])) ? is_used(changes, path, depth + 1)
							  : is_file_used(changes, path))
			return true;
	}
	return false;
}

static const struct repository_use *examine(struct repositories *repositories,
					    struct changes *changes, const char *folder)
{
	struct repository_use *use = path_table_find(&repositories->seen, folder);

	if (use)
		return use;

	AUTO_FREE char *head = xformat("%s/HEAD", folder), *objects = xformat("%s/objects", folder);
	const struct change *of_head = changes_find(changes, head);

	use = path_table_add(&repositories->seen, folder, sizeof(*use));
	use->is_repository =
		changes_look(changes, head).mode && S_ISDIR(changes_look(changes, objects).mode);
	use->is_new = of_head && !of_head->before.mode;
	use->is_used = use->is_repository && is_used(changes, folder, 0);
	return use;
}

enum git_advice repositories_advise(struct repositories *repositories, struct changes *changes,
				    const struct change *change, const struct file_state *now)
{
	AUTO_FREE char *folder = xstrdup(change->path);

	for (char *slash; (slash = strrchr(folder, '/'));) {
		*slash = '\0';

		const struct repository_use *use = examine(repositories, changes, folder);

		if (!use->is_repository)
			continue;
		if (!use->is_used)
			return is_refreshed_index(change, now) ? GIT_ONLY_REFRESHED : GIT_NO_ADVICE;

		const char *inside = path_beneath(folder, change->path);

		if (!change->before.mode &&
		    (path_beneath("objects", inside) || path_beneath(LFS_OBJECTS, inside) ||
		     equal(inside, "lfs")))
			return GIT_KEEP_OBJECT;
		return use->is_new ? GIT_KEEP_REPOSITORY : GIT_NO_ADVICE;
	}
	return GIT_NO_ADVICE;
}
