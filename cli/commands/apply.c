/* hutch apply and hutch discard: the two ends of a copy. */
#include <fcntl.h>
#include <sys/file.h>

#include "base/disk.h"
#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "cli/choice.h"
#include "cli/commands/commands.h"
#include "protocol/logs.h"
#include "supervisor/audit/findings.h"
#include "workspace/attempt/apply.h"
#include "workspace/attempt/child.h"
#include "workspace/undo/recorder.h"

enum {
	SHOWN_LIMIT = 100
};

static const struct usage apply_usage = {
	"usage: hutch apply NAME [--force] [--branch-only] [-- PATH...]\n\n"
	"Brings the files that tasks changed in a copy into the workspace, and the copy's commits\n"
	"as a new branch. With paths it brings only those, and no commits. If you have changed "
	"any\n"
	"of those files too, it lists them, changes nothing, and exits with 1.\n\n"
	"      --force          take the copy's version of those\n"
	"      --branch-only    bring the commits, and no files\n\n"
	"'hutch undo' takes it back. It writes nothing that a task could not, and takes\n"
	"--unprotect, --policy and --profile, and --read for objects that the repository "
	"borrows.\n\n"
	"  hutch apply fix\n"
	"  hutch apply fix -- src\n",
	.switches = (const char *const[]){ "--force", "--branch-only", NULL },
};

static const struct usage discard_usage = {
	"usage: hutch discard NAME...\n\n"
	"Deletes copies, with all the work in them. That cannot be undone.\n\n"
	"  hutch discard fix\n"
};

struct applying {
	struct choice *choice;
	struct commits commits;
	struct strings remarks;
	struct recorder recorder;
	struct findings findings;
	size_t changed, added, deleted, shown;
	bool has_conflict;
};

static char *find_attempt(const char *given)
{
	char *name = attempts_find(given);

	if (!name)
		die("there is no copy named %s; 'hutch ls' lists them, and 'hutch run --copy' "
		    "makes one",
		    given);
	return name;
}

static void check_folder(const struct attempt *attempt, const char *folder)
{
	AUTO_FREE char *real = realpath(folder, NULL);

	if (!real || !equal(real, folder))
		die("%s, of which %s is a copy, is gone or has become a symlink; put it back, or "
		    "give "
		    "'git apply' the output of 'hutch diff %s'",
		    folder, attempt->name, attempt->name);
}

static void show(struct applying *applying, const char *verb, const char *path, const char *reason)
{
	if (++applying->shown <= SHOWN_LIMIT)
		say("%s %s: %s", verb, path, reason);
}

static void take_done(struct applying *applying, const struct report *report)
{
	const char *what = report->fields[1];

	applying->changed += equal(what, "changed");
	applying->added += equal(what, "added");
	applying->deleted += equal(what, "deleted");
	if (!*what)
		show(applying, "left", report->fields[0], report->fields[2]);
}

static void take(void *context, int child_fd, const struct report *report)
{
	struct applying *applying = context;

	if (report->kind == REPORT_WANT_POINT || report->kind == REPORT_WANT_LINK)
		recorder_answer(&applying->recorder, child_fd, report);
	else if (report->kind == REPORT_APPLIED)
		take_done(applying, report);
	else if (report->kind == REPORT_CONFLICT)
		show(applying, "conflict in", report->fields[0], report->fields[1]);
	else if (report->kind == REPORT_NOT_PUT || report->kind == REPORT_WRITE)
		show(applying, "cannot apply", report->fields[0], report->fields[1]);
	else
		findings_add(&applying->findings, report);
	applying->has_conflict |= report->kind == REPORT_CONFLICT;
}

