/*
 * The host's git parses the user's files, outside any repository. Includes are followed here, since
 * their conditions depend on the workspace, which git must not read outside a jail, and since a
 * file can be trusted no more than the one that includes it.
 */
#include "workspace/git/user.h"

#include <sys/stat.h>

#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "base/program.h"
#include "policy/outside.h"
#include "policy/trusted.h"
#include "protocol/folders.h"
#include "workspace/git/config.h"
#include "workspace/git/repository.h"

enum {
	INCLUDE_LIMIT = 64
};

struct reading {
	const struct policy *policy;
	struct git_user *user;
	char *git;
	struct strings environment;
	unsigned includes;
	/* Looked up for the first condition. */
	char *git_folder;
	struct strings own;
};

/* What of a file counts. */
enum standing {
	STANDING_ALL,
	STANDING_IDENTITY, /* and hooks */
	STANDING_HOOKS,
};

static void reading_free(struct reading *reading)
{
	free(reading->git);
	strings_free(&reading->environment);
	free(reading->git_folder);
	strings_free(&reading->own);
}

/* Symlinks and dots stay, since whether it is trusted depends on the way. */
static char *expand(const char *folder, const char *path)
{
	AUTO_FREE char *home = folder_home();
	const char *in_home = after_prefix(path, "~/");

	return *path == '/' ? xstrdup(path)
			    : xformat("%s/%s", in_home ? home : folder, in_home ?: path);
}

static char *path_from_variable(const char *name)
{
	AUTO_FREE char *here = getcwd(NULL, 0);
	const char *value = getenv(name);

	return value && *value ? expand(here ?: "", value) : NULL;
}

static bool is_not_denied(void *policy, const char *path, bool is_link UNUSED)
{
	return !outside_find_denial(policy, path, false);
}

static bool leave_out(struct git_user *user, const char *path, const char *reason)
{
	AUTO_FREE char *problem = xformat("git in the guest goes without %s: %s", path, reason);

	strings_add_once(&user->problems, problem);
	return false;
}

static bool may_pass_on(struct git_user *user, const struct policy *policy, const char *path)
{
	const struct path_walker walker = { path_read_link, is_not_denied, (void *)policy };
	AUTO_FREE char *end = path_walk("/", path, &walker);

	if (path_touches(&policy->writable, path))
		return leave_out(user, path, "a task could rewrite it");
	return end || leave_out(user, path, "a deny-read rule or a secret covers it");
}

/* A final slash stands for all that is beneath. */
static bool matches(const char *pattern, const char *text, bool any_case)
{
	AUTO_FREE char *whole = xformat("%s%s", pattern,
					ends_with(pattern, "/")	    ? "**/*"
					: ends_with(pattern, "/**") ? "/*"
					: equal(pattern, "**")	    ? "/*"
								    : "");

	return glob_match_path(whole, text, any_case) == GLOB_MATCHES;
}

/* The repository's path is real, so the folders that start the pattern are made real too. */
static bool matches_folder(const struct reading *reading, const char *folder, const char *pattern,
			   bool any_case)
{
	bool is_anchored =
		*pattern == '/' || after_prefix(pattern, "~/") || after_prefix(pattern, "./");
	AUTO_FREE char *whole = expand(is_anchored ? folder : "/**", pattern);
	const char *rest = memrchr(whole, '/', strcspn(whole, "*?[\\"));
	AUTO_FREE char *start = xstrndup(whole, (size_t)(rest - whole));
	AUTO_FREE char *real = *start ? path_real(start) : NULL;
	AUTO_FREE char *resolved = xformat("%s%s", real ?: start, rest);

	return matches(resolved, reading->git_folder, any_case);
}

static bool matches_own(const struct reading *reading, const char *key, const char *pattern)
{
	for (size_t i = 0; pattern && i < reading->own.count; i++) {
		const char *value = git_setting_value(reading->own.items[i], key);

		if (value && matches(pattern, value, false))
			return true;
	}
	return false;
}

static bool holds(struct reading *reading, const char *folder, const char *condition)
{
	const char *exact = after_prefix(condition, "gitdir:"),
		   *any_case = after_prefix(condition, "gitdir/i:");

	if (!reading->git_folder) {
		AUTO_REPOSITORY repository = repository_find(reading->policy->workspace, NULL);

		reading->git_folder =
			expand(reading->policy->workspace, repository.folder ?: ".git");
		repository_read_settings(&repository, &reading->own);
		repository_read_branch(&repository, &reading->own);
	}
	if (exact || any_case)
		return matches_folder(reading, folder, exact ?: any_case, any_case);
	return matches_own(reading, "branch", after_prefix(condition, "onbranch:")) ||
	       matches_own(reading, "remote.url",
			   after_prefix(condition, "hasconfig:remote.*.url:"));
}

static void read_settings(struct reading *reading, const char *path, enum standing standing);

