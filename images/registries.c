#include "images/registries.h"

#include <libgen.h>

#include "base/io.h"
#include "base/json.h"
#include "base/log.h"
#include "base/program.h"
#include "base/text.h"
#include "images/builtin.h"
#include "policy/trusted.h"
#include "protocol/folders.h"

static void add_lines(struct strings *lines, const char *path)
{
	AUTO_BUFFER struct buffer content = {};

	if (read_file(path, MIB, &content))
		strings_add_split(lines, after_prefix(content.data, "\xef\xbb\xbf") ?: content.data,
				  "\r\n");
	else if (errno != ENOENT && errno != ENOTDIR)
		die("cannot read %s: %m", path);
}

static void add_trusted_lines(struct strings *lines, const struct strings *writable,
			      const char *path)
{
	if (path && *path && !path_is_exposed(writable, path))
		add_lines(lines, path);
}

static void add_image_lines(struct strings *lines, const char *name)
{
	AUTO_FREE char *path = builtin_image_file(name);

	add_lines(lines, path);
}

/* apt has two formats for its sources and many places for them, so it is asked for the list. */
static void add_host_apt_sources(struct strings *sources, const struct strings *writable)
{
	AUTO_FREE char *apt = program_find(writable, "apt-get");
	const char *config = getenv("APT_CONFIG");
	AUTO_FREE char *variable = config && !path_is_exposed(writable, config)
					   ? xformat("APT_CONFIG=%s", config)
					   : NULL;
	char *const argv[] = { apt,	   "indextargets", "--no-release-info",
			       "--format", "$(REPO_URI)",  NULL };
	AUTO_BUFFER struct buffer output = {};

	if (apt && !program_run(argv, (char *[]){ variable, NULL }, -1, false, &output))
		die("cannot read apt's sources for @apt; 'apt-get indextargets' shows why");
	if (apt)
		strings_add_split(sources, output.data, "\n");
}

/* The image's sources count too: on Ubuntu the host's own are of no use to a Debian guest. */
static void find_apt_urls(struct strings *urls, const struct strings *writable,
			  struct npm_settings *npm UNUSED)
{
	AUTO_STRINGS struct strings sources = {};

	add_host_apt_sources(&sources, writable);
	for (size_t i = 0; i < sources.count; i++) {
		char *source = sources.items[i];
		const char *list = after_prefix(source, "mirror+file:");

		if (list && ends_with(source, "/"))
			source[strlen(source) - 1] = '\0';
		if (list)
			add_trusted_lines(urls, writable, list);
		else
			strings_add_once(urls, source);
	}
	add_image_lines(urls, "apt-sources");
}

static const char *npm_variable(const char *lower, const char *upper)
{
	const char *value = getenv(lower) ?: getenv(upper);

	return value && *value ? value : NULL;
}

