/*
 * A path has three states: the base, which the attempt's journals keep; the attempt's; and the
 * workspace's. It is brought over if the attempt has changed it and the user has not. Every path is
 * judged, and the guard asked, before the first is changed. What has to go is then removed from the
 * bottom up, and the rest is put in from the top down. The branch comes last, after its objects.
 */
#include "workspace/attempt/apply.h"

#include <fcntl.h>
#include <time.h>

#include "base/jail/spawn.h"
#include "base/path.h"
#include "protocol/report.h"
#include "workspace/attempt/applied.h"
#include "workspace/attempt/branch.h"
#include "workspace/build_files.h"
#include "workspace/git/vet.h"
#include "workspace/undo/put.h"
#include "workspace/xattrs.h"

enum action {
	ACTION_NONE,
	ACTION_PUT, /* or remove */
	ACTION_PASS_OVER,
	ACTION_REFUSE,
};

struct step {
	const char *path;
	const struct change *change;   /* NULL if the attempt is as its base */
	const struct applied *applied; /* or NULL */
	struct file_state wanted, now;
	enum action action;
	const char *remark;   /* why it is passed over */
	struct buffer xattrs; /* that it is to have */
	bool has_new_xattrs;  /* those are not the workspace's */
	bool has_own_xattrs;  /* the workspace's are not the base's */
};

struct application {
	const struct apply_settings *settings;
	struct putter putter;
	struct changes attempt;
	struct changes workspace;	      /* has no changes, and is only looked at */
	char *repository, *modules, *pointer; /* as paths in the shares, or NULL */
	struct path_table applied;
	struct path_table steps; /* of struct step */
	struct step **order;	 /* a folder comes before what is in it */
	size_t count;
	struct path_table links; /* by inode in the attempt: the path that has that file now */
	struct timespec began;
	bool has_failed;
};

/* The repository's own files come over as commits. A submodule's are files like any other. */
static bool is_of_repository(const struct application *application, const char *path)
{
	return (path_beneath(application->repository, path) ||
		equal(application->pointer ?: "", path)) &&
	       !path_beneath(application->modules ?: "/", path);
}

static bool is_wanted(const struct application *application, const struct step *step)
{
	const char *paths = application->settings->paths;

	if (application->repository && is_of_repository(application, step->path))
		return false;
	for (const char *named = paths; *named; named += strlen(named) + 1)
		if (path_beneath(named, step->path) ||
		    (path_beneath(step->path, named) && S_ISDIR(step->wanted.mode) &&
		     !S_ISDIR(step->now.mode)))
			return true;
	return !*paths;
}

/* The workspace's stay unless the task has changed them. */
static void choose_xattrs(const struct application *application, struct step *step)
{
	const struct buffer *base = step->change ? &step->change->xattrs : NULL;
	AUTO_BUFFER struct buffer own = {};

	if (!file_state_has_xattrs(&step->wanted))
		return;

	bool is_there = file_state_has_xattrs(&step->now) &&
			xattrs_read_at(application->workspace.host.root_fd, step->path, &own);

	if (!xattrs_read_at(application->attempt.host.root_fd, step->path, &step->xattrs) ||
	    (is_there && (!base || xattrs_equal(&step->xattrs, base)))) {
		buffer_free(&step->xattrs);
		buffer_append(&step->xattrs, own.data, own.size);
	}
	step->has_new_xattrs = !xattrs_equal(&step->xattrs, &own);
	step->has_own_xattrs = base && !xattrs_equal(base, &own);
}

static void add_step(struct application *application, const char *path)
{
	const struct step step = { path, changes_find(&application->attempt, path),
				   path_table_find(&application->applied, path),
				   changes_look(&application->attempt, path),
				   changes_look(&application->workspace, path) };

	if (path_table_find(&application->steps, path) || !is_wanted(application, &step))
		return;

	struct step *added = path_table_add(&application->steps, path, sizeof(step));

	*added = step;
	choose_xattrs(application, added);
	application->order[application->count++] = added;
}

static int compare_steps(const void *a, const void *b)
{
	return strcmp((*(struct step *const *)a)->path, (*(struct step *const *)b)->path);
}

/* A task may have taken back what was applied earlier, and then there is no change to tell. */
static void list_steps(struct application *application)
{
	application->order =
		xresize(NULL, application->attempt.count + application->applied.table.count + 1,
			sizeof(struct step *));
	FOR_EACH_CHANGE(change, &application->attempt)
	add_step(application, change->path);
	for (void *entry = NULL; (entry = path_table_next(&application->applied, entry));)
		add_step(application, path_table_key(entry));
	qsort(application->order, application->count, sizeof(struct step *), compare_steps);
}

