#include "policy/tools.h"

#include <ctype.h>

#include "base/path.h"
#include "policy/settings.h"

enum {
	TOOL_LIMIT = 64
};

/* Anywhere in an installation. */
static const char *const credential_names[] = {
	".aws",
	".condarc",
	".docker",
	".env",
	".gemrc",
	".git",
	".git-credentials",
	".gnupg",
	".mambarc",
	".netrc",
	".npmrc",
	".pypirc",
	".ssh",
	".yarnrc",
	".yarnrc.yml",
	"credentials.toml",
	"gradle.properties",
	"jmxremote.password",
	"NuGet.Config",
	"nuget.config",
	"pip.conf",
	"uv.toml",
};

/* From its root. conda records the URL of each package, and a base holds the other environments. */
static const char *const credential_paths[] = {
	"auth.json",
	"conda-meta",
	"condarc",
	"condarc.d",
	"conf/settings-security.xml",
	"conf/settings.xml",
	"config",
	"config.toml",
	"credentials",
	"envs",
	"etc/conda",
	"etc/gemrc",
	"etc/npmrc",
	"init.d",
	"lib/node_modules/npm/npmrc",
	"npmrc",
	"pkgs",
};

bool tool_may_hold_credentials(const char *inside)
{
	FOR_EACH(name, credential_names)
		if (equal(path_last_name(inside), *name))
			return true;
	FOR_EACH(path, credential_paths)
		if (equal(inside, *path))
			return true;
	return false;
}

bool tool_is_path(const char *value)
{
	return *value == '.' || *value == '~' || value[strcspn(value, "/@,")] == '/';
}

static const char *add_name(struct policy *policy, const char *given)
{
	const char *rest = given;

	while (isalnum((unsigned char)*rest) || (rest > given && *rest && strchr("+-._", *rest)))
		rest++;
	if (rest == given || (*rest && (*rest != '@' || !rest[1])))
		return "write auto, NAME, NAME@VERSION or a folder; repeat the key for each folder";
	strings_add(&policy->tools, given);
	return NULL;
}

const char *setting_tool(struct policy *policy, const char *value)
{
	AUTO_STRINGS struct strings names = {};
	const char *problem = NULL;

	if (tool_is_path(value)) {
		AUTO_FREE char *here = getcwd(NULL, 0);

		strings_add_format(&policy->tools, "%s%s%s", *value == '/' ? "" : here ?: "",
				   *value == '/' ? "" : "/", value);
	} else {
		strings_add_split(&names, value, ",");
	}
	for (size_t i = 0; i < names.count && !problem; i++)
		problem = add_name(policy, names.items[i]);
	return policy->tools.count > TOOL_LIMIT ? "there can be at most 64" : problem;
}
