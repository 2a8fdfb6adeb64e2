#include "supervisor/guest_git.h"

#include "base/program.h"
#include "base/text.h"
#include "policy/trusted.h"
#include "protocol/folders.h"
#include "supervisor/guest_config.h"

static void append_git_value(struct buffer *file, const char *key, const char *value)
{
	buffer_append(file, key, strlen(key));
	buffer_append(file, " = \"", 4);
	for (; *value; value++) {
		if (*value == '"' || *value == '\\')
			buffer_append(file, "\\", 1);
		buffer_append(file, value, 1);
	}
	buffer_append(file, "\"\n", 2);
}

static void append_git_logins(struct buffer *file, const struct policy *policy)
{
	FOR_EACH_RULE(rule, &policy->rules) {
		AUTO_FREE char *place = NULL;
		const struct secret *secret = guest_config_find_login(policy, rule, &place);

		if (!secret)
			continue;

		AUTO_FREE char *title = xformat("[credential \"https://%s\"]\n", place);
		AUTO_FREE char *helper = xformat("!f() { test $1 != get || echo password=%s; }; f",
						 secret->terms.placeholder);

		buffer_append(file, title, strlen(title));
		append_git_value(file, "username", secret->user ?: "x-access-token");
		append_git_value(file, "helper", helper);
	}
}

/* git runs outside any repository here, so it reads only the user's and the system's settings. */
void guest_git_describe(struct channel *config, const struct policy *policy,
			struct sharing *sharing)
{
	/* The guest does not see the host's other worktrees, and must not take them for gone. */
	static const char start[] = "[gc]\nworktreePruneExpire = never\n[user]\n";
	AUTO_FREE char *git = program_find(&policy->writable, "git"), *home = folder_home();
	char *const argv[] = { git, "config", "--get-regexp",
			       "^(user\\.(name|email)|core\\.hookspath)$", NULL };
	AUTO_STRINGS struct strings environment = {}, lines = {};
	AUTO_BUFFER struct buffer output = {}, file = {};

	strings_add_format(&environment, "HOME=%s", home);
	if (getenv("XDG_CONFIG_HOME"))
		strings_add_format(&environment, "XDG_CONFIG_HOME=%s", getenv("XDG_CONFIG_HOME"));
	if (git && program_run(argv, environment.items, -1, false, &output))
		strings_add_split(&lines, output.data, "\n");
	buffer_append(&file, start, strlen(start));
	for (size_t i = 0; i < lines.count; i++) {
		const char *name = after_prefix(lines.items[i], "user.name ");
		const char *email = after_prefix(lines.items[i], "user.email ");
		const char *hooks = after_prefix(lines.items[i], "core.hookspath ");

		if (hooks)
			text_copy(sharing->hooks_path, sizeof(sharing->hooks_path), hooks);
		if (name || email)
			append_git_value(&file, name ? "name" : "email", name ?: email);
	}
	append_git_logins(&file, policy);
	guest_config_put_pair(config, GUEST_FILE, "/etc/gitconfig", file.data);
}
