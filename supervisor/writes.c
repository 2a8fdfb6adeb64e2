#include "supervisor/writes.h"

#include <sys/stat.h>

#include "base/log.h"
#include "base/path.h"
#include "policy/settings.h"
#include "policy/trusted.h"
#include "supervisor/guest_config.h"
#include "workspace/git/repository.h"
#include "workspace/resolve.h"

/* Of two names for one folder, the first stays. */
static bool is_covered(const struct policy *policy, const struct strings *reals, size_t index)
{
	const char *real = reals->items[index];

	for (size_t i = 0; i < reals->count; i++)
		if (path_beneath(reals->items[i], real) &&
		    (i < index || !equal(reals->items[i], real)))
			return true;
	return path_beneath(policy->workspace, real);
}

/* The files were read, and the workspace found, before these folders were known. */
static void check_trust(const struct policy *policy, const struct policy_files *files,
			const char *workspace)
{
	for (size_t i = 0; i < files->count; i++)
		if (path_is_exposed(&policy->writable, files->items[i].path))
			die("the task could rewrite the policy file %s; move it out of the folders "
			    "of "
			    "--write",
			    files->items[i].path);
	for (size_t i = 0; i < policy->writes.count; i++) {
		AUTO_FREE char *real = path_real(policy->writes.items[i]);

		if (path_escapes(&(struct strings){ (char *[]){ real }, 1 }, workspace))
			die("the workspace %s goes through %s, which the task writes; name its "
			    "real "
			    "path",
			    workspace, real);
	}
}

/* Adds what the entry means in `folder` as a pattern from the root. A bare name needs none. */
static void extend_pattern(struct policy *policy, const struct entry *entry, const char *folder)
{
	bool is_path = entry->setting->apply == setting_deny_read;
	struct protection *protection = &policy->protection;
	struct patterns *patterns =
		entry->setting->apply == setting_protect ? &protection->protect : &protection->hide;
	AUTO_FREE char *real = is_path || *entry->value == '/' ? path_real(entry->value) : NULL;
	const char *inside = real ? path_beneath(folder, real) : NULL;

	if (!inside && (is_path || (real && path_touches(&policy->writable, real))))
		return;

	AUTO_FREE struct patterns *parts = xalloc(sizeof(*parts));
	AUTO_FREE char *anchored = inside ? xformat("/%s", *inside ? inside : "*") : NULL;
	const char *problem = glob_add_path(parts, folder + 1);
	const char *rest = parts->text + parts->size;

	problem = problem
			  ?: (is_path ? glob_add_path(parts, inside)
				      : glob_add(parts, anchored ?: entry->value));

	AUTO_FREE char *whole = xformat("%s%s", parts->text, rest);

	if (problem || (*rest == '/' && !patterns_append(patterns, whole)))
		die("%s: cannot apply %s = %s to %s: %s", entry->place, entry->setting->name,
		    entry->value, folder, problem ?: "the patterns take more than 16 KiB");
	if (*rest == '/' && !entry_is_flag(entry))
		aliases_add(&protection->places, whole, entry->place);
}

void writes_extend_patterns(struct policy *policy)
{
	for (size_t i = 0; i < policy->writes.count; i++) {
		AUTO_FREE char *real = path_real(policy->writes.items[i]);

		FOR_EACH_ENTRY(entry, policy)
			if (entry->setting->apply == setting_protect ||
			    entry->setting->apply == setting_hide ||
			    entry->setting->apply == setting_deny_read)
				extend_pattern(policy, entry, real);
	}
}

