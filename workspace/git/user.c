#include "workspace/git/user.h"

#include "base/program.h"
#include "policy/trusted.h"
#include "protocol/folders.h"

static char *last_value(const struct strings *lines, const char *key)
{
	for (size_t i = lines->count; i-- > 0;)
		if (after_prefix(lines->items[i], key))
			return xstrdup(after_prefix(lines->items[i], key));
	return NULL;
}

/* git runs outside any repository here, so it reads only the user's and the system's settings. */
struct git_user git_user_read(const struct policy *policy)
{
	AUTO_FREE char *git = program_find(&policy->writable, "git"), *home = folder_home();
	char *const argv[] = { git, "config", "--get-regexp",
			       "^(user\\.(name|email)|core\\.hookspath)$", NULL };
	AUTO_STRINGS struct strings environment = {}, lines = {};
	AUTO_BUFFER struct buffer output = {};

	strings_add_format(&environment, "HOME=%s", home);
	if (getenv("XDG_CONFIG_HOME"))
		strings_add_format(&environment, "XDG_CONFIG_HOME=%s", getenv("XDG_CONFIG_HOME"));
	if (git && program_run(argv, environment.items, -1, false, &output))
		strings_add_split(&lines, output.data, "\n");
	return (struct git_user){ last_value(&lines, "user.name "),
				  last_value(&lines, "user.email "),
				  last_value(&lines, "core.hookspath ") };
}

void git_user_free(struct git_user *user)
{
	free(user->name);
	free(user->email);
	free(user->hooks_path);
}