static bool has_content(const struct file_state *state)
{
	return S_ISREG(state->mode) || S_ISLNK(state->mode);
}

static bool is_same_shape(const struct file_state *a, const struct file_state *b)
{
	return ((a->mode ^ b->mode) & (S_IFMT | ACCESSPERMS)) == 0 && a->size == b->size;
}

static bool workspace_has(const struct application *application, const struct step *step,
			  const struct content *content)
{
	AUTO_CONTENT(current);

	return changes_open_current(&application->workspace, step->path, &current) &&
	       content_equal(content, &current);
}

static bool is_there_already(const struct application *application, const struct step *step)
{
	AUTO_CONTENT(wanted);

	/* Both sides have made the folder. */
	if (S_ISDIR(step->wanted.mode) && S_ISDIR(step->now.mode) &&
	    !(step->change && S_ISDIR(step->change->before.mode)))
		return true;
	return is_same_shape(&step->wanted, &step->now) && !step->has_new_xattrs &&
	       (!has_content(&step->now) ||
		(changes_open_current(&application->attempt, step->path, &wanted) &&
		 workspace_has(application, step, &wanted)));
}

static bool is_at_base(struct application *application, const struct step *step)
{
	AUTO_CONTENT(base);

	/* An interrupted apply may have made room already. */
	if (!step->now.mode && S_ISDIR(step->change->before.mode) != S_ISDIR(step->wanted.mode))
		return true;
	return is_same_shape(&step->change->before, &step->now) &&
	       !(step->has_new_xattrs && step->has_own_xattrs) &&
	       (!has_content(&step->now) ||
		(change_open_old(&application->attempt, step->change, &base) && !base.is_spoiled &&
		 workspace_has(application, step, &base)));
}

static enum action refuse(const struct application *application, const struct step *step,
			  const char *reason)
{
	put_fail(&application->putter, step->path, reason);
	return ACTION_REFUSE;
}

static char *name_on_host(const struct application *application, const struct step *step)
{
	const struct share *share;

	return sharing_to_host(&application->settings->sharing, step->path, &share);
}

static const char *describe_conflict(const struct step *step)
{
	if (!step->now.mode)
		return "the task changed it, and you have removed it";
	if (!step->wanted.mode)
		return "the task removed it, and you have changed it";
	return step->change && !step->change->before.mode ? "both you and the task have added it"
							  : "both you and the task have changed it";
}

static enum action report_conflict(const struct application *application, const struct step *step)
{
	AUTO_FREE char *on_host = name_on_host(application, step);

	report_send(CHILD_REPORT_FD, REPORT_CONFLICT,
		    sharing_shorten(&application->settings->sharing, on_host),
		    describe_conflict(step));
	return ACTION_REFUSE;
}

/* The attempt has it as it did at an earlier apply. */
static bool is_repeated(const struct step *step)
{
	return step->applied && file_state_is_like(&step->applied->in_copy, &step->wanted);
}

static bool is_as_applied(const struct step *step)
{
	return step->applied && (file_state_is_like(&step->applied->in_workspace, &step->now) ||
				 file_state_is_like(&step->applied->earlier, &step->now));
}

/* Even git status writes a submodule's index anew. It counts if HEAD has moved there too. */
static bool is_refreshed_index(struct application *application, const struct step *step)
{
	if (!step->change || !change_is_git_index(step->change) || !step->change->before.mode ||
	    step->change->before.size != step->wanted.size)
		return false;

	AUTO_FREE char *folder = path_folder(step->path), *log = xformat("%s/logs/HEAD", folder);

	return !changes_find(&application->attempt, log);
}

static enum action compare(struct application *application, struct step *step)
{
	if (is_there_already(application, step) || is_refreshed_index(application, step))
		return ACTION_NONE;
	if (is_as_applied(step))
		return ACTION_PUT;

	bool is_changed = step->change &&
			  !change_is_as_before(&application->attempt, step->change, &step->wanted);

	if (!is_changed && (!step->applied || is_repeated(step)))
		return ACTION_NONE;
	if ((is_changed && is_at_base(application, step)) || application->settings->is_forced)
		return ACTION_PUT;
	step->remark = "it was applied before, and you have changed it since";
	return is_repeated(step) ? ACTION_PASS_OVER : report_conflict(application, step);
}

/*
 * The user's edit to a file that was applied stands, if this apply goes on from that one: it has
 * more to bring, and nothing to bring again, which would show that the first was taken back.
 */
static bool goes_on_from_earlier(const struct application *application)
{
	bool has_more = false;

	for (size_t i = 0; i < application->count; i++) {
		const struct step *step = application->order[i];

		if (step->action == ACTION_PUT && is_repeated(step))
			return false;
		has_more |= step->action == ACTION_PUT;
	}
	return has_more;
}

