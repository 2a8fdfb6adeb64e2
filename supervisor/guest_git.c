#include "supervisor/guest_git.h"

#include "base/log.h"
#include "base/text.h"
#include "policy/request.h"
#include "supervisor/guest_config.h"
#include "supervisor/guest_git_user.h"
#include "supervisor/guest_lfs.h"
#include "supervisor/image_source.h"
#include "workspace/git/config.h"
#include "workspace/git/lfs.h"

#define SYSTEM_FILE "/etc/gitconfig"
#define UNSIGNED_FILE "/etc/git/unsigned"

static const char *const signing_keys[] = { "commit.gpgsign", "tag.gpgsign",
					    "tag.forcesignannotated", "push.gpgsign" };

static void append_credential(struct buffer *file, const char *place, const char *name,
			      const char *value)
{
	AUTO_FREE char *key = xformat("credential.https://%s.%s", place, name);

	git_config_append(file, key, value);
}

/* git compares paths with their case, so where the server does not, the helper has to. */
static void append_login(struct buffer *file, const struct rule *rule, const char *place,
			 const struct secret *secret)
{
	const char *user = secret->user ?: "x-access-token", *path = strchr(place, '/');
	AUTO_FREE char *helper = xformat("!f() { test $1 != get || echo password=%s; }; f",
					 secret->terms.placeholder);

	append_credential(file, place, "username", user);
	append_credential(file, place, "helper", helper);
	if (!path || request_caseless_names(rule) == 0)
		return;

	AUTO_FREE char *host = xstrndup(place, (size_t)(path - place)),
		       *line = xformat("path=%s/", path + 1), *wanted = text_quote(line);
	AUTO_FREE char *name = text_quote(user);
	AUTO_FREE char *caseless = xformat("!f() { test $1 = get && sed 's,$,/,' | grep -qiF %s && "
					   "echo username=%s && echo password=%s; }; f",
					   wanted, name, secret->terms.placeholder);

	append_credential(file, host, "useHttpPath", "true");
	append_credential(file, host, "helper", caseless);
}

static void append_logins(struct buffer *file, const struct policy *policy)
{
	FOR_EACH_RULE(rule, &policy->rules) {
		AUTO_FREE char *place = NULL;
		const struct secret *secret = guest_config_find_login(policy, rule, &place);

		if (secret)
			append_login(file, rule, place, secret);
	}
}

/* Only the environment overrides a repository's own settings. Other repositories keep theirs. */
static void turn_signing_off(struct channel *config, const struct repository *repository)
{
	AUTO_FREE char *tree = git_config_include_key(repository->top, "/"),
		       *own = git_config_include_key(repository->common, ""),
		       *within = git_config_include_key(repository->common, "/");
	AUTO_FREE char *includes =
		xformat("'%s=" UNSIGNED_FILE "' '%s=" UNSIGNED_FILE "' '%s=" UNSIGNED_FILE "'",
			tree, own, within);
	AUTO_BUFFER struct buffer file = {};

	FOR_EACH(key, signing_keys)
		git_config_append(&file, *key, "false");
	guest_config_put_pair(config, GUEST_FILE, UNSIGNED_FILE, file.data);
	guest_config_put_variable(config, "GIT_CONFIG_PARAMETERS", includes);
}

static void mention_differences(const struct policy *policy, const struct repository *repository,
				struct strings *settings)
{
	bool signs = false;

	repository_read_settings(repository, settings);
	FOR_EACH(key, signing_keys)
		signs |= git_value_is_true(git_settings_find(settings, *key));
	if (signs)
		say("the task's commits and tags are unsigned, since your signing key stays on the "
		    "host");
	if (git_value_is_true(git_settings_find(settings, "extensions.relativeworktrees")) &&
	    image_is_default(policy))
		say("the repository needs git 2.48, and the guest's is older; use an --image that "
		    "has it, or run: git worktree repair --no-relative-paths && git config --unset "
		    "extensions.relativeWorktrees");
}

static void describe_repository(struct buffer *file, struct channel *config,
				const struct policy *policy, struct sharing *sharing,
				struct git_user *user)
{
	AUTO_REPOSITORY repository = repository_find(policy->workspace, NULL);
	bool is_shared = repository.top && equal(repository.folder, sharing->git_folder);
	/* Or else the one that git init would make. */
	const struct repository expected = { sharing->git_top, sharing->git_folder,
					     is_shared ? repository.common : sharing->git_folder };

	if (!(policy->protection.lifted & BIT(LIFT_GIT_HOOKS)))
		guest_lfs_divert_hooks(file, config, policy, &expected);
	if (!is_shared)
		return;
	turn_signing_off(config, &repository);
	if (!policy->quiet)
		mention_differences(policy, &repository, &user->settings);
}

void guest_git_describe(struct channel *config, const struct policy *policy,
			struct sharing *sharing)
{
	bool has_workspace = equal(sharing_workspace(sharing), policy->workspace);
	AUTO_GIT_USER user = has_workspace ? git_user_read(policy) : (struct git_user){};
	AUTO_BUFFER struct buffer file = {};

	sharing->hooks_paths = user.hooks_paths;
	/* The guest does not see the host's other worktrees, and must not take them for gone. */
	git_config_append(&file, "gc.worktreePruneExpire", "never");
	/* Owners mean nothing there: root owns the .git file above a worktree's subfolder. */
	git_config_append(&file, "safe.directory", "*");
	guest_lfs_append_filter(&file, policy, &user);
	append_logins(&file, policy);
	if (has_workspace) {
		guest_git_user_describe(&file, config, &user, policy);
		describe_repository(&file, config, policy, sharing, &user);
	}
	for (size_t i = 0; i < user.problems.count && !policy->quiet; i++)
		say("%s", user.problems.items[i]);
	guest_config_put_pair(config, GUEST_FILE, SYSTEM_FILE, file.data);
	/* A git that was built for another prefix would look elsewhere. */
	guest_config_put_variable(config, "GIT_CONFIG_SYSTEM", SYSTEM_FILE);
}

void guest_git_show_branch(struct channel *config, const struct worktree *worktree)
{
	AUTO_FREE char *top = text_quote(worktree->own.top);
	AUTO_FREE char *start =
		xformat(LFS_PRELUDE_GIT " -C %s checkout-index -f -u -q 2>/dev/null --", top);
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
