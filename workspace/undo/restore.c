/*
 * Each path is judged by what is there now, so an undo that was interrupted can be run again. What
 * has to go is removed from the bottom up, and then the rest is put back from the top down.
 */
#include "workspace/undo/restore.h"

#include "base/io.h"
#include "base/jail/spawn.h"
#include "base/path.h"
#include "workspace/git/vet.h"
#include "workspace/undo/put.h"
#include "workspace/undo/recorder.h"
#include "workspace/undo/repositories.h"

#define CHANGED_SINCE "it has changed since; --force undoes that too"

enum step {
	STEP_NONE,
	STEP_ATTRIBUTES,
	STEP_REPLACE,
	STEP_STAY, /* for a reason that has been given, or needs none; so do the folders above it */
};

struct restore {
	const struct restore_settings *settings;
	struct putter putter;
	struct changes changes;
	struct repositories repositories;
	struct path_table
		wanted; /* the paths that were named: true; the folders above them: false */
	struct path_table stayed; /* folders with something that stays */
	struct path_table links;  /* see find_sibling */
	bool has_left_some;
};

static void read_wanted(struct restore *restore)
{
	for (const char *path = restore->settings->paths; *path; path += strlen(path) + 1) {
		AUTO_FREE char *copy = xstrdup(path);

		for (char *end = copy + strlen(copy); end; end = strrchr(copy, '/')) {
			*end = '\0';

			bool *is_named =
				path_table_find(&restore->wanted, copy)
					?: path_table_add(&restore->wanted, copy, sizeof(bool));

			*is_named |= equal(copy, path);
		}
	}
}

/* A folder above a named path is needed if the task has removed or replaced it. */
static bool is_wanted(struct restore *restore, const struct change *change)
{
	AUTO_FREE char *copy = xstrdup(change->path);

	if (!*restore->settings->paths ||
	    (path_table_find(&restore->wanted, copy) && S_ISDIR(change->before.mode) &&
	     !S_ISDIR(change->after.mode)))
		return true;
	for (char *end = copy + strlen(copy); end; end = strrchr(copy, '/')) {
		*end = '\0';

		const bool *is_named = path_table_find(&restore->wanted, copy);

		if (is_named && *is_named)
			return true;
	}
	return false;
}

static enum step leave(struct restore *restore, const struct change *change, const char *reason)
{
	restore->has_left_some = true;
	put_fail(&restore->putter, change->path, reason);
	return STEP_STAY;
}

static void tell(const struct restore *restore, const struct change *change, const char *what,
		 const char *remark)
{
	const struct sharing *sharing = &restore->settings->sharing;
	const struct share *share;
	AUTO_FREE char *on_host = sharing_to_host(sharing, change->path, &share);

	report_send(CHILD_REPORT_FD, REPORT_UNDONE, sharing_shorten(sharing, on_host), what,
		    remark);
}

/* One of two kinds cannot take the other's place in a single step. */
static bool needs_room(const struct change *change, const struct file_state *now)
{
	return now->mode &&
	       (!change->before.mode || S_ISDIR(now->mode) != S_ISDIR(change->before.mode));
}

/* A task may remove such a file with its package, but nothing may make it. */
static bool was_shipped_protected(struct restore *restore, const struct change *change)
{
	AUTO_SUBJECT subject = guard_subject(&restore->putter.guard, change->path);

	return subject.info.in_package && change->before.mode &&
	       guard_why_protected(&subject, change->before.mode);
}

static char *name_inode(const struct change *change)
{
	return xformat("%llu %lld.%ld", (unsigned long long)change->before.inode,
		       (long long)change->before.modified.tv_sec, change->before.modified.tv_nsec);
}

/* The last of them to go had no other link by then. */
static void find_linked_files(struct restore *restore)
{
	FOR_EACH_CHANGE(change, &restore->changes)
	{
		AUTO_FREE char *key = change->before.links > 1 ? name_inode(change) : NULL;

		if (key && !path_table_find(&restore->links, key))
			path_table_add(&restore->links, key, sizeof(char *));
	}
}

/* NULL for a file that had one link. Otherwise it has the first of its paths to be back, or NULL.
 */
static const char **find_sibling(struct restore *restore, const struct change *change)
{
	AUTO_FREE char *key = name_inode(change);

	return path_table_find(&restore->links, key);
}

static void remember_link(struct restore *restore, const struct change *change)
{
	const char **sibling = find_sibling(restore, change);

	if (sibling && !*sibling)
		*sibling = change->path;
}

/* The task's copy of a file with several links has the old content, but is no longer one of them.
 */
static bool has_lost_link(const struct change *change, const struct file_state *now)
{
	return change->before.links > 1 && change->keeping != KEPT_IN_PLACE &&
	       now->inode != change->before.inode;
}

static enum step choose_step(struct restore *restore, const struct change *change)
{
	struct changes *changes = &restore->changes;
	const struct file_state now = changes_look(changes, change->path);
	enum git_advice advice = repositories_advise(&restore->repositories, changes, change, &now);
	bool is_as_left = change_is_as_left(changes, change, &now) || advice == GIT_ONLY_REFRESHED;

