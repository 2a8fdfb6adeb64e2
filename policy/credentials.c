#include "policy/credentials.h"

#include "base/alloc.h"
#include "base/path.h"
#include "protocol/folders.h"

static const char *const certain[] = {
	".aws/cli/cache",
	".aws/credentials",
	".aws/sso",
	".azure",
	".cache/huggingface/token",
	".cargo/credentials",
	".cargo/credentials.toml",
	".claude.json",
	".claude/.credentials.json",
	".codex/auth.json",
	".config/composer/auth.json",
	".config/containers/auth.json",
	".config/gcloud",
	".config/gh/hosts.yml",
	".config/git/credentials",
	".config/github-copilot",
	".config/rclone",
	".config/sops",
	".docker/config.json",
	".gem/credentials",
	".gemini/oauth_creds.json",
	".git-credentials",
	".gnupg",
	".kube/config",
	".local/share/keyrings",
	".local/share/opencode/auth.json",
	".netrc",
	".password-store",
	".pgpass",
	".pypirc",
	".ssh",
	".terraform.d/credentials.tfrc.json",
	".vault-token",
};

static const char *const possible[] = {
	".bash_history",
	".bundle/config",
	".bunfig.toml",
	".condarc",
	".config/pip/pip.conf",
	".curlrc",
	".gradle/gradle.properties",
	".m2/settings.xml",
	".my.cnf",
	".npmrc",
	".nuget/NuGet/NuGet.Config",
	".pip/pip.conf",
	".wgetrc",
	".yarnrc.yml",
	".zsh_history",
};

/* By real paths, so that a dotfile manager's own copy counts too. */
static bool shows(const char *path, const char *name)
{
	AUTO_FREE char *home = folder_home(), *usual = path_join(home, name),
		       *real = realpath(usual, NULL);

	return real && (path_beneath(path, real) || path_beneath(real, path));
}

static bool is_public_part_of_ssh(const char *path)
{
	const char *name = path_last_name(path);

	return equal(name, "config") || equal(name, "known_hosts") || ends_with(name, ".pub");
}

enum credential_risk credentials_find(const char *path, const char **name)
{
	FOR_EACH(known, certain)
		if (shows(path, *known) &&
		    !(equal(*known, ".ssh") && is_public_part_of_ssh(path))) {
			*name = *known;
			return CREDENTIAL_CERTAIN;
		}
	FOR_EACH(known, possible)
		if (shows(path, *known)) {
			*name = *known;
			return CREDENTIAL_POSSIBLE;
		}
	return CREDENTIAL_NONE;
}
