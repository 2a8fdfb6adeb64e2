#include "supervisor/shares.h"

#include <sys/stat.h>

#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "images/builtin.h"
#include "policy/outside.h"
#include "policy/settings.h"
#include "policy/trusted.h"
#include "protocol/attempts.h"
#include "protocol/folders.h"
#include "protocol/points.h"
#include "supervisor/dotfiles.h"
#include "supervisor/guest_config.h"
#include "supervisor/writes.h"
#include "workspace/git/alternates.h"
#include "workspace/git/lfs.h"
#include "workspace/git/repository.h"
#include "workspace/host_tools.h"

/* It holds what was deleted in any project. It is made now, so that it can be covered. Frees
 * `folder`. */
static void conceal(struct sharing *sharing, const char *shared, char *folder)
{
	AUTO_FREE char *given = folder, *real = path_real(given);

	if (real && path_beneath(real, shared))
		die("--read %s would show what hutch keeps of other tasks; use 'hutch diff'",
		    shared);
	if (real && path_beneath(shared, real) &&
	    (!make_folders(real, 0700) || !patterns_append(&sharing->concealed, real)))
		die("cannot keep %s out of --read %s; share something narrower", real, shared);
}

static bool is_from_flag(const struct policy *policy, const char *given)
{
	FOR_EACH_ENTRY(entry, policy)
		if (entry->setting->apply == setting_read && equal(entry->value, given) &&
		    entry_is_flag(entry))
			return true;
	return false;
}

/*
 * Returns where the guest finds it: under the name that the user gave, though that be a symlink.
 * NULL if it needs no share: a policy file serves every project, the one that holds the path too.
 */
static char *add_read(const struct policy *policy, struct sharing *sharing, const char *given)
{
	AUTO_FREE char *real = realpath(given, NULL), *here = getcwd(NULL, 0);
	const char *problem = outside_why_unshareable(given);

	if (problem)
		die("cannot share %s with --read: %s", given, problem);

	bool is_shared = sharing_find_writable(sharing, real);

	if ((is_shared && is_from_flag(policy, given)) || path_escapes(&policy->writable, given))
		die("--read %s is in the workspace or goes through it; use --protect there, or "
		    "name its real path",
		    given);
	if (is_shared && !policy->quiet && !policy->protection.read_only)
		say("the policy's read = %s is in the workspace, where only protect keeps the task "
		    "from writing",
		    given);
	if (is_shared)
		return NULL;
	sharing_add(sharing, SHARE_READ, real);
	conceal(sharing, real, points_folder());
	conceal(sharing, real, attempts_path("", ""));
	return here && !strstr(given, "..") ? path_join(here, given) : xstrdup(real);
}

/* A pathspec for each folder of --write in that tree, whose files are the user's own. */
static char *exclude_writes(const struct policy *policy, const char *top)
{
	AUTO_STRINGS struct strings words = {};

	for (size_t i = 0; i < policy->writes.count; i++) {
		AUTO_FREE char *real = path_real(policy->writes.items[i]);
		const char *inside = path_beneath(top, real);
		AUTO_FREE char *pathspec = xformat(":(top,exclude,literal)%s", inside ?: ""),
			       *word = text_quote(pathspec);

		if (inside)
			strings_add(&words, word);
	}
	return strings_join(&words, " ");
}

/*
 * In a part of a larger working tree, git would take all the rest for deleted. So the guest checks
 * the rest out for itself, and the host's copies, with their untracked neighbours, stay unseen.
 */
static void have_rest_checked_out(const struct policy *policy, const struct repository *repository,
				  struct channel *config)
{
	AUTO_FREE char *excluded = exclude_writes(policy, repository->top);
	AUTO_FREE char *prelude =
		xformat("git ls-files -z -- :/ ':(exclude).' %s | " LFS_PRELUDE_GIT
			" checkout-index -f -q -z --stdin 2>/dev/null",
			excluded);
	AUTO_FREE char *path = xformat("%s/.git", repository->top);
	AUTO_FREE char *pointer = xformat("gitdir: %s\n", repository->folder);

	if (!equal(path, repository->common))
		guest_config_put_pair(config, GUEST_FILE, path, pointer);
	channel_put_text(config, GUEST_OWN, repository->top);
	channel_put_text(config, GUEST_VARIABLE, "GIT_DISCOVERY_ACROSS_FILESYSTEM=1");
	channel_put_text(config, GUEST_PRELUDE, prelude);
}

static void add_alternates(const struct policy *policy, struct sharing *sharing,
			   const struct repository *repository)
{
	AUTO_FREE char *missing = alternates_find(policy, repository->common, &sharing->alternates);

	if (missing && !policy->quiet)
		say("%s", missing);
}

