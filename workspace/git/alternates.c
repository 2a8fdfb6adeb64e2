#include "workspace/git/alternates.h"

#include "base/path.h"
#include "base/text.h"
#include "policy/outside.h"
#include "policy/trusted.h"
#include "workspace/git/repository.h"

enum {
	FOLDER_LIMIT = 16
};

/* So that hutch never suggests sharing a folder of another kind. */
static bool holds_objects(const char *path)
{
	AUTO_FREE char *real = realpath(path, NULL), *head = xformat("%s/../HEAD", path);

	return real && equal(path_last_name(real), "objects") && access(head, F_OK) == 0;
}

/* The guest has a folder of --read under the name that the user gave. */
static bool is_granted(const struct policy *policy, const char *path)
{
	AUTO_FREE char *here = getcwd(NULL, 0), *real = realpath(path, NULL);

	for (size_t i = 0; here && real && i < policy->reads.count; i++) {
		const char *given = policy->reads.items[i];
		AUTO_FREE char *source = realpath(given, NULL), *place = path_join(here, given);

		if (source && path_beneath(source, real) &&
		    path_beneath(strstr(given, "..") ? source : place, path))
			return !outside_find_denial(policy, real, false) &&
			       !outside_find_denial(policy, real, true);
	}
	return false;
}

static void add_borrowed(const struct policy *policy, const char *objects, struct strings *folders)
{
	AUTO_STRINGS struct strings lines = {};

	repository_read_alternates(&policy->writable, objects, &lines);
	for (size_t i = 0; i < lines.count && folders->count <= FOLDER_LIMIT; i++) {
		AUTO_FREE char *path = path_join(objects, lines.items[i]);

		strings_add_once(folders, path);
	}
}

char *alternates_find(const struct policy *policy, const char *common, struct patterns *granted)
{
	AUTO_FREE char *own = xformat("%s/objects", common);
	AUTO_STRINGS struct strings folders = {}, flags = {};

	strings_add(&folders, own);
	add_borrowed(policy, own, &folders);
	for (size_t i = 1; i < folders.count; i++) {
		const char *path = folders.items[i];
		AUTO_FREE char *word = text_quote(path);

		if (!holds_objects(path) || path_escapes(&policy->writable, path))
			return xformat("the repository borrows objects from %.300s, which is not a "
				       "repository's own folder of them; see "
				       "objects/info/alternates in %s",
				       path, common);
		add_borrowed(policy, path, &folders);
		if (path_touches(&policy->writable, path))
			continue;
		if (!is_granted(policy, path) || !patterns_append(granted, path))
			strings_add_format(&flags, "--read %s", word);
	}

	AUTO_FREE char *list = strings_join(&flags, " ");

	return flags.count == 0
		       ? NULL
		       : xformat("git needs objects that the repository borrows from another; to "
				 "share them read-only, with all their history, add: %s",
				 list);
}