	if (change_is_as_before(changes, change, &now) &&
	    !(is_as_left && has_lost_link(change, &now))) {
		if (file_state_is_like(&change->before, &now))
			remember_link(restore, change);
		return is_as_left && !file_state_is_like(&change->before, &now) ? STEP_ATTRIBUTES
										: STEP_NONE;
	}
	if (advice == GIT_KEEP_OBJECT)
		return STEP_STAY;
	if (advice == GIT_KEEP_REPOSITORY && !restore->settings->is_forced)
		return equal(path_last_name(change->path), "HEAD") &&
				       !strstr(change->path, "/logs/")
			       ? leave(restore, change,
				       "its repository has been used since, and stays whole")
			       : STEP_STAY;
	/* An interrupted undo may have made room already. */
	if (!is_as_left && !restore->settings->is_forced &&
	    (now.mode || !needs_room(change, &change->after)))
		return leave(restore, change, CHANGED_SINCE);
	if (was_shipped_protected(restore, change)) {
		tell(restore, change, "",
		     "a package had it under a protected name; install that again");
		return STEP_STAY;
	}
	if (change->keeping == KEPT_IN_PLACE && !change_has_grown(change) &&
	    (now.mode & S_IFMT) == (change->before.mode & S_IFMT) &&
	    (S_ISDIR(now.mode) || S_ISREG(now.mode) || S_ISLNK(now.mode)))
		return STEP_ATTRIBUTES;
	return STEP_REPLACE;
}

static void note_stay(struct restore *restore, const struct change *change)
{
	AUTO_FREE char *folder = xstrdup(change->path);

	for (char *slash; (slash = strrchr(folder, '/'));) {
		*slash = '\0';
		if (!path_table_add_once(&restore->stayed, folder))
			break;
	}
}

static bool is_empty(const struct restore *restore, const char *path)
{
	const struct share *share;
	AUTO_FREE char *on_host = sharing_to_host(&restore->settings->sharing, path, &share);
	AUTO_STRINGS struct strings entries = {};

	return host_list(restore->changes.host, on_host, &entries) && entries.count == 0;
}

/* A file that the task never touched is not removed, whatever the force. */
static enum step leave_folder(struct restore *restore, const struct change *change)
{
	if (change->before.mode)
		return leave(restore, change,
			     "a folder with newer files is in its place; move that away");
	if (path_table_find(&restore->stayed, change->path) || restore->settings->is_forced)
		return STEP_STAY;
	return leave(restore, change, "it holds files that have been added since");
}

static enum step make_room(struct restore *restore, const struct change *change)
{
	const struct file_state now = changes_look(&restore->changes, change->path);

	if (!needs_room(change, &now))
		return STEP_REPLACE;
	if (S_ISDIR(now.mode) && !is_empty(restore, change->path))
		return leave_folder(restore, change);
	if (!put_remove(&restore->putter, change->path)) {
		restore->has_left_some = true;
		return STEP_STAY;
	}
	if (!change->before.mode)
		tell(restore, change, S_ISDIR(now.mode) ? "" : "removed", NULL);
	return STEP_REPLACE;
}

static bool put_back(struct restore *restore, const struct change *change)
{
	const struct file_state *before = &change->before;
	const char **sibling = find_sibling(restore, change);
	AUTO_CONTENT(content);
	struct put_source source = { &content, sibling ? *sibling : NULL, NULL, change->inode };

	if ((S_ISREG(before->mode) || S_ISLNK(before->mode)) &&
	    !change_open_old(&restore->changes, change, &content))
		return put_fail(&restore->putter, change->path, "its old content is gone");
	if (content.is_spoiled && !restore->settings->is_forced)
		return put_fail(&restore->putter, change->path,
				"its content has since been edited under another name; --force "
				"brings that here");
	if (content.is_whole_file && !content.is_spoiled &&
	    (before->links > 1 || before->size > UNDO_COPY_LIMIT))
		source.point = restore->settings->set.names[change->point];
	if (!put_file(&restore->putter, change->path, before, &source))
		return false;
	remember_link(restore, change);
	return true;
}

static bool put_all(struct restore *restore, const struct change *change, enum step step)
{
	struct putter *putter = &restore->putter;

	if (step == STEP_ATTRIBUTES)
		return put_attributes(putter, change->path, &change->before) &&
		       (!change->touches_xattrs ||
			put_xattrs(putter, change->path, &change->xattrs));
	return put_back(restore, change) &&
	       (change->xattrs.size == 0 || put_xattrs(putter, change->path, &change->xattrs));
}

static void carry_out(struct restore *restore, const struct change *change, enum step step)
{
	if (step == STEP_NONE || step == STEP_STAY || !change->before.mode)
		return;
	if (!put_all(restore, change, step))
		restore->has_left_some = true;
	else
		tell(restore, change, S_ISDIR(change->before.mode) ? "" : "restored",
		     change->was_edited ? "it is as you saved it while the task ran; --force goes "
					  "back to before the task"
					: NULL);
}

void restore_main(void)
{
	const struct restore_settings *settings = spawn_read_longer_settings(sizeof(*settings));
	struct restore restore = { settings };
	struct changes *changes = &restore.changes;
	struct jail jail;

	jail_begin(&jail);
	changes_bind(&jail, &settings->set);
	put_begin(&restore.putter, &jail, &settings->sharing);
	changes_load(changes, &settings->set, guard_host(&restore.putter.guard),
		     settings->is_forced);
	read_wanted(&restore);
	find_linked_files(&restore);

	enum step *steps = xalloc((changes->count + 1) * sizeof(*steps));

	for (size_t i = 0; i < changes->count; i++)
		if (is_wanted(&restore, changes->items[i]))
			steps[i] = choose_step(&restore, changes->items[i]);
	for (size_t i = changes->count; i-- > 0;) {
		if (steps[i] == STEP_REPLACE)
			steps[i] = make_room(&restore, changes->items[i]);
		if (steps[i] == STEP_STAY)
			note_stay(&restore, changes->items[i]);
	}
	for (size_t i = 0; i < changes->count; i++)
		carry_out(&restore, changes->items[i], steps[i]);
	_exit(restore.has_left_some);
}
