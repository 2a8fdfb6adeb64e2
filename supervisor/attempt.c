#include "supervisor/attempt.h"

#include "base/digest.h"
#include "base/disk.h"
#include "base/log.h"
#include "base/path.h"
#include "policy/units.h"
#include "protocol/vms.h"
#include "supervisor/shares.h"
#include "workspace/attempt/commits.h"
#include "workspace/attempt/fill.h"
#include "workspace/attempt/work.h"
#include "workspace/git/repository.h"

static bool is_taken(const char *name)
{
	AUTO_FREE char *folder = attempts_path(name, "");

	return access(folder, F_OK) == 0 || vms_exists(name);
}

void attempt_settle_name(struct policy *policy, const char *vm)
{
	if (policy->detach && vm)
		die("--detach is for one task; use it with 'hutch run' or 'hutch exec'");
	if (policy->name && (vm || !(policy->copy || policy->detach)))
		die("--name is for 'hutch run' with --detach or --copy; the copy of a long-lived "
		    "VM "
		    "has the VM's name");
	if (!policy->copy) {
		if (vm && !vms_exists(vm) && attempts_exists(vm))
			die("there is a copy named %s; add --copy to work on it, or choose another "
			    "name",
			    vm);
		return;
	}
	if (policy->worktree)
		die("--copy and --worktree cannot go together; a copy has a repository of its own");
	if (policy->name && vms_exists(policy->name))
		die("%s is a long-lived VM; use 'hutch exec %s', or choose another name",
		    policy->name, policy->name);
	if (vm)
		policy->name = xstrdup(vm);
	while (!policy->name) {
		AUTO_FREE char *random = digest_random(), *name = xformat("copy-%.4s", random);

		policy->name = is_taken(name) ? NULL : xstrdup(name);
	}
	if (!attempts_is_name(policy->name))
		die("'%.100s' is not a name for a copy; write a letter, and then up to 47 letters, "
		    "digits, ., _ and -, as git takes them for a branch",
		    policy->name);
}

static const char *find_outer_repository(const struct sharing *sharing)
{
	return sharing->count > 1 && sharing->shares[1].kind == SHARE_GIT ? sharing->shares[1].path
									  : NULL;
}

static void describe(struct attempt *attempt, const struct sharing *sharing)
{
	const char *workspace = sharing_workspace(sharing);
	AUTO_REPOSITORY found = repository_find(workspace, NULL);
	const char *inner = found.top && path_beneath(workspace, found.common) ? found.common : "";

	attempt->created = time(NULL);
	attempt->workspace = xstrdup(workspace);
	attempt->repository = xstrdup(find_outer_repository(sharing) ?: inner);
	attempt->git_top = xstrdup(sharing->git_top);
	attempt->git_folder = xstrdup(sharing->git_folder);
	attempt->commit = commits_read_head(attempt, sharing);
}

static size_t count_points(const struct attempt *attempt)
{
	AUTO_FREE char *store = attempts_path(attempt->name, ATTEMPT_POINTS);
	AUTO_STRINGS struct strings names = {};

	disk_list(store, &names);
	return names.count;
}

NORETURN static void give_up(const struct attempt *attempt, const char *problem)
{
	AUTO_FREE char *top = attempts_path("", "");

	attempt_remove(attempt);
	die("cannot make the copy %s: %s; it goes in %s, which XDG_DATA_HOME moves, and --hide "
	    "leaves a folder out",
	    attempt->name, problem, top);
}

static void fill(struct attempt *attempt, const struct policy *policy, struct sharing *sharing,
		 const char *files)
{
	struct fill_totals totals = {};

	if (mkdir(files, 0700) < 0 ||
	    (sharing->owner_uid && chown(files, sharing->owner_uid, sharing->owner_gid) < 0))
		give_up(attempt, strerror(errno));

	AUTO_FREE char *problem = fill_run(sharing, files, policy->quiet, &totals);
	AUTO_FREE char *size = units_format_size(totals.bytes);

	if (problem)
		give_up(attempt, problem);
	path_store(sharing->copy_folder, files);
	describe(attempt, sharing);
	if (!attempt_write(attempt))
		give_up(attempt, strerror(errno));
	if (!policy->quiet)
		say("made the copy %s: %llu file%s, %s", attempt->name,
		    (unsigned long long)totals.files, totals.files == 1 ? "" : "s", size);
}

static void take_up(const struct attempt *attempt, const struct policy *policy,
		    struct sharing *sharing, const char *files)
{
	const char *outer = find_outer_repository(sharing);

	if (!equal(attempt->workspace, sharing_workspace(sharing)))
		die("%s is a copy of %s; run there, or choose another name", attempt->name,
		    attempt->workspace);
	if (outer && !equal(outer, attempt->repository))
		die("the copy %s was made without the repository %s; add --no-outer-git",
		    attempt->name, outer);
	if (count_points(attempt) >= POINT_SET_LIMIT)
		die("the copy %s has had %d runs, which is the limit; apply it, and then discard "
		    "it",
		    attempt->name, POINT_SET_LIMIT);
	path_store(sharing->copy_folder, files);
	if (!policy->quiet)
		say("working on the copy %s, as it was left", attempt->name);
}

void attempt_begin(struct attempt *attempt, const struct policy *policy, struct sharing *sharing)
{
	AUTO_FREE char *files = attempts_path(policy->name, ATTEMPT_FILES);

	attempts_sweep(false);
	insist(attempt_hold(policy->name, attempt));
	if (attempt->workspace)
		take_up(attempt, policy, sharing, files);
	else
		fill(attempt, policy, sharing, files);
}

void attempt_create(const struct policy *policy)
{
	AUTO_FREE struct sharing *sharing = xalloc(sizeof(*sharing));
	CLEANUP(channel_close) struct channel unsent = { .fd = -1 };
	AUTO_ATTEMPT attempt = {};

	shares_plan(policy, sharing, &unsent);
	attempt_begin(&attempt, policy, sharing);
}

void attempt_mention_kept(const char *name)
{
	if (attempts_exists(name))
		say("kept the copy %s; see 'hutch diff %s', then 'hutch apply %s' or 'hutch "
		    "discard %s'",
		    name, name, name, name);
}

void attempt_end(struct attempt *attempt, const struct boot *boot, const struct summary *summary)
{
	const struct policy *policy = &boot->policy;

	if (boot->is_step) {
		attempt_close(attempt);
		return;
	}

	AUTO_FREE char *totals = differences_describe(&summary->counts);
	bool holds_work = work_is_in(attempt);
	bool is_removed = !holds_work && !boot->disk && attempt_remove(attempt);

	attempt_close(attempt);
	if (policy->quiet)
		return;
	if (is_removed)
		say("removed the copy %s, which had no changes", policy->name);
	else if (holds_work && summary->is_known && *totals)
		summary_print(summary);
	else if (holds_work)
		attempt_mention_kept(policy->name);
}

bool attempt_remove_if_unchanged(const char *name, bool dry)
{
	AUTO_ATTEMPT attempt = {};

	if (!attempts_exists(name))
		return false;

	AUTO_FREE char *problem = attempt_hold(name, &attempt);

	return !problem && (!attempt.workspace || !work_is_in(&attempt)) &&
	       (dry || attempt_remove(&attempt));
}
