#include "workspace/diff/differences.h"

#include "base/path.h"
#include "workspace/path_rules.h"

const char *const difference_names[] = {
	[DIFFERENCE_CHANGED] = "changed",
	[DIFFERENCE_ADDED] = "added",
	[DIFFERENCE_DELETED] = "deleted",
	[DIFFERENCE_RENAMED] = "renamed",
};

struct search {
	struct differences *found;
	struct changes *changes;
	const char *paths;
	enum difference_basis basis;
	struct path_table parents; /* the folders that hold a change */
};

bool differences_are_wanted(const char *paths, const char *path)
{
	for (const char *named = paths; *named; named += strlen(named) + 1)
		if (path_beneath(named, path))
			return true;
	return !*paths;
}

size_t differences_git_length(const char *path)
{
	if (path_beneath("git", path))
		return strlen("git");
	for (const char *at = path; (at = strcasestr(at, "/.git"));) {
		at += strlen("/.git");
		if (!*at || *at == '/')
			return (size_t)(at - path);
	}
	return 0;
}

static bool is_in_packages(const char *path, bool is_folder)
{
	AUTO_FREE char *copy = xstrdup(path);

	for (char *rest = copy; rest;) {
		const char *name = strsep(&rest, "/");

		if ((rest || is_folder) &&
		    (path_rules_holds_packages(name) || equal(name, "__pycache__")))
			return true;
	}
	return false;
}

static bool is_folded(const struct search *search, const char *path, bool is_folder)
{
	if (!is_in_packages(path, is_folder))
		return false;
	for (const char *named = search->paths; *named; named += strlen(named) + 1)
		if (path_beneath(named, path) && is_in_packages(named, true))
			return false;
	return true;
}

static struct file_state look(const struct search *search, const struct change *change)
{
	return search->basis == DIFFER_FROM_END ? change->after
						: changes_look(search->changes, change->path);
}

/* Even git status writes the index anew, and folders come and go with the files in them. */
static bool differs_in_git(const struct search *search, const struct change *change)
{
	const struct file_state now = look(search, change);

	return (file_state_has_content(&change->before) || file_state_has_content(&now)) &&
	       !(change_is_git_index(change) && now.size == change->before.size) &&
	       !change_is_as_before(search->changes, change, &now);
}

static bool is_idle(const struct change *change)
{
	return change->before.mode == change->after.mode && !change->touches_xattrs &&
	       (!file_state_has_content(&change->before) || change_left_content(change));
}

static void note_parent(struct search *search, const struct change *change)
{
	const char *slash = strrchr(change->path, '/');
	AUTO_FREE char *parent = xstrndup(change->path, slash ? (size_t)(slash - change->path) : 0);

	path_table_add_once(&search->parents, parent);
}

/* Where a file and something else took each other's place, only the file counts. */
static struct difference compare(const struct change *change, const struct file_state *now)
{
	struct difference difference = { DIFFERENCE_CHANGED, change, change, change->before, *now };

	if (file_state_has_content(now) && !file_state_has_content(&change->before))
		difference.old = (struct file_state){};
	if (file_state_has_content(&change->before) && !file_state_has_content(now))
		difference.new = (struct file_state){};
	if (!difference.old.mode)
		difference.kind = DIFFERENCE_ADDED;
	if (!difference.new.mode)
		difference.kind = DIFFERENCE_DELETED;
	return difference;
}

static void examine(struct search *search, const struct change *change)
{
	struct differences *found = search->found;
	const struct file_state now = look(search, change);
	bool is_later = search->basis == DIFFER_FROM_NOW &&
			!change_is_as_left(search->changes, change, &now);

	if (change_is_as_before(search->changes, change, &now)) {
		found->reverted += is_later && (file_state_has_content(&change->before) ||
						file_state_has_content(&change->after));
		return;
	}

	struct difference difference = compare(change, &now);
	const struct file_state *state = difference.new.mode ? &difference.new : &difference.old;

	difference.is_later = is_later;
	note_parent(search, change);
	if (is_folded(search, change->path, S_ISDIR(state->mode)))
		found->counts.in_packages += file_state_has_content(state);
	else if (!S_ISDIR(state->mode) || difference.kind == DIFFERENCE_CHANGED ||
		 !path_table_find(&search->parents, change->path))
		found->items[found->count++] = difference;
}

