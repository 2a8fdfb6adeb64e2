/*
 * Each client is given its settings in the weakest place that it reads, so that a project's own
 * win. Only npm and older pnpm read the global npmrc; Bun, Deno, pnpm 12 and Yarn 1 read the
 * user's. Yarn alone looks in the folders above the project: from 2 on up to the root, and 1 short
 * of it.
 */
#include "supervisor/guest_npm.h"

#include "base/json.h"
#include "supervisor/guest_config.h"

/* By default pnpm puts its store on the project's file system, which here is the workspace. */
#define PNPM_STORE "~/.local/share/pnpm/store"

/* npm tries a name that does not exist twice more, and by default waits 70 s to do so. */
#define NPM_HURRY "fetch-retry-mintimeout=100\nfetch-retry-maxtimeout=500\n"

struct clients {
	struct channel *config;
	struct buffer npmrc;
	json_t *yarnrc;
};

/* The object at that key, which is made if need be. */
static json_t *enter(json_t *object, const char *key)
{
	if (!json_object_get(object, key))
		json_object_set_new(object, key, json_object());
	return json_object_get(object, key);
}

static void add_npmrc_line(struct clients *clients, const char *key, const char *value)
{
	AUTO_FREE char *line = xformat("%s=%s\n", key, value);

	buffer_append_text(&clients->npmrc, line);
}

/* `place` is a URL without its scheme and its last slash. */
static void add_login(struct clients *clients, const char *place, const char *placeholder)
{
	AUTO_FREE char *name = xformat("//%s", place), *key = xformat("%s/:_authToken", name);
	json_t *logins = enter(clients->yarnrc, "npmRegistries");

	if (json_object_get(logins, name))
		return;
	add_npmrc_line(clients, key, placeholder);
	json_object_set_new(
		logins, name,
		json_pack("{ss sb}", "npmAuthToken", placeholder, "npmAlwaysAuth", true));
}

/* The placeholder of the secret that the gateway would send to that URL, or NULL. */
static const char *find_placeholder(const struct policy *policy, const char *url)
{
	const char *rest = after_prefix(url, "https://");
	struct rule host;

	if (!rest || rule_parse_url(url, &host))
		return NULL;

	const struct question question = { host.name, .port = host.port ?: PORT_HTTPS,
					   .method = "GET", .path = strchr(rest, '/') };

	FOR_EACH_RULE(rule, &policy->rules) {
		AUTO_FREE char *place = NULL;
		const struct secret *secret = guest_config_find_login(policy, rule, &place);

		if (secret && rule_covers(rule, &question))
			return secret->terms.placeholder;
	}
	return NULL;
}

/* Yarn, Bun and corepack want the token under a registry's whole URL, and not only its host. */
static void add_registry(struct clients *clients, const struct policy *policy, const char *key,
			 const char *url)
{
	AUTO_FREE char *bare = xstrndup(url, strlen(url) - 1);
	AUTO_FREE char *scope = *key == '@' ? xstrndup(key + 1, strcspn(key + 1, ":")) : NULL;
	const char *placeholder = find_placeholder(policy, url);
	const char *plain = after_prefix(url, "http://");
	json_t *yarnrc = clients->yarnrc;

	add_npmrc_line(clients, key, url);
	json_object_set_new(scope ? enter(enter(yarnrc, "npmScopes"), scope) : yarnrc,
			    "npmRegistryServer", json_string(bare));
	if (plain)
		json_array_append_new(json_object_get(yarnrc, "unsafeHttpWhitelist"),
				      json_stringn(plain, strcspn(plain, ":/")));
	if (placeholder)
		add_login(clients, after_prefix(bare, "https://"), placeholder);
	if (!scope)
		guest_config_put_variable(clients->config, "COREPACK_NPM_REGISTRY", bare);
	if (!scope && placeholder)
		guest_config_put_variable(clients->config, "COREPACK_NPM_TOKEN", placeholder);
}

static void put_yarn_files(const struct clients *clients, const char *workspace)
{
	AUTO_FREE char *yarnrc = json_dumps(clients->yarnrc, JSON_INDENT(2));
	AUTO_FREE char *above =
		xformat("/%.*s/.npmrc", (int)strcspn(workspace + 1, "/"), workspace + 1);

	guest_config_put_pair(clients->config, GUEST_FILE, "/.yarnrc.yml", yarnrc);
	/* Yarn 1 sends a token for an unscoped package only with this, at which npm would warn. */
	if (json_object_get(clients->yarnrc, "npmRegistries"))
		guest_config_put_pair(clients->config, GUEST_USER_SETTINGS, above,
				      "always-auth=true\n");
}

void guest_npm_describe(struct channel *config, const struct policy *policy,
			const struct npm_settings *npm)
{
	AUTO_JSON *yarnrc = json_pack("{sb s[]}", "enableTelemetry", false, "unsafeHttpWhitelist");
	struct clients clients = { config, .yarnrc = yarnrc };

	buffer_append_text(&clients.npmrc, "");
	for (size_t i = 0; i + 1 < npm->registries.count; i += 2)
		add_registry(&clients, policy, npm->registries.items[i],
			     npm->registries.items[i + 1]);
	FOR_EACH_RULE(rule, &policy->rules) {
		AUTO_FREE char *place = NULL;
		const struct secret *secret = guest_config_find_login(policy, rule, &place);

		if (secret)
			add_login(&clients, place, secret->terms.placeholder);
	}
	if (clients.npmrc.size > 0)
		put_yarn_files(&clients, policy->workspace);
	guest_config_put_pair(config, GUEST_USER_SETTINGS, ".npmrc", clients.npmrc.data);
	guest_config_put_pair(config, GUEST_USER_SETTINGS, ".config/pnpm/rc",
			      "store-dir=" PNPM_STORE "\n");
	guest_config_put_variable(config, "PNPM_CONFIG_STORE_DIR", PNPM_STORE);
	if (!policy_allows_preset(policy, PRESET_NPM))
		buffer_append_text(&clients.npmrc, NPM_HURRY);
	guest_config_put_pair(config, GUEST_FILE, "/etc/npmrc", clients.npmrc.data);
	guest_config_put_variable(config, "NPM_CONFIG_GLOBALCONFIG", "/etc/npmrc");
	buffer_free(&clients.npmrc);
}
