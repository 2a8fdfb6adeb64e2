/*
 * git runs what a repository's config and hooks say, and finds a repository in three ways.
 *
 * By the name .git: those are guarded by their zone.
 *
 * By a pointer. A new .git file may lead only beneath some .git/modules or .git/worktrees, and a
 * new commondir only from .git/worktrees/NAME to that .git. Those folders are guarded by name too,
 * so a pointer stays harmless wherever it is moved, and in later VMs.
 *
 * By content: a folder with HEAD, objects and refs is a bare repository. While it has all three its
 * config and hooks are guarded, and the last of the three is refused unless they are harmless.
 */
#include "workspace/git/vet.h"

#include "base/path.h"
#include "workspace/git/config.h"

static const struct {
	const char *name, *lower;
} signs[] = { { "HEAD", "head" }, { "objects", "objects" }, { "refs", "refs" } };

static mode_t type_in(const struct guard *guard, const char *folder, const char *name)
{
	AUTO_FREE char *path = xformat("%s/%s", folder, name);

	return host_type(guard_host(guard), path);
}

static bool has_commondir(const struct guard *guard, const char *folder)
{
	mode_t type = type_in(guard, folder, "commondir");

	return type && type != S_IFDIR;
}

/* As it would be with the name `added`, which may be NULL. */
static bool looks_like_repository(const struct guard *guard, const char *folder, const char *added)
{
	FOR_EACH(sign, signs)
		if (!(added && name_is(added, sign->lower)) && !type_in(guard, folder, sign->name))
			return sign != signs && has_commondir(guard, folder);
	return true;
}

bool repository_is_at(const struct path_rules *rules, const char *folder)
{
	return looks_like_repository(container_of(rules, struct guard, rules), folder, NULL);
}

/* A folder named commondir is harmless, and is a popular npm package. */
bool repository_vets(const struct subject *file, mode_t type)
{
	enum zone zone = file->info.zone;

	return !S_ISDIR(type) && (zone == ZONE_GIT || zone == ZONE_GIT_CONFIG ||
				  name_is(path_last_name(file->path), "commondir"));
}

char *repository_pointer_target(const char *name, const char *content)
{
	const char *target =
		name_is(name, "commondir") ? content : after_prefix(content, "gitdir: ");
	size_t length = target ? strlen(target) : 0;

	while (length > 0 && strchr("\r\n", target[length - 1]))
		length--;
	return length > 0 ? xstrndup(target, length) : NULL;
}

static ssize_t read_link(void *guard, const char *path, char *target, size_t size)
{
	return host_read_link(guard_host(guard), path, target, size);
}

static bool stop_at_link(void *guard UNUSED, const char *path UNUSED, bool is_link)
{
	return !is_link;
}

/* Where `path` leads from the folder of `file`. It has no path if a symlink could change that. */
static struct subject follow(struct guard *guard, const char *file, const char *path)
{
	AUTO_FREE char *folder = path_folder(file);
	const char *rest = path;
	struct subject end = {};

	while (after_prefix(rest, "../"))
		rest += strlen("../");
	if (!strstr(rest, "/../") && !ends_with(rest, "/..") && !strpbrk(path, "\t\r\n"))
		end.path = path_walk(folder, path,
				     &(struct path_walker){ read_link, stop_at_link, guard });
	if (end.path)
		end.info = path_rules_lookup(&guard->rules,
					     sharing_find_writable(guard->rules.sharing, end.path),
					     end.path);
	return end;
}

static enum zone zone_of_folder(struct guard *guard, const struct subject *file)
{
	AUTO_SUBJECT folder = follow(guard, file->path, ".");

	return folder.info.zone;
}

/* The host's git writes files wherever core.worktree leads, so the way there is kept as it is. */
static const char *check_worktree(struct guard *guard, const struct subject *file,
				  const char *value)
{
	AUTO_SUBJECT tree = follow(guard, file->path, value);

	if (zone_of_folder(guard, file) != ZONE_GIT_MODULE || !tree.info.writable ||
	    path_info_zone(&tree.info, S_IFDIR) != ZONE_OPEN || tree.info.hidden ||
	    strpbrk(value, "\"\\~") || !path_rules_mark(&guard->rules, tree.path, (struct mark){}))
		return "core.worktree may only name a submodule's own folder";
	return NULL;
}

