#include "workspace/diff/ref_change.h"

enum {
	SHORT_ID_LENGTH = 12
};

const char *const ref_fate_names[] = {
	[REF_CREATED] = "created", [REF_FORWARD] = "forward",	[REF_SWITCHED] = "switched",
	[REF_DELETED] = "deleted", [REF_BACKWARD] = "backward", [REF_SIDEWAYS] = "sideways",
	[REF_MOVED] = "moved",	   [REF_UNREAD] = "unread",
};

void ref_change_free(struct ref_change *change)
{
	char *const texts[] = { change->repository, change->name, change->old, change->new,
				change->remark };

	FOR_EACH(text, texts)
		free(*text);
	strings_free(&change->commits);
}

bool ref_is_id(const char *value)
{
	size_t length = strspn(value, "0123456789abcdef");

	return !value[length] && (length == 40 || length == 64);
}

bool ref_change_is_loss(const struct ref_change *change)
{
	return change->fate >= REF_DELETED && (!*change->name || ref_is_id(change->old));
}

static char *shorten(const char *value)
{
	return xstrndup(value, ref_is_id(value) ? SHORT_ID_LENGTH : strlen(value));
}

static char *describe_repository(const struct ref_change *change)
{
	if (change->fate == REF_UNREAD)
		return xformat("cannot tell what became of the refs in %s: %s", change->repository,
			       change->remark);
	return xformat("%s the repository %s", ref_fate_names[change->fate], change->repository);
}

char *ref_change_describe(const struct ref_change *change)
{
	bool is_own = equal(change->repository, ".git");
	AUTO_FREE char *old = shorten(change->old), *new = shorten(change->new);
	AUTO_FREE char *name = is_own ? xstrdup(change->name)
				      : xformat("%s in %s", change->name, change->repository);
	AUTO_FREE char *remark = *change->remark ? xformat(" (%s)", change->remark) : xstrdup("");

	if (!*change->name)
		return describe_repository(change);
	switch (change->fate) {
	case REF_CREATED:
		return xformat("created %s at %s%s", name, new, remark);
	case REF_FORWARD:
		return xformat("moved %s forward from %s to %s", name, old, new);
	case REF_SWITCHED:
		return xformat("switched %s from %s to %s", name, old, new);
	case REF_DELETED:
		return xformat("deleted %s, which was at %s%s", name, old, remark);
	case REF_BACKWARD:
		return xformat("moved %s back from %s to %s", name, old, new);
	case REF_SIDEWAYS:
		return xformat("moved %s from %s to %s, which does not contain it", name, old, new);
	default:
		return xformat("moved %s from %s to %s, which git could not compare", name, old,
			       new);
	}
}

static json_t *commits_to_json(const struct strings *commits)
{
	json_t *list = json_array();

	for (size_t i = 0; i < commits->count; i++) {
		const char *line = commits->items[i], *space = strchrnul(line, ' ');
		AUTO_FREE char *id = xstrndup(line, (size_t)(space - line));

		json_array_append_new(list, json_pack("{so so}", "id", json_escaped(id), "subject",
						      json_escaped(*space ? space + 1 : "")));
	}
	return list;
}

json_t *ref_change_to_json(const struct ref_change *change)
{
	json_t *object = json_pack(
		"{so so ss so so so*}", "repository", json_escaped(change->repository), "name",
		json_escaped_or_null(change->name), "change", ref_fate_names[change->fate], "old",
		json_escaped_or_null(change->old), "new", json_escaped_or_null(change->new),
		"remark", *change->remark ? json_escaped(change->remark) : NULL);

	if (change->commits.count > 0) {
		json_object_set_new(object, "commits", commits_to_json(&change->commits));
		json_object_set_new(object, "more_commits", json_boolean(change->has_more_commits));
	}
	return object;
}
