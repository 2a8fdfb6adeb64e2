#include "workspace/project/variables.h"

#include "base/log.h"

enum {
	TEXT_LIMIT = 100 * KIB
};

static struct reference split(char *text)
{
	const char *scope = strchr(text, ':') ? strsep(&text, ":") : "";
	const char *name = strsep(&text, ":");

	return (struct reference){ scope, name, text ?: "" };
}

char *variables_expand(const char *text, reference_resolver *resolve, void *context)
{
	struct buffer out = {};
	const char *start, *end;

	for (; out.size <= TEXT_LIMIT && (start = strstr(text, "${")) && (end = strchr(start, '}'));
	     text = end + 1) {
		AUTO_FREE char *inside = xstrndup(start + 2, (size_t)(end - start - 2));
		const struct reference reference = split(inside);
		const char *value = resolve(context, &reference);

		buffer_append(&out, text, (size_t)((value ? start : end + 1) - text));
		buffer_append_text(&out, value ?: "");
	}
	buffer_append_text(&out, text);
	if (out.size > TEXT_LIMIT)
		die("a value in devcontainer.json is longer than 100 KiB; shorten it");
	return out.data;
}