// NOLINTNEXTLINE(misc-no-recursion): bounded by INCLUDE_LIMIT
static void include(struct reading *reading, const char *from, const char *key, const char *value,
		    enum standing standing)
{
	const char *rest = after_prefix(key, "includeif.");
	AUTO_FREE char *condition = rest && ends_with(rest, ".path")
					    ? xstrndup(rest, strlen(rest) - strlen(".path"))
					    : NULL;
	AUTO_FREE char *folder = path_folder(from), *path = expand(folder, value);
	struct stat status;

	if ((!condition && !equal(key, "include.path")) || stat(path, &status) < 0 ||
	    !S_ISREG(status.st_mode))
		return;
	if (condition && !holds(reading, folder, condition)) {
		/* A task can change the branch and the remotes, but not where the repository is. */
		if (after_prefix(condition, "gitdir"))
			return;
		standing = STANDING_HOOKS;
	}
	if (++reading->includes > INCLUDE_LIMIT)
		leave_out(reading->user, path, "there are too many includes");
	else
		read_settings(reading, path, standing);
}

// NOLINTNEXTLINE(misc-no-recursion): as above
static void take(struct reading *reading, const char *from, const char *record,
		 enum standing standing)
{
	AUTO_FREE char *key = xstrndup(record, strcspn(record, "\n"));
	const char *value = git_setting_value(record, key) ?: "true";

	if (standing == STANDING_ALL || (standing == STANDING_IDENTITY &&
					 (equal(key, "user.name") || equal(key, "user.email"))))
		strings_add_format(&reading->user->settings, "%s\n%s", key, value);
	if (equal(key, "core.hookspath") && !patterns_append(&reading->user->hooks_paths, value))
		die("%s sets core.hooksPath more often than hutch can protect; remove some", from);
	include(reading, from, key, value, standing);
}

/* Without a path it reads the system's and the user's files. */
// NOLINTNEXTLINE(misc-no-recursion): as above
static void read_settings(struct reading *reading, const char *path, enum standing standing)
{
	char *const argv[] = { reading->git,
			       "config",
			       "--list",
			       "-z",
			       "--show-origin",
			       "--no-includes",
			       path ? "--file" : NULL,
			       (char *)path,
			       NULL };
	AUTO_BUFFER struct buffer output = {};
	const char *origin = NULL, *judged = "";
	enum standing of_file = standing;

	if (!program_run(argv, reading->environment.items, -1, false, &output))
		leave_out(reading->user, path ?: "some of your settings",
			  "'git config --list' fails on the host");
	FOR_EACH_RECORD(record, &output) {
		if (!origin) {
			origin = after_prefix(record, "file:") ?: record;
			continue;
		}
		if (standing == STANDING_ALL && !equal(origin, judged))
			of_file = may_pass_on(reading->user, reading->policy, judged = origin)
					  ? STANDING_ALL
					  : STANDING_IDENTITY;
		take(reading, origin, record, of_file);
		origin = NULL;
	}
}

/* These win over the files. */
static void take_variables(struct git_user *user)
{
	static const struct {
		const char *variable, *key;
	} identity[] = {
		{ "GIT_AUTHOR_NAME", "author.name" },
		{ "GIT_AUTHOR_EMAIL", "author.email" },
		{ "GIT_COMMITTER_NAME", "committer.name" },
		{ "GIT_COMMITTER_EMAIL", "committer.email" },
	};

	FOR_EACH(part, identity)
		if (getenv(part->variable))
			strings_add_format(&user->settings, "%s\n%s", part->key,
					   getenv(part->variable));
}

struct git_user git_user_read(const struct policy *policy)
{
	static const char *const paths[] = { "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL",
					     "GIT_CONFIG_SYSTEM" };
	AUTO_FREE char *home = folder_home();
	struct git_user user = {};
	CLEANUP(reading_free)
	struct reading reading = { policy, &user, program_find(&policy->writable, "git") };

	strings_add(&reading.environment, "GIT_DIR=/dev/null");
	strings_add_format(&reading.environment, "HOME=%s", home);
	strings_add_format(&reading.environment, "GIT_CONFIG_NOSYSTEM=%s",
			   getenv("GIT_CONFIG_NOSYSTEM") ?: "0");
	FOR_EACH(name, paths) {
		AUTO_FREE char *path = path_from_variable(*name);

		if (path)
			strings_add_format(&reading.environment, "%s=%s", *name, path);
	}
	if (reading.git)
		read_settings(&reading, NULL, STANDING_ALL);
	take_variables(&user);
	return user;
}

void git_user_free(struct git_user *user)
{
	strings_free(&user->settings);
	strings_free(&user->problems);
}

bool git_user_read_file(struct git_user *user, const struct policy *policy, const char *value,
			const char *name, struct buffer *content)
{
	AUTO_FREE char *folder = path_from_variable("XDG_CONFIG_HOME");
	AUTO_FREE char *usual = xformat("%s/git/%s", folder ?: "~/.config", name);
	AUTO_FREE char *path = expand(policy->workspace, value ?: usual);

	if (access(path, F_OK) < 0 || equal(path, "/dev/null") || !may_pass_on(user, policy, path))
		return false;
	return read_plain_file(path, MIB, content) ||
	       leave_out(user, path, "it is not a readable plain file of at most 1 MiB");
}