static const char *check_worktrees(struct guard *guard, const struct subject *file,
				   const char *before, const char *after)
{
	AUTO_STRINGS struct strings old = {}, new = {};
	const char *reason = NULL;

	git_config_values(before, "core", "worktree", &old);
	git_config_values(after, "core", "worktree", &new);
	for (size_t i = 0; i < new.count && !reason; i++)
		if (strings_add_once(&old, new.items[i]))
			reason = check_worktree(guard, file, new.items[i]);
	return reason;
}

static const char *check_pointer(struct guard *guard, const struct subject *file,
				 const char *content)
{
	const char *name = path_last_name(file->path);
	AUTO_FREE char *target = repository_pointer_target(name, content);

	if (name_is(name, "commondir"))
		return target && equal(target, "../..") &&
				       zone_of_folder(guard, file) == ZONE_GIT_WORKTREE
			       ? NULL
			       : "commondir may only lead from a worktree to its own repository";

	AUTO_SUBJECT end = target ? follow(guard, file->path, target) : (struct subject){};

	if (end.info.zone == ZONE_GIT_MODULE || end.info.zone == ZONE_GIT_WORKTREE)
		return NULL;
	return "a .git file may only lead into .git/modules or .git/worktrees";
}

const char *repository_check_content(struct guard *guard, const struct subject *file,
				     const char *before, const char *after)
{
	if (file->info.zone != ZONE_GIT_CONFIG)
		return !*after || equal(before, after) ? NULL : check_pointer(guard, file, after);
	if (!git_config_change_is_inert(before, after))
		return "only settings that cannot run a program may change there";
	return check_worktrees(guard, file, before, after);
}

/* Relative paths in it would lead elsewhere, past the marks that were made for them. */
const char *repository_check_moved(struct guard *guard, const struct subject *file,
				   const char *content)
{
	return repository_check_content(guard, file, "", content)
		       ? "git settings in it would mean something else there"
		       : NULL;
}

static bool has_only_samples(struct guard *guard, const char *folder)
{
	AUTO_FREE char *hooks = xformat("%s/hooks", folder);
	AUTO_STRINGS struct strings entries = {};

	if (!host_type(guard_host(guard), hooks))
		return true;
	if (!host_list(guard_host(guard), hooks, &entries))
		return false;
	for (size_t i = 0; i < entries.count; i++)
		if (zone_is_protected(zone_step(ZONE_GIT_HOOKS, entries.items[i] + 1,
						guard->rules.sharing->protection.lifted)))
			return false;
	return true;
}

static bool has_inert_config(struct guard *guard, const char *folder)
{
	AUTO_SUBJECT config = { xformat("%s/config", folder), { .zone = ZONE_GIT_CONFIG } };
	AUTO_BUFFER struct buffer content = {};

	if (!host_read(guard_host(guard), config.path, GIT_CONFIG_LIMIT, &content))
		return errno == ENOENT;
	return strlen(content.data) == content.size &&
	       !repository_check_content(guard, &config, "", content.data);
}

const char *repository_check_new_name(struct guard *guard, const char *path)
{
	const char *name = path_last_name(path);

	/* Replacing one, as git does with HEAD, adds nothing. */
	if ((!name_is(name, "head") && !name_is(name, "objects") && !name_is(name, "refs")) ||
	    host_type(guard_host(guard), path))
		return NULL;

	AUTO_SUBJECT folder = follow(guard, path, ".");
	enum zone zone = folder.info.zone;

	if (!folder.path || zone == ZONE_GIT || zone == ZONE_GIT_MODULE ||
	    zone == ZONE_GIT_WORKTREE || !looks_like_repository(guard, folder.path, name))
		return NULL;
	if (has_commondir(guard, folder.path) || type_in(guard, folder.path, "config.worktree") ||
	    !has_inert_config(guard, folder.path) || !has_only_samples(guard, folder.path))
		return "git would take its folder for a repository, and run its config or hooks";
	return NULL;
}
