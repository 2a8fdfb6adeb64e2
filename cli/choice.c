#include "cli/choice.h"

#include <sys/file.h>

#include "base/disk.h"
#include "base/jail/spawn.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "protocol/logs.h"
#include "protocol/vms.h"
#include "workspace/attempt/work.h"
#include "workspace/git/alternates.h"
#include "workspace/git/user.h"

#define LIST "'hutch log --list' lists the runs and their points"

struct choice *choice_read(const struct usage *usage, char **arguments)
{
	struct choice *choice = xalloc(sizeof(*choice));
	char **end = arguments;

	while (*end && !equal(*end, "--"))
		end++;
	for (char **path = *end ? end + 1 : end; *path; path++)
		strings_add(&choice->paths, *path);
	*end = NULL;

	AUTO_STRINGS struct strings operands = flags_parse(usage, arguments, &choice->options);

	for (size_t i = 0; i < operands.count; i++) {
		const char *word = operands.items[i];

		if (*word == '-')
			strings_add(&choice->switches, word);
		else if (!*word || choice->run)
			die("'%s' is not the one name of a run; paths go after --", word);
		else
			choice->run = xstrdup(word);
	}
	if (choice_has(choice, "--since") && !choice->run)
		die("--since needs the run or point to start from; " LIST);
	return choice;
}

bool choice_has(const struct choice *choice, const char *name_of_switch)
{
	for (size_t i = 0; i < choice->switches.count; i++)
		if (equal(choice->switches.items[i], name_of_switch))
			return true;
	return false;
}

/* The task may have deleted the folder that the user is in. */
static char *current_folder(void)
{
	char *here = getcwd(NULL, 0) ?: path_real(getenv("PWD") ?: "");

	if (!here)
		die("the current folder is gone; change to the project's");
	return here;
}

static char *find_folder(const struct choice *choice)
{
	const char *given = NULL;

	for (size_t i = 0; i < choice->options.count; i++)
		given = option_value(choice->options.items[i], "workspace") ?: given;
	return (given ? path_real(given) : NULL) ?: current_folder();
}

static bool is_named(const struct point *point, const char *name)
{
	return equal(point->vm, name) || (after_prefix(point->name, name) && !strchr(name, '.'));
}

/* An undo is taken back only by name, so that giving the same command twice does no harm. */
static const struct point *find_point(const struct choice *choice, const char *folder)
{
	const struct point *found = NULL;

	FOR_EACH_POINT(point, &choice->all)
	{
		if (choice->run && equal(point->name, choice->run) &&
		    (point->task || *point->undoes))
			return point;
		if (choice->run ? is_named(point, choice->run) && (!found || !*point->undoes)
				: !*point->undoes && (path_beneath(point->project, folder) ||
						      path_beneath(point_workspace(point), folder)))
			found = point;
	}
	return found;
}

/* The start of the latest run that matches, if that has no point; and otherwise NULL. */
static json_t *find_run_without_point(const struct choice *choice, const char *folder,
				      const struct point *point)
{
	AUTO_STRINGS struct strings runs = {};
	AUTO_FREE char *since = point ? logs_name_time(point->header.active) : xstrdup("");

	/* The name of a detached run can be used again, and then means the later run alone. */
	if (point && choice->run && (!equal(point->vm, choice->run) || vms_exists(choice->run)))
		return NULL;
	logs_list(&runs);
	for (size_t i = runs.count; i-- > 0 && strcmp(runs.items[i], since) > 0;) {
		const char *run = runs.items[i];
		AUTO_JSON *start = logs_read_start(run);
		const char *name = json_get_text(start, "name");

		if (point && (equal(run, point->run) ||
			      json_array_size(json_object_get(start, "command")) == 0))
			continue;
		if (start &&
		    (choice->run ? after_prefix(run, choice->run) || equal(name, choice->run)
				 : path_beneath(json_get_text(start, "workspace"), folder) != NULL))
			return json_incref(start);
	}
	return NULL;
}

static void explain_absence(const struct choice *choice, const json_t *start,
			    const struct point *earlier)
{
	const char *run = json_get_text(start, "run"), *copy = json_get_text(start, "copy");

	if (!start && choice->run)
		die("there is no run, VM or point named %s%s; " LIST, choice->run,
		    access(choice->run, F_OK) == 0 ? ", and paths go after --" : "");
	if (!start)
		die("no task has run in this folder; " LIST);
	if (earlier)
		say("the last task that has a point is %s (%s)", earlier->name, earlier->command);
	if (*copy && attempts_exists(copy))
		say("%s ran on the copy %s, and changed nothing here; see 'hutch diff %s'", run,
		    copy, copy);
	else if (*copy)
		say("%s ran on the copy %s, which is gone, and changed nothing here", run, copy);
	if (*copy)
		return;
	if (!json_is_true(json_object_get(start, "undo")))
		die("%s ran with --no-undo, or under an older hutch, so nothing was kept", run);
	say("%s has no point: it changed nothing, or the point has expired or been pruned", run);
}

