#include "workspace/diff/refs.h"

#include "base/io.h"
#include "base/path.h"
#include "workspace/diff/ancestry.h"
#include "workspace/diff/differences.h"
#include "workspace/diff/jail.h"
#include "workspace/diff/ref_store.h"

/* A repository in which a file that holds refs has changed. */
struct touched {
	struct strings names; /* of those files, from its folder */
};

struct survey {
	struct ref_changes *refs;
	struct ref_store before, now;
	struct ancestry ancestry;
	const char *shown; /* the repository's folder, as a user would name it */
};

static void survey_free(struct survey *survey)
{
	ref_store_free(&survey->before);
	ref_store_free(&survey->now);
}

static bool is_or_was_repository(struct changes *changes, const char *folder)
{
	return ref_store_has(&(struct ref_store){ changes, folder, REFS_BEFORE }, "HEAD") ||
	       ref_store_has(&(struct ref_store){ changes, folder, REFS_NOW }, "HEAD");
}

/* The innermost that holds `path`, or NULL. A submodule's name may have slashes. */
static char *find_repository(struct changes *changes, const char *path)
{
	size_t length = differences_git_length(path);

	while (length > 0 && after_prefix(path + length, "/modules/")) {
		const char *end = path + length + strlen("/modules");

		for (length = 0; length == 0 && (end = strchr(end + 1, '/'));) {
			AUTO_FREE char *folder = xstrndup(path, (size_t)(end - path));

			if (is_or_was_repository(changes, folder))
				length = strlen(folder);
		}
	}
	return length > 0 && path[length] ? xstrndup(path, length) : NULL;
}

static bool is_worktree_head(const char *name)
{
	const char *worktree = after_prefix(name, "worktrees/");

	return worktree && equal(strchrnul(worktree, '/'), "/HEAD");
}

static bool is_loose_ref(const char *name)
{
	return equal(name, "HEAD") || is_worktree_head(name) ||
	       (after_prefix(name, "refs/") && !ends_with(name, ".lock"));
}

/* Most changes are to objects, and this spares them the search for their repository. */
static bool may_hold_refs(const struct change *change)
{
	const char *path = change->path;

	return (ends_with(path, "/HEAD") || ends_with(path, "/" PACKED_REFS) ||
		strstr(path, "/refs/") || strstr(path, "/reftable/")) &&
	       differences_git_length(path) > 0;
}

static void find_touched(struct changes *changes, const char *paths, struct path_table *touched)
{
	FOR_EACH_CHANGE(change, changes)
	{
		AUTO_FREE char *folder =
			may_hold_refs(change) ? find_repository(changes, change->path) : NULL;

		if (!folder || !differences_are_wanted(paths, folder))
			continue;

		struct touched *repository =
			path_table_find(touched, folder)
				?: path_table_add(touched, folder, sizeof(*repository));

		strings_add(&repository->names, path_beneath(folder, change->path));
	}
}

static void add(struct survey *survey, enum ref_fate fate, const char *name, const char *old,
		const char *new, const char *remark)
{
	struct ref_changes *refs = survey->refs;
	struct ref_change change = { fate,	   xstrdup(survey->shown), xstrdup(name),
				     xstrdup(old), xstrdup(new),	   xstrdup(remark) };
	bool is_loss = ref_change_is_loss(&change);

	if ((is_loss ? refs->losses : refs->count - refs->losses) < REFS_LIMIT) {
		refs->items[refs->count++] = change;
		refs->losses += is_loss;
		return;
	}
	++*(is_loss ? &refs->more_losses : &refs->more_others);
	ref_change_free(&change);
}

static void compare_ref(struct survey *survey, const char *name)
{
	AUTO_FREE char *old = ref_store_read(&survey->before, name),
		       *new = ref_store_read(&survey->now, name);
	enum ref_fate fate = REF_SWITCHED;

	/* In the second case it is hutch that has removed the worktree. */
	if (equal(old, new) || survey->before.has_failed || survey->now.has_failed ||
	    (!*new &&is_worktree_head(name) && survey->now.changes->set->lacks_workspace))
		return;
	if (!*old)
		fate = REF_CREATED;
	else if (!*new)
		fate = REF_DELETED;
	else if (ref_is_id(old))
		fate = ancestry_compare(&survey->ancestry, old, new);
	add(survey, fate, name, old, new, "");
}

/* Adds the refs that `store` has packed, unless `other` has packed the same. */
static void add_packed_names(struct ref_store *store, struct ref_store *other,
			     struct strings *names)
{
	struct path_table *packed = ref_store_packed(store);

	for (const char *const *id = NULL; (id = path_table_next(packed, id));) {
		const char *const *same =
			path_table_find(ref_store_packed(other), path_table_key(id));

		if (!same || !equal(*same, *id))
			strings_add(names, path_table_key(id));
	}
}

