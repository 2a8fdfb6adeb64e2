/* The hosts of @conda: those of the channels that a client on the host would use. */
#include "base/json.h"
#include "base/program.h"
#include "base/text.h"
#include "images/registry_lookup.h"
#include "policy/trusted.h"
#include "protocol/folders.h"

/* Projects name it in their own files, so the client is asked where it is. */
#define USUAL_CHANNEL "conda-forge"
#define ALIAS_VARIABLE "CONDA_CHANNEL_ALIAS"

/* What comes before a channel's name in its URL. One with a token in its path stays behind. */
static void set_alias(struct lookup *lookup, const char *url, size_t length)
{
	AUTO_FREE char *alias = xstrndup(url, length);

	url_remove_credentials(alias);
	if (!lookup->variable && strstr(alias, "://") && !strstr(alias, "/t/"))
		lookup->variable = xformat(ALIAS_VARIABLE "=%s", alias);
}

/* A client takes plugins and settings from the home folder, and from what its variables name. */
static void make_environment(const struct lookup *lookup, struct strings *environment)
{
	static const char *const in_home[] = { ".condarc",	  ".mambarc",
					       ".conda/.condarc", ".conda/condarc",
					       ".mamba/.mambarc", ".config/conda",
					       ".config/mamba" };
	static const char *const passed[] = { "CONDARC", "MAMBARC", "MAMBA_ROOT_PREFIX" };
	AUTO_FREE char *home = folder_home();
	const char *alias = getenv(ALIAS_VARIABLE);
	bool exposed = false;

	FOR_EACH(name, in_home) {
		AUTO_FREE char *path = xformat("%s/%s", home, *name);

		exposed |= path_is_exposed(lookup->writable, path);
	}
	strings_add_format(environment, "HOME=%s", exposed ? "/nonexistent" : home);
	FOR_EACH(name, passed) {
		const char *path = getenv(*name);

		if (path && *path == '/' && !path_touches(lookup->writable, path))
			strings_add_format(environment, "%s=%s", *name, path);
	}
	if (alias)
		strings_add_format(environment, ALIAS_VARIABLE "=%s", alias);
	strings_add(environment, "CONDA_CHANNELS=" USUAL_CHANNEL);
}

static void ask_client(struct lookup *lookup, char *client)
{
	AUTO_STRINGS struct strings environment = {};
	AUTO_BUFFER struct buffer output = {};

	make_environment(lookup, &environment);

	bool ran = program_run((char *[]){ client, "info", "--json", NULL }, environment.items, -1,
			       false, &output);
	AUTO_JSON *info = ran ? json_loads(output.data, 0, NULL) : NULL;
	AUTO_FREE char *problem = xformat(
		"cannot read conda's channels for @conda; '%s info --json' shows why", client);
	const json_t *channel;
	size_t i;

	if (!info)
		lookup_fail(lookup, problem);
	json_array_foreach(json_object_get(info, "channels"), i, channel) {
		const char *url = json_string_value(channel) ?: "";
		const char *name = strstr(url, "/" USUAL_CHANNEL "/");

		lookup_add_url(lookup, url);
		if (name)
			set_alias(lookup, url, (size_t)(name - url));
	}
}

void lookup_conda(struct lookup *lookup)
{
	static const char *const clients[] = { "micromamba", "mamba", "conda" };
	const char *alias = getenv(ALIAS_VARIABLE);

	FOR_EACH(name, clients) {
		AUTO_FREE char *client = program_find(lookup->writable, *name);

		if (client) {
			ask_client(lookup, client);
			return;
		}
	}
	if (alias) {
		lookup_add_url(lookup, alias);
		set_alias(lookup, alias, strlen(alias));
	} else {
		lookup_fail(
			lookup,
			"@conda asks micromamba, mamba or conda for its channels, and none is on "
			"PATH; install one, set " ALIAS_VARIABLE " to your channels' server, or "
			"allow 'GET HOST' for the host that a run reports as blocked");
	}
}