static bool is_moved(struct changes *changes, const struct difference *deleted,
		     const struct difference *added)
{
	AUTO_CONTENT(old);
	AUTO_CONTENT(new);

	/* A move keeps the time, and a new file that merely got the old inode does not. */
	if (!file_state_is_like(&deleted->old, &added->new) ||
	    !change_open_old(changes, deleted->change, &old) || old.is_spoiled)
		return false;
	/* The link has kept the inode from being used again. */
	return deleted->change->keeping == KEPT_AS_LINK ||
	       (changes_open_current(changes, added->change->path, &new) &&
		content_equal(&old, &new));
}

static char *name_inode(const struct file_state *state)
{
	return xformat("%llu", (unsigned long long)state->inode);
}

/* By the inode. The deletion that a rename stands for loses its `change`. */
static void find_renames(struct differences *found, struct changes *changes)
{
	CLEANUP(path_table_free) struct path_table deleted = {};

	FOR_EACH_OF(struct difference, item, found->items, found->count) {
		if (item->kind != DIFFERENCE_DELETED || !file_state_has_content(&item->old))
			continue;

		AUTO_FREE char *key = name_inode(&item->old);

		if (!path_table_find(&deleted, key))
			*(struct difference **)path_table_add(&deleted, key, sizeof(void *)) = item;
	}
	FOR_EACH_OF(struct difference, item, found->items, found->count) {
		AUTO_FREE char *key =
			item->kind == DIFFERENCE_ADDED ? name_inode(&item->new) : NULL;
		struct difference **from = key ? path_table_find(&deleted, key) : NULL;

		if (!from || !is_moved(changes, *from, item))
			continue;
		item->kind = DIFFERENCE_RENAMED;
		item->source = (*from)->change;
		item->old = (*from)->old;
		(*from)->change = NULL;
		path_table_remove(&deleted, from);
	}
}

static int compare_paths(const void *first, const void *second)
{
	const struct difference *a = first, *b = second;

	return strcmp(a->change->path, b->change->path);
}

static void tally(struct differences *found)
{
	size_t kept = 0;

	FOR_EACH_OF(const struct difference, item, found->items, found->count) {
		const struct file_state *state = item->new.mode ? &item->new : &item->old;

		if (!item->change)
			continue;
		if (file_state_has_content(state))
			found->counts.files[item->kind]++;
		else if (S_ISDIR(state->mode))
			found->counts.folders++;
		else
			found->counts.specials++;
		found->items[kept++] = *item;
	}
	found->count = kept;
	qsort(found->items, found->count, sizeof(*found->items), compare_paths);
}

void differences_find(struct differences *differences, struct changes *changes, const char *paths,
		      enum difference_basis basis)
{
	struct search search = { differences, changes, paths, basis };
	struct difference_counts *counts = &differences->counts;

	*differences = (struct differences){
		xresize(NULL, changes->count + 1, sizeof(struct difference)),
	};
	/* From the end, so that a folder comes after what is in it. */
	for (size_t i = changes->count; i-- > 0;) {
		const struct change *change = changes->items[i];

		if (is_idle(change) || !differences_are_wanted(paths, change->path))
			continue;
		if (!differences_git_length(change->path)) {
			examine(&search, change);
			continue;
		}
		note_parent(&search, change);
		counts->has_git = counts->has_git || differs_in_git(&search, change);
	}
	path_table_free(&search.parents);
	find_renames(differences, changes);
	tally(differences);
}

char *differences_describe(const struct difference_counts *counts)
{
	AUTO_STRINGS struct strings parts = {};

	for (enum difference_kind kind = 0; kind < DIFFERENCE_KIND_COUNT; kind++)
		if (counts->files[kind] > 0)
			strings_add_format(&parts, "%zu %s", counts->files[kind],
					   difference_names[kind]);
	if (counts->in_packages > 0)
		strings_add_format(&parts, "%zu changed in package folders", counts->in_packages);
	if (parts.count > 0)
		return strings_join(&parts, ", ");
	if (counts->has_git)
		strings_add(&parts, "the repository");
	if (counts->folders > 0)
		strings_add(&parts, "folders");
	if (counts->specials > 0)
		strings_add(&parts, "special files");

	AUTO_FREE char *list = strings_join(&parts, " and ");

	return parts.count > 0 ? xformat("only %s changed", list) : xstrdup("");
}