static void choose(struct choice *choice, const struct point *first)
{
	struct points *chosen = &choice->chosen;
	bool goes_on = choice_has(choice, "--since");

	/* All the tasks of a run or a VM, if that is what was named. */
	FOR_EACH_POINT(point, &choice->all)
	if (goes_on && point < first && !equal(first->name, choice->run) &&
	    equal(point->run, first->run))
		first = point;
	chosen->items = xresize(NULL, choice->all.count, sizeof(struct point));
	FOR_EACH_POINT(point, &choice->all)
	if (point == first ||
	    (goes_on && point > first && equal(point_workspace(point), point_workspace(first))))
		chosen->items[chosen->count++] = *point;
	insist(selection_prepare(chosen, &choice->all, &choice->set, &choice->sharing));
	/* Never closed: it keeps the first, which is the first to expire, from being removed. */
	if (disk_lock(first->folder, LOCK_SH) < 0)
		die("cannot open the point %s: %m", first->name);
}

/* By its text first: a symlink on the way may be the task's. */
static void add_path(struct choice *choice, const char *given)
{
	AUTO_FREE char *here = current_folder(), *plain = path_join(here, given),
		       *real = path_real(plain);
	AUTO_FREE char *shared = sharing_from_host(&choice->sharing, plain)
					 ?: sharing_from_host(&choice->sharing, real ?: plain);

	if (!*given || !shared)
		die("'%s' is not in the workspace, %s", given, sharing_workspace(&choice->sharing));
	buffer_append(&choice->shared_paths, shared, strlen(shared) + 1);
}

static bool choose_attempt(struct choice *choice, const char *name)
{
	insist(attempt_open(name, &choice->attempt));
	insist(work_prepare(&choice->attempt, &choice->all, &choice->set, &choice->sharing));
	choice->chosen = choice->all;
	if (choice->all.count == 0)
		say("no task has changed anything in the copy %s", name);
	return choice->all.count > 0;
}

static bool choose_points(struct choice *choice)
{
	AUTO_FREE char *store = points_folder(), *folder = choice->run ? NULL : find_folder(choice);
	size_t newer = points_list(store, &choice->all);
	const struct point *point = find_point(choice, folder);
	AUTO_JSON *start = find_run_without_point(choice, folder, point);

	if (newer > 0 && (!point || start))
		die("%zu points in %s have a newer format; use the newer hutch that wrote them",
		    newer, store);
	if (!point || start) {
		explain_absence(choice, start, point);
		return false;
	}
	choose(choice, point);
	return true;
}

bool choice_find(struct choice *choice)
{
	AUTO_FREE char *copy = choice->run ? attempts_find(choice->run) : NULL;

	spawn_reserve_fds();
	if (!(copy ? choose_attempt(choice, copy) : choose_points(choice)))
		return false;
	for (size_t i = 0; i < choice->paths.count; i++)
		add_path(choice, choice->paths.items[i]);
	return true;
}

void choice_protect(struct choice *choice, const char *command)
{
	static const char *const keys[] = { "workspace", "policy", "profile", "unprotect",
					    "protect",	 "hide",   "read",    NULL };
	const char *other = options_find_other(&choice->options, keys);
	struct sharing *sharing = &choice->sharing;
	struct npm_settings npm = {};
	AUTO_POLICY policy;

	if (other)
		die("'hutch %s' does not take --%.*s; see 'hutch %s --help'", command,
		    (int)strcspn(other, "="), other, command);
	options_add(&choice->options, "workspace", sharing_workspace(sharing));
	configure(&policy, &npm, &choice->options, NULL);

	AUTO_GIT_USER user = git_user_read(&policy);
	const char *repository = choice->attempt.repository ?: "";
	AUTO_FREE char *missing =
		*repository ? alternates_find(&policy, repository, &sharing->alternates) : NULL;

	if (missing)
		say("%s", missing);
	sharing->hooks_paths = user.hooks_paths;
	sharing->protection = policy.protection;
	sharing->protection.write_limit = 0;
}