/* Adds the entries that `others` lacks. */
static void add_stash_entries(struct survey *survey, enum ref_fate fate,
			      const struct strings *entries, const struct strings *others)
{
	CLEANUP(path_table_free) struct path_table known = {};

	for (size_t i = 0; i < others->count; i++) {
		AUTO_FREE char *id = xstrndup(others->items[i], strcspn(others->items[i], " "));

		path_table_add_once(&known, id);
	}
	for (size_t i = 0; i < entries->count; i++) {
		AUTO_FREE char *id = xstrndup(entries->items[i], strcspn(entries->items[i], " "));
		AUTO_FREE char *name = xformat("stash@{%zu}", i);

		if (!path_table_find(&known, id))
			add(survey, fate, name, fate == REF_DELETED ? id : "",
			    fate == REF_CREATED ? id : "", entries->items[i] + strlen(id) + 1);
	}
}

static void compare_stash(struct survey *survey)
{
	AUTO_STRINGS struct strings old = {}, new = {};

	ref_store_read_stash(&survey->before, &old);
	ref_store_read_stash(&survey->now, &new);
	if (survey->before.has_failed || survey->now.has_failed)
		return;
	add_stash_entries(survey, REF_DELETED, &old, &new);
	add_stash_entries(survey, REF_CREATED, &new, &old);
}

static int compare_texts(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

static void compare_refs(struct survey *survey, const struct strings *files)
{
	AUTO_STRINGS struct strings names = {};
	bool has_reftable = false;

	for (size_t i = 0; i < files->count; i++) {
		const char *file = files->items[i];

		has_reftable |= after_prefix(file, "reftable/") != NULL;
		if (is_loose_ref(file) || equal(file, STASH_LOG))
			strings_add(&names, equal(file, STASH_LOG) ? STASH_REF : file);
		if (!equal(file, PACKED_REFS))
			continue;
		add_packed_names(&survey->before, &survey->now, &names);
		add_packed_names(&survey->now, &survey->before, &names);
	}
	if (names.count > 0)
		qsort(names.items, names.count, sizeof(*names.items), compare_texts);
	for (size_t i = 0; i < names.count; i++) {
		if (i > 0 && equal(names.items[i], names.items[i - 1]))
			continue;
		if (equal(names.items[i], STASH_REF))
			compare_stash(survey);
		else
			compare_ref(survey, names.items[i]);
	}
	if (has_reftable)
		add(survey, REF_UNREAD, "", "", "", "hutch does not read the reftable format");
	else if (survey->before.has_failed || survey->now.has_failed)
		add(survey, REF_UNREAD, "", "", "",
		    "packed-refs or the stash's log is too large, or cannot be read");
}

/* For a new ref, a commit is new if no ref led to it before. */
static void list_commits(struct survey *survey, size_t first)
{
	struct ref_change *changes = survey->refs->items + first;
	size_t count = survey->refs->count - first;
	AUTO_STRINGS struct strings all_old = {};

	FOR_EACH_OF(const struct ref_change, change, changes, count) {
		if (ref_is_id(change->old))
			strings_add(&all_old, change->old);
		strings_add_format(&all_old, "--exclude=%s",
				   after_prefix(change->name, "stash@") ? STASH_REF : change->name);
	}
	strings_add(&all_old, "--glob=refs/*");
	FOR_EACH_OF(struct ref_change, change, changes, count) {
		const struct strings own_old = { &change->old, 1 };

		if (ref_is_id(change->new) && !after_prefix(change->name, "stash@"))
			ancestry_list(&survey->ancestry, change,
				      ref_is_id(change->old) ? &own_old : &all_old);
	}
}

/* The workspace's own is .git, wherever it lies. */
static char *name_repository(const struct sharing *sharing, const char *folder)
{
	const char *outer = path_beneath("git", folder);
	const struct share *share;
	AUTO_FREE char *on_host = sharing_to_host(sharing, folder, &share);

	if (outer)
		return xformat(".git%s%s", *outer ? "/" : "", outer);
	return xstrdup(sharing_shorten(sharing, on_host));
}

static void compare_repository(struct survey *survey, const struct touched *touched,
			       enum refs_detail detail)
{
	bool was_there = ref_store_has(&survey->before, "HEAD"),
	     is_there = ref_store_has(&survey->now, "HEAD");
	size_t first = survey->refs->count;

	if (was_there != is_there)
		add(survey, is_there ? REF_CREATED : REF_DELETED, "", "", "", "");
	if (!is_there)
		return;
	compare_refs(survey, &touched->names);
	if (detail == REFS_WITH_COMMITS)
		list_commits(survey, first);
}

void refs_compare(struct ref_changes *refs, struct changes *changes, const char *paths,
		  enum refs_detail detail)
{
	CLEANUP(path_table_free) struct path_table all = {};

	find_touched(changes, paths, &all);

	int64_t deadline = now_ms() + ANCESTRY_PATIENCE_MS;

	for (struct touched *touched = NULL; (touched = path_table_next(&all, touched));) {
		const char *folder = path_table_key(touched);
		AUTO_FREE char *in_jail = xformat(DIFF_SHARES "/%s", folder),
			       *shown = name_repository(changes->host.sharing, folder);
		CLEANUP(survey_free)
		struct survey survey = { refs,
					 { changes, folder, REFS_BEFORE },
					 { changes, folder, REFS_NOW },
					 { in_jail, deadline, &changes->host.sharing->alternates },
					 shown };

		compare_repository(&survey, touched, detail);
		strings_free(&touched->names);
	}
}
