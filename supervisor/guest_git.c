#include "supervisor/guest_git.h"

#include "base/text.h"
#include "supervisor/guest_config.h"
#include "workspace/git/user.h"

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

void guest_git_describe(struct channel *config, const struct policy *policy,
			struct sharing *sharing)
{
	/*
	 * The guest does not see the host's other worktrees, and must not take them for gone. And
	 * owners mean nothing there: root owns the .git file above a worktree's subfolder.
	 */
	static const char start[] =
		"[gc]\nworktreePruneExpire = never\n[safe]\ndirectory = *\n[user]\n";
	AUTO_GIT_USER user = git_user_read(policy);
	AUTO_BUFFER struct buffer file = {};

	text_copy(sharing->hooks_path, sizeof(sharing->hooks_path), user.hooks_path ?: "");
	buffer_append(&file, start, strlen(start));
	if (user.name)
		append_git_value(&file, "name", user.name);
	if (user.email)
		append_git_value(&file, "email", user.email);
	append_git_logins(&file, policy);
	guest_config_put_pair(config, GUEST_FILE, "/etc/gitconfig", file.data);
}

void guest_git_show_branch(struct channel *config, const struct worktree *worktree)
{
	AUTO_FREE char *top = text_quote(worktree->own.top);
	AUTO_FREE char *start = xformat("git -C %s checkout-index -f -u -q 2>/dev/null --", top);
	AUTO_BUFFER struct buffer command = {};

	if (worktree->withheld.count == 0)
		return;
	buffer_append(&command, start, strlen(start));
	for (size_t i = 0; i < worktree->withheld.count; i++) {
		AUTO_FREE char *word = text_quote(worktree->withheld.items[i]);

		buffer_append(&command, " ", 1);
		buffer_append(&command, word, strlen(word));
	}
	channel_put_text(config, GUEST_PRELUDE, command.data);
}
