#include "supervisor/configure.h"

#include <fcntl.h>
#include <signal.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/jail/jail.h"
#include "base/log.h"
#include "images/agents.h"
#include "images/formats.h"
#include "policy/file.h"
#include "policy/ini.h"
#include "policy/limits.h"
#include "policy/options.h"
#include "protocol/children.h"
#include "protocol/folders.h"
#include "supervisor/writes.h"
#include "workspace/resolve.h"

void splitter_main(void)
{
	const int *fd = spawn_read_settings(sizeof(*fd));
	struct buffer content = {}, lines = {};
	struct jail jail;

	jail_begin(&jail);
	jail_enter(&jail);
	jail_lock(&jail,
		  &(struct jail_privileges){ .calls = (const struct jail_call *const[]){ NULL } });
	if (!read_to_end(*fd, INI_FILE_LIMIT, &content))
		_exit(EXIT_FAILURE);
	ini_split(&content, &lines);
	_exit(!write_all(STDOUT_FILENO, lines.data, lines.size));
}

static bool is_named(const struct policy *policy, const struct stat *file)
{
	struct stat named;

	for (size_t i = 0; i < policy->files.count; i++)
		if (stat(policy->files.items[i], &named) == 0 && named.st_dev == file->st_dev &&
		    named.st_ino == file->st_ino)
			return true;
	return false;
}

/*
 * It may come from a stranger, so it is never followed out of the workspace, and is parsed in a
 * jail.
 */
static void find_repository_file(struct policy_files *files, const struct policy *policy)
{
	AUTO_FREE char *path = xformat("%s/" REPOSITORY_POLICY_NAME, policy->workspace);
	struct stat status;

	if ((lstat(path, &status) < 0 && errno == ENOENT) ||
	    (stat(path, &status) == 0 && is_named(policy, &status)))
		return;

	int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	if (fd < 0 && errno != ELOOP)
		die("cannot read the policy file %s: %m", path);
	if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
		die("the policy file %s is not a plain file; replace it with one, or remove it",
		    path);
	if ((uint64_t)status.st_size > INI_FILE_LIMIT)
		die("%s: a policy file takes at most 1 MiB", path);

	struct spawn spawn = child_prepare(CHILD_SPLITTER, &fd, sizeof(fd));

	spawn_give(&spawn, fd);
	if (!spawn_to_end(&spawn, &policy_files_add(files, path, AUTHOR_REPOSITORY)->lines))
		die("cannot read the policy file %s in a jail: %.300s", path,
		    files->items->lines.data ?: "");
}

static void check_profile(const char *chosen, const struct policy_files *own,
			  const struct policy_files *repository)
{
	AUTO_STRINGS struct strings names = {};
	AUTO_BUFFER struct buffer list = {};

	policy_files_list_profiles(own, &names);
	policy_files_list_profiles(repository, &names);
	for (size_t i = 0; i < names.count; i++) {
		if (strcasecmp(names.items[i], chosen) == 0)
			return;
		buffer_append(&list, ", ", i > 0 ? 2 : 0);
		buffer_append(&list, names.items[i], strlen(names.items[i]));
	}
	die("no policy file has a [profile %s]; the profiles are: %s", chosen, list.data ?: "none");
}

/* A stored VM names it as its workspace. */
static char *find_empty_folder(const char *given)
{
	AUTO_FREE char *data = folder_path(FOLDER_DATA), *path = xformat("%s/" FOLDER_EMPTY, data);
	char *real = make_folders(path, 0700) ? realpath(path, NULL) : NULL;

	if (!real)
		die("cannot create %s: %m; make room there, or set %s", path,
		    folder_variable(FOLDER_DATA));
	if (given && !equal(given, real))
		die("--workspace and --no-workspace cannot go together; leave one out");
	return real;
}

static void go_without_workspace(struct policy *policy)
{
	static const char *const needing[] = { "write", "copy", "worktree", "local",
					       "devcontainer" };

	FOR_EACH(name, needing) {
		const struct entry *entry = policy_find_entry(policy, *name);

		if (entry)
			die("%s: %s needs a workspace; leave it out, or name one with -w in place "
			    "of --no-workspace",
			    entry->place, *name);
	}
	policy->protection.read_only = policy->no_outer_git = policy->no_undo = true;
}

void configure_finish(struct policy *policy, struct npm_settings *npm)
{
	const struct entry *cache = policy_find_entry(policy, "cache");

	if (cache && entry_is_flag(cache) && !policy->keep_caches)
		strings_add(&policy->notices, "--cache keeps nothing without --keep-caches");
	registries_expand(policy, npm);
	secrets_lift_check(policy);
	insist(limits_enforce(policy) ?: secrets_check(policy));
	formats_load(policy);
}

void configure(struct policy *policy, struct npm_settings *npm, const struct strings *options,
	       char *command)
{
	AUTO_POLICY_FILES own = {};
	AUTO_POLICY_FILES repository = {};

	spawn_reserve_fds();
	/* If the parent ignored it, children would vanish without a status. */
	signal(SIGCHLD, SIG_DFL);
	policy_init(policy);
	insist(options_apply(options, policy, true));

	AUTO_FREE char *given = policy->workspace;

	policy->workspace =
		policy->no_workspace ? find_empty_folder(given) : workspace_resolve(given ?: ".");
	workspace_list_writable(policy->workspace, &policy->writable);
	insist(policy_files_find(&own, policy));
	find_repository_file(&repository, policy);
	insist(policy_files_apply(&own, policy));
	insist(options_apply(options, policy, false));
	insist(policy_files_apply(&repository, policy));
	if (policy->profile)
		check_profile(policy->profile, &own, &repository);
	if (policy->no_workspace)
		go_without_workspace(policy);
	if (policy->writes.count > 0)
		writes_settle(policy, &own, given ?: ".");
	agents_load(policy, command);
	if (policy->agent.name)
		insist(agent_grant(policy));
	configure_finish(policy, npm);
}