/* The weakest first. */
static void read_npm_configuration(struct strings *lines, const struct strings *writable)
{
	const char *global = npm_variable("npm_config_globalconfig", "NPM_CONFIG_GLOBALCONFIG");
	const char *user = npm_variable("npm_config_userconfig", "NPM_CONFIG_USERCONFIG");
	const char *registry = npm_variable("npm_config_registry", "NPM_CONFIG_REGISTRY");
	AUTO_FREE char *node = program_find(writable, "node"), *home = folder_home();
	AUTO_FREE char *beside_node = node ? xformat("%s/etc/npmrc", dirname(dirname(node))) : NULL;
	AUTO_FREE char *in_home = xformat("%s/.npmrc", home);

	if (!global)
		add_trusted_lines(lines, writable, "/etc/npmrc");
	add_trusted_lines(lines, writable, global ?: beside_node);
	/*
	 * npm exports a project's settings to its scripts, so under 'npm run' these are not the
	 * user's.
	 */
	if (getenv("npm_lifecycle_event"))
		user = registry = NULL;
	add_trusted_lines(lines, writable, user ?: in_home);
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

static void remove_credentials(char *url)
{
	char *authority = strstr(url, "://");
	char *at = authority ? memrchr(authority + 3, '@', strcspn(authority + 3, "/")) : NULL;

	if (at)
		memmove(authority + 3, at + 1, strlen(at + 1) + 1);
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

static void find_npm_urls(struct strings *urls, const struct strings *writable,
			  struct npm_settings *npm)
{
	AUTO_STRINGS struct strings lines = {}, keys = {};

	read_npm_configuration(&lines, writable);
	for (size_t i = lines.count; i-- > 0;) {
		char *key = lines.items[i];
		AUTO_FREE char *value = read_npm_line(&key);

		if (!value || !*value || !strings_add_once(&keys, key))
			continue;
		if (equal(key, "cafile")) {
			npm->ca_file = xstrdup(value);
		} else if (equal(key, "registry") || (*key == '@' && ends_with(key, ":registry"))) {
			remove_credentials(value);

			AUTO_FREE char *line = xformat("%s=%s\n", key, value);

			buffer_append(&npm->npmrc, line, strlen(line));
			strings_add(urls, value);
		}
	}
	if (strings_add_once(&keys, "registry"))
		add_image_lines(urls, "npm-registry");
}

static void find_conda_urls(struct strings *urls, const struct strings *writable,
			    struct npm_settings *npm UNUSED)
{
	static const char *const clients[] = { "micromamba", "mamba", "conda" };

	FOR_EACH(client, clients) {
		AUTO_FREE char *path = program_find(writable, *client);
		AUTO_BUFFER struct buffer output = {};

		if (!path || !program_run((char *[]){ path, "info", "--json", NULL },
					  (char *[]){ "CONDA_CHANNELS=conda-forge", NULL }, -1,
					  false, &output))
			continue;

		AUTO_JSON *info = json_loads(output.data, 0, NULL);
		const json_t *channel;
		size_t i;

		json_array_foreach(json_object_get(info, "channels"), i, channel)
			strings_add(urls, json_string_value(channel) ?: "");
		return;
	}
}

static void (*const finders[PRESET_COUNT])(struct strings *, const struct strings *,
					   struct npm_settings *) = {
	[PRESET_APT] = find_apt_urls,
	[PRESET_NPM] = find_npm_urls,
	[PRESET_CONDA] = find_conda_urls,
};

/* A deny covers the whole host, and so does a rule for one that is known only by its address. */
static void add_rule(struct policy *policy, const struct entry *entry, const char *recipe,
		     const struct rule *registry)
{
	AUTO_FREE char *host = registry ? rule_format(registry) : NULL;
	AUTO_FREE char *text = xformat(recipe, host);
	struct rule rule;

	if (rule_parse(registry && registry->kind == RULE_NETWORK ? host : text, entry->action,
		       &rule))
		die("%s: cannot use '%s' for %s", entry->place, text, entry->value);
	if (entry->action == RULE_DENY) {
		memset(rule.methods, 0, sizeof(rule.methods));
		memset(rule.path, 0, sizeof(rule.path));
	}
	FOR_EACH_RULE(other, &policy->rules)
		if (&policy->entries[other->entry] == entry &&
		    memcmp(other, &rule, offsetof(struct rule, secret)) == 0)
			return;

	const char *problem = policy_add_rule_for(policy, &rule, entry);

	if (problem)
		die("%s: %s: %s", entry->place, entry->value, problem);
}

static void expand(struct policy *policy, const struct entry *entry, const struct strings *urls)
{
	size_t before = policy->rules.count;
	struct rule registry;

	for (const char *const *recipe = preset_recipes[entry->preset].rules; *recipe; recipe++) {
		if (!finders[entry->preset])
			add_rule(policy, entry, *recipe, NULL);
		for (size_t i = 0; i < urls->count; i++) {
			/*
			 * A line in a list of mirrors can have more after a tab; a source can be a
			 * file.
			 */
			urls->items[i][strcspn(urls->items[i], " \t")] = '\0';
			if (!rule_parse_url(urls->items[i], &registry))
				add_rule(policy, entry, *recipe, &registry);
		}
	}
	if (policy->rules.count == before)
		die("%s leads to no http or https URL; check that client's configuration on the "
		    "host",
		    entry->value);
}

void registries_expand(struct policy *policy, struct npm_settings *npm)
{
	for (enum preset preset = 0; preset < PRESET_COUNT; preset++) {
		AUTO_STRINGS struct strings urls = {};

		FOR_EACH_ENTRY(entry, policy) {
			if (entry->preset != preset)
				continue;
			if (finders[preset] && urls.count == 0)
				finders[preset](&urls, &policy->writable, npm);
			expand(policy, entry, &urls);
		}
	}
}
