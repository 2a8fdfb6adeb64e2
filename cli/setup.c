#include "cli/setup.h"

#include "base/folders.h"
#include "base/program.h"
#include "cli/authorities.h"
#include "policy/trusted.h"

enum {
	ORDINARY_USER = 1000
};

static const char *const base_environment[] = {
	"PATH=" GUEST_HOME
	"/.local/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
	"HOME=" GUEST_HOME,
	"USER=" GUEST_USER,
	"LOGNAME=" GUEST_USER,
	"LANG=C.UTF-8",
};

struct guest_start setup_user(void)
{
	return (struct guest_start){ .uid = geteuid() ?: ORDINARY_USER,
				     .gid = getegid() ?: ORDINARY_USER };
}

static void put_variable(struct channel *setup, const char *name, const char *value)
{
	AUTO_FREE char *text = xformat("%s=%s", name, value);

	channel_put_text(setup, GUEST_VARIABLE, text);
}

static void put_file(struct channel *setup, const char *path, const struct buffer *content)
{
	AUTO_BUFFER struct buffer message = {};

	buffer_append(&message, path, strlen(path) + 1);
	buffer_append(&message, content->data, content->size);
	channel_put(setup, GUEST_FILE, message.data, message.size);
}

static void put_authorities(struct channel *setup, const struct policy *policy,
			    const char *extra_file)
{
	AUTO_BUFFER struct buffer pem = {};

	authorities_collect(policy, extra_file, &pem);
	if (pem.size == 0)
		return;
	channel_put(setup, GUEST_AUTHORITIES, pem.data, pem.size);
	for (const char *const *variable = authority_variables; *variable; variable++)
		put_variable(setup, *variable, GUEST_CA_BUNDLE);
}

static void append_git_value(struct buffer *config, const char *key, const char *value)
{
	buffer_append(config, key, strlen(key));
	buffer_append(config, " = \"", 4);
	for (; *value; value++) {
		if (*value == '"' || *value == '\\')
			buffer_append(config, "\\", 1);
		buffer_append(config, value, 1);
	}
	buffer_append(config, "\"\n", 2);
}

/* git runs outside any repository here, so it reads only the user's and the system's settings. */
static void put_git_identity(struct channel *setup, const char *workspace)
{
	AUTO_FREE char *git = program_find(workspace, "git"), *home = folder_home();
	char *const argv[] = { git, "config", "--get-regexp", "^user\\.(name|email)$", NULL };
	AUTO_STRINGS struct strings environment = {}, lines = {};
	AUTO_BUFFER struct buffer output = {}, config = {};

	strings_add_format(&environment, "HOME=%s", home);
	if (getenv("XDG_CONFIG_HOME"))
		strings_add_format(&environment, "XDG_CONFIG_HOME=%s", getenv("XDG_CONFIG_HOME"));
	if (!git || !program_run(argv, environment.items, -1, false, &output))
		return;
	strings_add_split(&lines, output.data, "\n");
	buffer_append(&config, "[user]\n", strlen("[user]\n"));
	for (size_t i = 0; i < lines.count; i++) {
		const char *name = after_prefix(lines.items[i], "user.name ");
		const char *email = after_prefix(lines.items[i], "user.email ");

		if (name || email)
			append_git_value(&config, name ? "name" : "email", name ?: email);
	}
	put_file(setup, "/etc/gitconfig", &config);
}

/* npm tries a name that does not exist twice more, and by default waits 70 s to do so. */
static void put_npm_settings(struct channel *setup, const struct policy *policy,
			     const struct npm_settings *npm)
{
	static const char hurry[] = "fetch-retry-mintimeout=100\nfetch-retry-maxtimeout=500\n";
	AUTO_BUFFER struct buffer npmrc = {};

	buffer_append(&npmrc, npm->npmrc.data, npm->npmrc.size);
	if (!policy->presets[RULE_ALLOW][PRESET_NPM] || policy->presets[RULE_DENY][PRESET_NPM])
		buffer_append(&npmrc, hurry, strlen(hurry));
	put_file(setup, "/etc/npmrc", &npmrc);
	put_variable(setup, "NPM_CONFIG_GLOBALCONFIG", "/etc/npmrc");
}

void setup_describe(struct channel *setup, const struct policy *policy,
		    const struct npm_settings *npm, char **command)
{
	static const char *const terminal_variables[] = { "TERM", "COLORTERM" };

	channel_put_text(setup, GUEST_WORKSPACE, policy->workspace);
	FOR_EACH(variable, base_environment)
		channel_put_text(setup, GUEST_VARIABLE, *variable);
	FOR_EACH(name, terminal_variables)
		if (isatty(STDOUT_FILENO) && getenv(*name))
			put_variable(setup, *name, getenv(*name));
	put_authorities(setup, policy, npm->ca_file);
	put_git_identity(setup, policy->workspace);
	put_npm_settings(setup, policy, npm);
	for (size_t i = 0; i < policy->environment.count; i++)
		channel_put_text(setup, GUEST_VARIABLE, policy->environment.items[i]);
	for (; *command; command++)
		channel_put_text(setup, GUEST_ARGUMENT, *command);
}