/* One of two kinds cannot take the other's place in a single step. */
static bool needs_room(const struct step *step)
{
	return step->now.mode &&
	       (!step->wanted.mode || S_ISDIR(step->now.mode) != S_ISDIR(step->wanted.mode));
}

static bool will_be_empty(struct application *application, const struct step *folder)
{
	AUTO_FREE char *on_host = name_on_host(application, folder);
	AUTO_STRINGS struct strings entries = {};

	if (!host_list(application->workspace.host, on_host, &entries))
		return false;
	for (size_t i = 0; i < entries.count; i++) {
		AUTO_FREE char *path = xformat("%s/%s", folder->path, entries.items[i] + 1);
		const struct step *step = path_table_find(&application->steps, path);

		if (!step || (step->action != ACTION_PUT && step->action != ACTION_REFUSE))
			return false;
	}
	return true;
}

/* A file that the task never had is not removed, whatever the force. */
static enum action check_room(struct application *application, struct step *step)
{
	if (S_ISDIR(step->now.mode) && !will_be_empty(application, step)) {
		step->remark = "the task removed it, but it holds other files here";
		return step->wanted.mode
			       ? refuse(application, step,
					"a folder with other files is in its place; move that away")
			       : ACTION_PASS_OVER;
	}
	return put_may_remove(&application->putter, step->path, step->now.mode) ? ACTION_PUT
										: ACTION_REFUSE;
}

static bool will_have_folder(struct application *application, const struct step *step)
{
	AUTO_FREE char *folder = path_folder(step->path);
	const struct step *above = path_table_find(&application->steps, folder);

	return (above && (above->action == ACTION_PUT || above->action == ACTION_REFUSE)) ||
	       S_ISDIR(changes_look(&application->workspace, folder).mode);
}

static bool is_change_of_mode(const struct step *step)
{
	return S_ISDIR(step->now.mode) && S_ISDIR(step->wanted.mode);
}

static bool open_wanted(const struct application *application, const struct step *step,
			struct content *content)
{
	return !has_content(&step->wanted) ||
	       changes_open_current(&application->attempt, step->path, content) ||
	       put_fail(&application->putter, step->path, strerror(errno));
}

static enum action check_new(struct application *application, const struct step *step)
{
	struct putter *putter = &application->putter;
	AUTO_CONTENT(content);

	if (is_change_of_mode(step))
		return guard_file(&putter->guard, step->path, S_IFDIR) < 0 ? ACTION_REFUSE
									   : ACTION_PUT;
	if (!will_have_folder(application, step))
		return refuse(application, step, "you have removed its folder; make that again");
	return open_wanted(application, step, &content) &&
			       put_may_make(putter, step->path, &step->wanted, &content)
		       ? ACTION_PUT
		       : ACTION_REFUSE;
}

static bool plan(struct application *application)
{
	struct step **order = application->order;
	bool is_possible = true;

	for (size_t i = 0; i < application->count; i++)
		order[i]->action = compare(application, order[i]);

	bool goes_on = goes_on_from_earlier(application);

	for (size_t i = 0; i < application->count && !goes_on; i++)
		if (order[i]->action == ACTION_PASS_OVER)
			order[i]->action = report_conflict(application, order[i]);
	for (size_t i = application->count; i-- > 0;)
		if (order[i]->action == ACTION_PUT && needs_room(order[i]))
			order[i]->action = check_room(application, order[i]);
	for (size_t i = 0; i < application->count; i++) {
		if (order[i]->action == ACTION_PUT && order[i]->wanted.mode)
			order[i]->action = check_new(application, order[i]);
		is_possible &= order[i]->action != ACTION_REFUSE;
	}
	return is_possible;
}

static void tell(const struct application *application, const struct step *step, const char *what)
{
	AUTO_FREE char *on_host = name_on_host(application, step);
	const char *path = sharing_shorten(&application->settings->sharing, on_host);

	report_send(CHILD_REPORT_FD, REPORT_APPLIED, path, what, *what ? NULL : step->remark);
	if (*what && S_ISREG(step->wanted.mode) && !strstr(step->path, "/node_modules/") &&
	    review_is_build_file(on_host))
		report_send(CHILD_REPORT_FD, REPORT_BUILD_FILE, path);
}

static void note_applied(const struct application *application, const struct step *step)
{
	const struct file_state now = changes_look(&application->workspace, step->path);
	const struct applied done = { step->wanted, now, is_as_applied(step) ? step->now : now };

	applied_add(application->settings->applied_fd, step->path, &done);
}