void writes_settle(struct policy *policy, const struct policy_files *files, const char *workspace)
{
	AUTO_STRINGS struct strings given = policy->writes, reals = {};
	AUTO_FREE char *here = getcwd(NULL, 0);

	policy->writes = (struct strings){};
	for (size_t i = 0; i < given.count; i++) {
		AUTO_FREE char *real = workspace_resolve_further(given.items[i]);

		strings_add(&reals, real);
	}
	for (size_t i = 0; i < given.count; i++) {
		AUTO_FREE char *plain = path_join(here ?: "/", given.items[i]),
			       *end = path_real(plain);
		const char *real = reals.items[i];

		if (is_covered(policy, &reals, i))
			continue;
		strings_add(&policy->writes, end && equal(end, real) ? plain : real);
		strings_add(&policy->writable, real);
	}
	for (size_t i = 0; i < given.count; i++)
		if (path_escapes(&policy->writable, given.items[i]))
			die("--write %s goes through a folder that the task writes; name its real "
			    "path",
			    given.items[i]);
	check_trust(policy, files, workspace);
	writes_extend_patterns(policy);
}

/* Those two promise to leave the user's files, or the user's checkout, as they are. */
static const char *why_read_only(const struct policy *policy, const char *real)
{
	if (policy->copy)
		return "a task on a copy writes only there";
	if (!policy->worktree)
		return NULL;

	AUTO_REPOSITORY origin = repository_find(policy->writable.items[0], NULL);

	return origin.top && (path_beneath(origin.top, real) || path_beneath(real, origin.top))
		       ? "a task in a worktree leaves your checkout as it is"
		       : NULL;
}

/* With two ways to one file, the task could move the workspace, and undo would see two files. */
static void check_overlap(const struct sharing *sharing, const char *real)
{
	struct stat status;

	if (path_beneath(real, sharing_workspace(sharing)))
		die("--write %s holds the workspace; share it with -w, or name the folders beside "
		    "the workspace",
		    real);
	FOR_EACH_OF(const struct share, share, sharing->shares, sharing->count)
		if (share->kind == SHARE_GIT &&
		    (path_beneath(real, share->path) || path_beneath(share->path, real)))
			die("--write %s overlaps the workspace's repository, %s; name something "
			    "narrower",
			    real, share->path);
	if (geteuid() == 0 && stat(real, &status) == 0 && status.st_uid != sharing->owner_uid)
		die("--write %s has another owner than the workspace, as whom root works; give "
		    "both "
		    "to one user",
		    real);
}

static void mention_limits(const struct policy *policy, const struct sharing *sharing,
			   const char *real)
{
	AUTO_FREE char *own = xformat("%s/" REPOSITORY_POLICY_NAME, real);
	AUTO_REPOSITORY repository = repository_find(real, NULL);

	if (policy->protection.read_only)
		say("%s is read-only, as the workspace is", real);
	if (access(own, F_OK) == 0)
		say("%s does not apply, since that folder is not the workspace", own);
	if (repository.top && !sharing_find_writable(sharing, repository.common))
		say("the repository of %s lies outside it, so git does not work there, and hutch "
		    "does not follow git's settings",
		    real);
}

static void add_share(const struct policy *policy, struct sharing *sharing, struct channel *config,
		      const char *given, enum share_kind kind)
{
	AUTO_FREE char *real = path_real(given);
	const char *reason = why_read_only(policy, real);

	if (kind != (reason ? SHARE_READ : SHARE_WORKSPACE) ||
	    path_beneath(sharing_workspace(sharing), real))
		return;
	if (!reason)
		check_overlap(sharing, real);
	sharing_add(sharing, kind, real);
	/* A project may know it by a symlink. The guest's git would clear a mount from its tree. */
	if (!equal(given, real) && !path_beneath(sharing->git_top, given))
		guest_config_put_pair(config, GUEST_PLACE, sharing->shares[sharing->count - 1].name,
				      given);
	if (reason && !policy->quiet)
		say("%s is read-only: %s", real, reason);
	else if (!policy->quiet)
		mention_limits(policy, sharing, real);
}

void writes_plan(const struct policy *policy, struct sharing *sharing, struct channel *config)
{
	static const enum share_kind kinds[] = { SHARE_WORKSPACE, SHARE_READ };

	FOR_EACH(kind, kinds)
		for (size_t i = 0; i < policy->writes.count; i++)
			add_share(policy, sharing, config, policy->writes.items[i], *kind);
}
