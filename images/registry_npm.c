/* The hosts of @npm: the registries in the user's and the system's npmrc files. */
#include <libgen.h>

#include "base/text.h"
#include "images/registry_lookup.h"
#include "policy/trusted.h"
#include "protocol/folders.h"

/* Yarn's releases, and its other name for the public registry, which Yarn 1 puts in lockfiles. */
#define YARN_HOSTS "*.yarnpkg.com"

static const char *npm_variable(const char *lower, const char *upper)
{
	const char *value = getenv(lower) ?: getenv(upper);

	return value && *value ? value : NULL;
}

/* The weakest first. */
static void read_npm_configuration(struct lookup *lookup, struct strings *lines)
{
	const char *global = npm_variable("npm_config_globalconfig", "NPM_CONFIG_GLOBALCONFIG");
	const char *user = npm_variable("npm_config_userconfig", "NPM_CONFIG_USERCONFIG");
	const char *registry = npm_variable("npm_config_registry", "NPM_CONFIG_REGISTRY");
	AUTO_FREE char *node = program_find(lookup->writable, "node"), *home = folder_home();
	AUTO_FREE char *beside_node = node ? xformat("%s/etc/npmrc", dirname(dirname(node))) : NULL;
	AUTO_FREE char *in_home = xformat("%s/.npmrc", home);

	if (!global)
		lookup_read(lookup, "/etc/npmrc", lines);
	lookup_read(lookup, global ?: beside_node, lines);
	/*
	 * npm exports a project's settings to its scripts, so under 'npm run' these are not the
	 * user's.
	 */
	if (getenv("npm_lifecycle_event"))
		user = registry = NULL;
	lookup_read(lookup, user ?: in_home, lines);
	if (registry)
		strings_add_format(lines, "registry=%s", registry);
}

/* As npm does, replaces each ${NAME}. */
static char *expand_variables(const char *text)
{
	struct buffer out = {};
	const char *start, *end;

	for (; (start = strstr(text, "${")) && (end = strchr(start, '}')); text = end + 1) {
		AUTO_FREE char *name = xstrndup(start + 2, (size_t)(end - start - 2));
		const char *value = getenv(name) ?: "";

		buffer_append(&out, text, (size_t)(start - text));
		buffer_append(&out, value, strlen(value));
	}
	buffer_append(&out, text, strlen(text));
	return out.data;
}

/*
 * Splits "key = value ; comment" in place, and returns the value to be freed. NULL if it has none.
 */
static char *read_npm_line(char **line)
{
	char *value = *line;

	*line = text_trim(strsep(&value, "="));
	if (!value || strchr("#;", **line))
		return NULL;
	return expand_variables(text_unquote(text_trim(strsep(&value, ";#"))));
}

static void add_registry(struct lookup *lookup, const char *key, char *url, const char *public)
{
	url_remove_credentials(url);

	AUTO_FREE char *folder = xformat(ends_with(url, "/") ? "%s" : "%s/", url);

	strings_add(&lookup->npm.registries, key);
	strings_add(&lookup->npm.registries, folder);
	lookup_add_url(lookup, url);
	/* A mirror may be there to keep packages out, and those hosts would be a way round it. */
	if (equal(key, "registry") && equal(folder, public))
		strings_add(&lookup->hosts, YARN_HOSTS);
}

void lookup_npm(struct lookup *lookup)
{
	AUTO_STRINGS struct strings public = {}, lines = {}, keys = {};

	lookup_read_builtin(lookup, "npm-registry", &public);
	strings_add(&public, "");
	strings_add_format(&lines, "registry=%s", public.items[0]);
	read_npm_configuration(lookup, &lines);
	for (size_t i = lines.count; i-- > 0;) {
		char *key = lines.items[i];
		AUTO_FREE char *value = read_npm_line(&key);

		if (!value || !*value || !strings_add_once(&keys, key))
			continue;
		if (equal(key, "cafile"))
			lookup->npm.ca_file = xstrdup(value);
		else if (equal(key, "registry") || (*key == '@' && ends_with(key, ":registry")))
			add_registry(lookup, key, value, public.items[0]);
	}
}
