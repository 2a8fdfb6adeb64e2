#include "workspace/diff/ref_store.h"

#include "base/text.h"
#include "workspace/diff/ref_change.h"

enum {
	LOOSE_LIMIT = 4 * KIB,
	PACKED_LIMIT = 64 * MIB,
	LOG_LIMIT = 4 * MIB,
};

void ref_store_free(struct ref_store *store)
{
	buffer_free(&store->packed_text);
	path_table_free(&store->packed);
}

/* NULL if the file that is there now will do. */
static const struct change *find_change(const struct ref_store *store, const char *path)
{
	return store->time == REFS_BEFORE ? changes_find(store->changes, path) : NULL;
}

bool ref_store_has(const struct ref_store *store, const char *name)
{
	AUTO_FREE char *path = xformat("%s/%s", store->folder, name);
	const struct change *change = find_change(store, path);
	mode_t mode = change ? change->before.mode : changes_look(store->changes, path).mode;

	return mode && !S_ISDIR(mode);
}

/* A file that is not there is empty. */
static bool read_part(const struct ref_store *store, const char *name, size_t limit,
		      struct buffer *text)
{
	AUTO_FREE char *path = xformat("%s/%s", store->folder, name);
	const struct change *change = find_change(store, path);
	AUTO_CONTENT(content);

	buffer_append(text, "", 0);
	if (!ref_store_has(store, name))
		return true;
	return (change ? change_open_old(store->changes, change, &content)
		       : changes_open_current(store->changes, path, &content)) &&
	       content_read(&content, limit, text);
}

struct path_table *ref_store_packed(struct ref_store *store)
{
	if (store->has_packed)
		return &store->packed;
	store->has_packed = true;
	store->has_failed |= !read_part(store, PACKED_REFS, PACKED_LIMIT, &store->packed_text);
	for (char *rest = store->packed_text.data; rest;) {
		char *name = strsep(&rest, "\n");
		const char *id = strsep(&name, " ");

		if (name && ref_is_id(id) && after_prefix(name, "refs/") &&
		    !path_table_find(&store->packed, name))
			*(const char **)path_table_add(&store->packed, name, sizeof(id)) = id;
	}
	return &store->packed;
}

char *ref_store_read(struct ref_store *store, const char *name)
{
	AUTO_BUFFER struct buffer text = {};

	if (!ref_store_has(store, name)) {
		const char *const *id = after_prefix(name, "refs/")
						? path_table_find(ref_store_packed(store), name)
						: NULL;

		return xstrdup(id ? *id : "");
	}
	/* What cannot be read is no ref to git either, and hides the packed one. */
	read_part(store, name, LOOSE_LIMIT, &text);

	char *value = text_trim(after_prefix(text.data, "ref:") ? text.data + 4 : text.data);

	return xstrdup(ref_is_id(value) || after_prefix(value, "refs/") ? value : "");
}

void ref_store_read_stash(struct ref_store *store, struct strings *entries)
{
	AUTO_FREE char *top = ref_store_read(store, STASH_REF);
	AUTO_STRINGS struct strings lines = {};
	AUTO_BUFFER struct buffer log = {};

	/* Without the ref, git lists nothing of its log. */
	if (!ref_is_id(top))
		return;
	store->has_failed |= !read_part(store, STASH_LOG, LOG_LIMIT, &log);
	strings_add_split(&lines, log.data, "\n");
	for (size_t i = lines.count; i-- > 0;) {
		char *subject = lines.items[i], *fields = strsep(&subject, "\t");

		strsep(&fields, " ");

		const char *id = strsep(&fields, " ") ?: "";

		if (!ref_is_id(id))
			continue;
		if (entries->count == 0 && !equal(id, top))
			strings_add_format(entries, "%s ", top);
		strings_add_format(entries, "%s %.200s", id, subject ?: "");
	}
	if (entries->count == 0)
		strings_add_format(entries, "%s ", top);
}
