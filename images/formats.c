#include "images/formats.h"

#include "base/io.h"
#include "base/log.h"
#include "images/builtin.h"
#include "policy/format.h"
#include "policy/trusted.h"
#include "protocol/folders.h"

static char *find_file(const struct policy *policy, const char *name, const char *place)
{
	AUTO_FREE char *config = folder_path(FOLDER_CONFIG), *all = builtin_agents_file("formats");
	AUTO_FREE char *own = xformat("%s/formats/%s.json", config, name);
	AUTO_FREE char *builtin = xformat("%s/%s.json", all, name);
	const char *path = access(own, F_OK) == 0 ? own : builtin;

	if (access(path, F_OK) < 0)
		die("%s: no format is named %s; take one from %s, or write %s", place, name, all,
		    own);
	if (path_is_exposed(&policy->writable, path))
		die("the task could rewrite the format %s; move it out of the workspace", path);
	return xstrdup(path);
}

/* Adds a file's shapes to `format`, in the place of those with the same names. */
static void add_shapes(json_t *format, const struct policy *policy, const char *name,
		       const char *place)
{
	AUTO_FREE char *path = find_file(policy, name, place);
	AUTO_BUFFER struct buffer text = {};
	json_error_t error;

	if (!read_plain_file(path, MIB, &text))
		die("cannot read the format %s: %m", path);

	const char *start = after_prefix(text.data ?: "", "\xef\xbb\xbf") ?: text.data ?: "";
	AUTO_JSON *shapes = json_loads(start, JSON_REJECT_DUPLICATES, &error);

	if (!shapes)
		die("%s:%d: %s", path, error.line, error.text);

	AUTO_FREE char *problem =
		format_validate(json_object_update(format, shapes) == 0 ? format : shapes);

	if (problem)
		die("%s: %s", path, problem);
}

void formats_load(struct policy *policy)
{
	AUTO_JSON *formats = json_object();

	FOR_EACH_RULE(rule, &policy->rules) {
		const char *place = policy->entries[rule->entry].place;

		if (!*rule->format || json_object_get(formats, rule->format))
			continue;

		json_t *format = json_object();

		add_shapes(format, policy, "common", place);
		add_shapes(format, policy, rule->format, place);
		json_object_set_new(formats, rule->format, format);
	}
	free(policy->agent.formats);
	policy->agent.formats = json_dumps(formats, JSON_COMPACT);
}