static void note_done(const struct application *application, const struct step *step)
{
	bool was_file = step->now.mode && !S_ISDIR(step->now.mode);

	note_applied(application, step);
	if (step->wanted.mode && !S_ISDIR(step->wanted.mode))
		tell(application, step, was_file ? "changed" : "added");
	else
		tell(application, step, was_file ? "deleted" : "folder");
}

/* The user may be at work meanwhile. */
static bool is_as_judged(const struct application *application, const struct step *step)
{
	const struct file_state now = changes_look(&application->workspace, step->path);

	return file_state_is_like(&now, &step->now) ||
	       put_fail(&application->putter, step->path, "it has changed just now");
}

/* It gets the time of the apply, as from git, so that a build sees it as new. */
static bool put_wanted(struct application *application, const struct step *step)
{
	AUTO_FREE char *inode = xformat("%llu", (unsigned long long)step->wanted.inode);
	const char **sibling =
		step->wanted.links > 1 ? path_table_find(&application->links, inode) : NULL;
	struct file_state state = step->wanted;
	AUTO_CONTENT(content);

	state.modified = application->began;
	if (is_change_of_mode(step))
		return put_attributes(&application->putter, step->path, &state);
	if (!S_ISDIR(state.mode))
		state.mode &= S_IFMT | ACCESSPERMS;
	if (!open_wanted(application, step, &content) ||
	    (!needs_room(step) && !is_as_judged(application, step)) ||
	    !put_file(&application->putter, step->path, &state,
		      &(struct put_source){ &content, sibling ? *sibling : NULL }))
		return false;
	if (step->wanted.links > 1 && !sibling)
		*(const char **)path_table_add(&application->links, inode, sizeof(char *)) =
			step->path;
	return true;
}

static bool put_wanted_xattrs(struct application *application, const struct step *step)
{
	return (step->xattrs.size == 0 && !step->has_new_xattrs) ||
	       put_xattrs(&application->putter, step->path, &step->xattrs);
}

static void carry_out(struct application *application)
{
	for (size_t i = application->count; i-- > 0;) {
		struct step *step = application->order[i];

		if (step->action == ACTION_PUT && needs_room(step) &&
		    !(is_as_judged(application, step) &&
		      put_remove(&application->putter, step->path)))
			step->action = ACTION_REFUSE;
	}
	for (size_t i = 0; i < application->count; i++) {
		struct step *step = application->order[i];

		if (step->action == ACTION_PUT && step->wanted.mode &&
		    !(put_wanted(application, step) && put_wanted_xattrs(application, step)))
			step->action = ACTION_REFUSE;
		if (step->action == ACTION_PUT)
			note_done(application, step);
		if (step->action == ACTION_PASS_OVER)
			tell(application, step, "");
		application->has_failed |= step->action == ACTION_REFUSE;
	}
}

static void enter(struct application *application)
{
	const struct apply_settings *settings = application->settings;
	const struct sharing *sharing = &settings->sharing;
	AUTO_FREE char *modules = xformat("%s/modules", sharing->git_folder);
	AUTO_FREE char *pointer = xformat("%s/.git", sharing->git_top);
	struct jail jail;

	jail_begin(&jail);
	changes_bind(&jail, &settings->set);
	jail_bind(&jail, settings->files, "attempt", JAIL_READ);
	if (settings->commits.count > 0)
		jail_bind(&jail, settings->staging, "staging", JAIL_READ);
	put_begin(&application->putter, &jail, sharing);
	application->workspace.host = guard_host(&application->putter.guard);
	changes_load(&application->attempt, &settings->set,
		     (struct host){ sharing, open("/attempt", O_PATH | O_DIRECTORY | O_CLOEXEC) },
		     true);
	applied_read(settings->applied_fd, &application->applied);
	if (*settings->repository) {
		application->repository = sharing_from_host(sharing, settings->repository);
		application->modules = sharing_from_host(sharing, modules);
		application->pointer = sharing_from_host(sharing, pointer);
	}
}

void applier_main(void)
{
	const struct apply_settings *settings = spawn_read_longer_settings(sizeof(*settings));
	const struct commits *commits = &settings->commits;
	struct application application = { settings };
	struct putter *putter = &application.putter;

	enter(&application);
	if (!settings->is_branch_only)
		list_steps(&application);
	if (!plan(&application) ||
	    (commits->count > 0 && !branch_may_add(putter, application.repository, commits)))
		_exit(EXIT_FAILURE);
	clock_gettime(CLOCK_REALTIME_COARSE, &application.began);
	carry_out(&application);
	if (application.has_failed || commits->count == 0)
		_exit(application.has_failed);
	branch_review(&putter->guard);
	_exit(!branch_add_lfs_objects(putter, application.repository, &application.attempt) ||
	      !branch_add(putter, application.repository, commits));
}