/* Returns whether all was applied. */
static bool run_child(struct applying *applying)
{
	const struct choice *choice = applying->choice;
	const struct attempt *attempt = &choice->attempt;
	size_t size = sizeof(struct apply_settings) + choice->shared_paths.size + 1;
	AUTO_FREE struct apply_settings *settings = xalloc(size);
	AUTO_FREE char *files = attempts_path(attempt->name, ATTEMPT_FILES),
		       *staging = attempts_path(attempt->name, ATTEMPT_STAGING), *problem = NULL;
	struct attempt_child child = { child_prepare(CHILD_APPLY, settings, size), CHILD_APPLY,
				       &choice->sharing, take, applying };
	int applied =
		openat(attempt->folder_fd, ATTEMPT_APPLIED, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

	if (applied < 0)
		die("cannot write in the folder of the copy %s: %m", attempt->name);
	settings->sharing = choice->sharing;
	settings->set = choice->set;
	path_store(settings->files, files);
	path_store(settings->staging, staging);
	path_store(settings->repository, attempt->repository);
	settings->commits = applying->commits;
	settings->applied_fd = spawn_give(&child.spawn, applied);
	settings->is_forced = choice_has(choice, "--force");
	settings->is_branch_only = choice_has(choice, "--branch-only");
	memcpy(settings->paths, choice->shared_paths.data ?: "", choice->shared_paths.size);

	int status = attempt_child_run(&child, &problem);

	if (status < 0)
		die("the apply did not finish, and can be run again: %.300s", problem);
	return status == 0;
}

static void describe_commits(const struct commits *commits, bool has_files)
{
	if (commits->count == 0)
		return;
	say("the new branch %s has the copy's %llu commit%s", commits->branch,
	    (unsigned long long)commits->count, commits->count == 1 ? "" : "s");
	if (commits->follows_head && has_files)
		say("to move your branch there, and keep the files as they are: git reset %s",
		    commits->branch);
}

static void advise(const struct applying *applying)
{
	const char *name = applying->choice->attempt.name;

	say("nothing was changed; to bring other paths: hutch apply %s -- PATH...", name);
	if (applying->has_conflict)
		say("to take the copy's version: hutch apply %s --force", name);
	if (applying->commits.count > 0)
		say("to bring only its commits, for git to merge: hutch apply %s --branch-only",
		    name);
}

static void conclude(struct applying *applying, bool is_whole)
{
	const struct choice *choice = applying->choice;
	const char *name = choice->attempt.name;
	bool has_paths = choice->paths.count > 0, has_files = !choice_has(choice, "--branch-only");
	bool has_changed = applying->recorder.is_current;

	if (applying->shown > SHOWN_LIMIT)
		say("and %zu more", applying->shown - SHOWN_LIMIT);
	if (!is_whole && !has_changed) {
		advise(applying);
		return;
	}
	findings_print_rest(&applying->findings, NULL);
	if (!has_changed)
		say("%s of %s is left to apply%s", has_files ? "nothing" : "no commit", name,
		    has_paths ? " at those paths" : "");
	else if (has_files)
		say("applied %s%s: %zu changed, %zu added, %zu deleted",
		    is_whole && !has_paths ? "" : "part of ", name, applying->changed,
		    applying->added, applying->deleted);
	if (is_whole)
		describe_commits(&applying->commits, has_files);
	for (size_t i = 0; i < applying->remarks.count; i++)
		say("%s", applying->remarks.items[i]);
	if (has_changed)
		say("'hutch undo' takes that back, and 'hutch discard %s' deletes the copy", name);
}

static bool bring_over(struct applying *applying)
{
	struct choice *choice = applying->choice;
	const struct attempt *attempt = &choice->attempt;
	AUTO_FREE char *run = logs_name_run(), *command = xformat("hutch apply %s", attempt->name);
	AUTO_FREE char *problem = choice->paths.count > 0
					  ? NULL
					  : commits_prepare(attempt, &choice->sharing,
							    &applying->commits, &applying->remarks);

	if (problem) {
		say("cannot apply %s: %s", attempt->name, problem);
		say("nothing was changed; to apply the files alone: hutch apply %s -- .",
		    attempt->name);
		return false;
	}
	*choice->sharing.copy_folder = '\0';
	recorder_init(&applying->recorder, &choice->sharing, attempt->workspace, run, NULL,
		      UINT64_MAX);
	recorder_begin_task(&applying->recorder, 0, command);

	bool is_whole = run_child(applying);

	conclude(applying, is_whole);
	recorder_close(&applying->recorder);
	return is_whole;
}

int apply_main(char **arguments)
{
	struct choice *choice = choice_read(&apply_usage, arguments);
	const struct attempt *attempt = &choice->attempt;

	if (!choice->run)
		die("name the copy, as in 'hutch apply fix'; 'hutch ls' lists them");
	if (choice_has(choice, "--branch-only") && choice->paths.count > 0)
		die("--branch-only brings no files, so it takes no paths");
	free(find_attempt(choice->run));
	if (!choice_find(choice))
		return EXIT_SUCCESS;
	FOR_EACH_OF(const struct share, share, choice->sharing.shares, choice->sharing.count)
		check_folder(attempt, share->path);
	choice_protect(choice, "apply");
	if (attempts_is_held(attempt->name))
		say("a VM still has the copy %s, so this is its work so far", attempt->name);

	/* The same turn as an undo takes. */
	AUTO_FREE char *store = points_folder();
	AUTO_CLOSE int turn = make_folders(store, 0700) ? disk_lock(store, LOCK_EX) : -1;
	AUTO_FREE struct applying *applying = xalloc(sizeof(*applying));

	if (turn < 0)
		die("cannot create %s: %m", store);
	applying->choice = choice;

	bool is_whole = bring_over(applying);

	attempt_clear(attempt, ATTEMPT_STAGING);
	return is_whole ? EXIT_SUCCESS : EXIT_FAILURE;
}

int discard_main(char **arguments)
{
	for (char **word = arguments; *word || word == arguments; word++)
		if (!*word || **word == '-')
			flags_want_name(
				&discard_usage, word,
				"'hutch discard' takes the names of copies; 'hutch ls' lists them");
	for (char **word = arguments; *word; word++)
		free(find_attempt(*word));
	for (; *arguments; arguments++) {
		AUTO_FREE char *name = find_attempt(*arguments);
		AUTO_ATTEMPT attempt;

		/* One that is damaged can go all the same. */
		free(attempt_open(name, &attempt));
		if (attempt_remove(&attempt))
			continue;
		if (errno != EWOULDBLOCK)
			die("cannot remove the copy %s: %m", name);
		die("the copy %s is in use; %s", name,
		    attempts_is_held(name)
			    ? "stop its VM first, which 'hutch ls' names"
			    : "wait for the 'hutch diff' or 'hutch apply' that has it");
	}
	return EXIT_SUCCESS;
}