static void add_repository(const struct policy *policy, struct sharing *sharing,
			   struct channel *config)
{
	AUTO_FREE char *stray = NULL, *own = xformat("%s/.git", policy->workspace);
	AUTO_REPOSITORY repository = repository_find(policy->workspace, &stray);
	bool outer = repository.top && !path_beneath(policy->workspace, repository.common);

	if (stray && !policy->quiet)
		say("%s/.git leads to no repository that points back to it, so none is shared",
		    stray);
	if (outer && (policy->no_outer_git || path_beneath(repository.common, policy->workspace)))
		repository_free(&repository);
	path_store(sharing->git_top, repository.top ?: policy->workspace);
	path_store(sharing->git_folder, repository.folder ?: own);
	if (repository.top)
		add_alternates(policy, sharing, &repository);
	if (!outer || !repository.top)
		return;
	sharing_add(sharing, SHARE_GIT, repository.common);
	if (!equal(repository.top, policy->workspace))
		have_rest_checked_out(policy, &repository, config);
	if (!policy->quiet && policy->copy)
		say("the copy includes the repository %s, with all its history (see "
		    "--no-outer-git)",
		    repository.common);
	else if (!policy->quiet)
		say("also sharing the repository %s, with all its history, for git (see "
		    "--no-outer-git)",
		    repository.common);
}

/* What is denied within the workspace is hidden. Another share has no such means. */
void shares_check_denials(const struct policy *policy, const struct share *share)
{
	const struct entry *denial = outside_find_denial(policy, share->path, false);

	if (!denial && share->kind != SHARE_WORKSPACE)
		denial = outside_find_denial(policy, share->path, true);
	if (denial)
		die("cannot share %s: %s %s (%s); share something narrower", share->path,
		    denial->secret ? "it would show the secret's file"
				   : "it overlaps the deny-read of",
		    denial->value, denial->place);
}

/* The guest mounts over it, so it must be a folder, or one that the task could make. */
static void add_local(const struct policy *policy, const char *folder, struct channel *config)
{
	AUTO_FREE char *path = path_join(policy->workspace, folder), *real = path_real(path);
	struct stat status;
	bool missing = lstat(path, &status) < 0 && errno == ENOENT;

	if (!real || !equal(real, path) ||
	    (!missing && (access(path, F_OK) < 0 || !S_ISDIR(status.st_mode))))
		die("--local %s is not a folder, or goes through a symlink; name a real folder",
		    folder);
	if (missing && policy->protection.read_only)
		die("--local %s does not exist, and the workspace is read-only; create it first",
		    folder);
	channel_put_text(config, GUEST_LOCAL, folder);
}

void shares_plan(const struct policy *policy, struct sharing *sharing, struct channel *config)
{
	AUTO_FREE char *home = folder_home(), *real_home = realpath(home, NULL);
	char *places[SHARE_LIMIT] = {};
	struct spawn owner = {};

	host_tools_adopt_owner(policy->workspace, &owner);
	sharing->owner_uid = owner.other_uid;
	sharing->owner_gid = owner.other_gid;
	sharing->protection = policy->protection;
	path_store(sharing->home, real_home ?: home);
	sharing_add(sharing, SHARE_WORKSPACE, policy->workspace);
	add_repository(policy, sharing, config);
	writes_plan(policy, sharing, config);
	for (size_t i = 0; i < sharing->count; i++)
		places[i] = xstrdup(policy->no_workspace ? GUEST_NO_WORKSPACE
							 : sharing->shares[i].path);
	for (size_t i = 0; i < policy->reads.count; i++) {
		size_t next = sharing->count;

		places[next] = add_read(policy, sharing, policy->reads.items[i]);
	}

	for (size_t i = 0; i < sharing->count; i++)
		shares_check_denials(policy, &sharing->shares[i]);
	dotfiles_plan(policy, sharing, config);
	for (size_t i = 0; i < policy->local_folders.count; i++)
		add_local(policy, policy->local_folders.items[i], config);

	/* The shortest first, so that none is mounted over another that lies beneath it. */
	for (size_t length = 0; length < 2 * (size_t)PATH_MAX; length++)
		for (size_t i = 0; i < sharing->count; i++)
			if (places[i] && strlen(places[i]) == length) {
				guest_config_put_pair(config, GUEST_SHARE, sharing->shares[i].name,
						      places[i]);
				free(places[i]);
				places[i] = NULL;
			}
}

void shares_plan_none(struct sharing *sharing, struct channel *config)
{
	AUTO_FREE char *empty = builtin_agents_file("common/empty");

	sharing->protection.read_only = true;
	sharing_add(sharing, SHARE_WORKSPACE, empty);
	path_store(sharing->git_top, empty);
	path_store(sharing->git_folder, empty);
	guest_config_put_pair(config, GUEST_SHARE, GUEST_WORKSPACE_SHARE, GUEST_NO_WORKSPACE);
}
