#include "workspace/git/worktree.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "workspace/host_tools.h"
#include "workspace/resolve.h"

#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* Runs git for one of the two repositories. Only `own` has its working tree in the jail. */
static bool git(const struct worktree *worktree, const struct repository *repository,
		const char *const *words, struct buffer *output)
{
	AUTO_STRINGS struct strings command = {};
	AUTO_BUFFER struct buffer unwanted = {};
	struct host_tools tools = {};

	host_tools_add(&tools, worktree->origin.common, JAIL_WRITE);
	host_tools_add(&tools, worktree->parent, JAIL_WRITE);
	host_tools_git(&command, repository->folder,
		       repository == &worktree->own ? repository->top : NULL);
	for (; *words; words++)
		strings_add(&command, *words);
	return host_tools_run(&tools, &command, output ?: &unwanted);
}

/* Runs a program on one of the files to copy, as it is in the origin and in the worktree. */
static bool on_copies(const struct worktree *worktree, const char *program, const char *name,
		      struct buffer *output)
{
	AUTO_STRINGS struct strings command = {};
	struct host_tools tools = {};

	host_tools_add(&tools, worktree->own.top, JAIL_WRITE);
	host_tools_add(&tools, worktree->origin.top, JAIL_READ);
	strings_add_split(&command, "/bin/sh -c", " ");
	strings_add(&command, program);
	strings_add(&command, "sh");
	strings_add_format(&command, "%s/%s", worktree->origin.top, name);
	strings_add_format(&command, "%s/%s", worktree->own.top, name);
	return host_tools_run(&tools, &command, output);
}

static void copy_files(const struct worktree *worktree, const struct strings *names)
{
	for (size_t i = 0; i < names->count; i++) {
		AUTO_BUFFER struct buffer output = {};

		if (!on_copies(worktree,
			       "test ! -e \"$1\" || test -e \"$2\" || { mkdir -p \"${2%/*}\" && cp "
			       "-RPT \"$1\" \"$2\"; }",
			       names->items[i], &output))
			die("cannot copy %s into the worktree: %s", names->items[i],
			    text_trim(output.data));
	}
}

static void create(struct worktree *worktree, const char *path, const char *branch)
{
	AUTO_FREE char *local = xformat("refs/heads/%s", branch),
		       *remote = xformat("refs/remotes/*/%s", branch);
	AUTO_BUFFER struct buffer known = {}, start = {}, output = {};
	const struct repository *origin = &worktree->origin;
	bool exists =
		git(worktree, origin, WORDS("show-ref", "--verify", local), NULL) ||
		(git(worktree, origin, WORDS("for-each-ref", remote), &known) && known.size > 0);

	if (!exists && git(worktree, origin, WORDS("rev-parse", "--verify", "HEAD"), &start))
		worktree->start = xstrdup(text_trim(start.data));
	if (git(worktree, origin,
		exists ? WORDS("worktree", "add", "-q", path, branch)
		       : WORDS("worktree", "add", "-q", "-b", branch, path),
		&output))
		return;
	rmdir(worktree->parent);
	die("cannot make a worktree for %s: %s", branch, text_trim(output.data));
}

static void make_parent(struct worktree *worktree)
{
	struct stat owner;

	worktree->parent = xformat("%s.worktrees", worktree->origin.top);
	if (mkdir(worktree->parent, 0777) < 0) {
		if (errno != EEXIST || lstat(worktree->parent, &owner) < 0 ||
		    !S_ISDIR(owner.st_mode))
			die("cannot create the folder %s for worktrees: %m", worktree->parent);
	} else if (geteuid() == 0 && (stat(worktree->origin.top, &owner) < 0 ||
				      chown(worktree->parent, owner.st_uid, owner.st_gid) < 0)) {
		die("cannot give %s to the repository's owner: %m", worktree->parent);
	}
}

/* The lock lasts as long as hutch. */
static void take_up(struct worktree *worktree, const char *path, const char *branch)
{
	AUTO_FREE char *expected = xformat("refs/heads/%s\n", branch);
	AUTO_BUFFER struct buffer head = {};
	int lock = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (lock < 0 || flock(lock, LOCK_EX | LOCK_NB) < 0)
		die("cannot use the worktree %s: %s", path,
		    errno == EWOULDBLOCK ? "another task has it; choose another branch"
					 : strerror(errno));
	worktree->own = repository_find(path, NULL);
	if (!worktree->own.top || !equal(worktree->own.top, path) ||
	    !equal(worktree->own.common, worktree->origin.common) ||
	    !git(worktree, &worktree->own, WORDS("symbolic-ref", "HEAD"), &head) ||
	    !equal(head.data, expected))
		die("%s is not a worktree on the branch %s; use it with -w, or move it away", path,
		    branch);
}

void worktree_begin(struct worktree *worktree, struct policy *policy)
{
	*worktree = (struct worktree){ .origin = repository_find(policy->workspace, NULL) };
	if (!worktree->origin.top || policy->no_outer_git)
		die("--worktree needs a workspace in a git repository, and cannot go with "
		    "--no-outer-git");
	make_parent(worktree);

	AUTO_FREE char *path = xformat("%s/%s", worktree->parent, policy->worktree);

	for (char *slash = path + strlen(worktree->parent) + 1; (slash = strchr(slash, '/'));)
		*slash = '+';
	if (access(path, F_OK) < 0)
		create(worktree, path, policy->worktree);
	take_up(worktree, path, policy->worktree);
	copy_files(worktree, &policy->worktree_copies);

	AUTO_FREE char *workspace =
		path_join(path, path_beneath(worktree->origin.top, policy->workspace));

	free(policy->workspace);
	policy->workspace = workspace_resolve(workspace);
	/* On that branch the folder could be a symlink to anywhere. */
	if (!equal(policy->workspace, workspace))
		die("%s is a symlink on the branch %s; run from the top of the repository",
		    workspace, policy->worktree);
	if (!policy->quiet)
		say("working in %s", policy->workspace);
}

/* An ignored file may be work too, unless it is a folder of packages or an unchanged copy. */
static bool is_disposable(const struct worktree *worktree, const struct policy *policy,
			  const char *status)
{
	const char *ignored = after_prefix(status, "!! ");
	AUTO_BUFFER struct buffer output = {};

	if (!ignored)
		return false;

	AUTO_FREE char *path = path_join("/", ignored);

	if (ends_with(path, "/node_modules") || ends_with(path, "/__pycache__"))
		return true;
	for (size_t i = 0; i < policy->worktree_copies.count; i++) {
		AUTO_FREE char *copy = path_join("/", policy->worktree_copies.items[i]);

		if (equal(copy, path))
			return on_copies(worktree, "diff -rq --no-dereference \"$1\" \"$2\"",
					 path + 1, &output);
	}
	return false;
}

/* Commits on a detached HEAD, as in the middle of a rebase, would go with the worktree. */
static bool holds_no_work(const struct worktree *worktree, const struct policy *policy)
{
	AUTO_BUFFER struct buffer status = {};

	if (!git(worktree, &worktree->own, WORDS("symbolic-ref", "HEAD"), NULL) ||
	    !git(worktree, &worktree->own,
		 WORDS("status", "--porcelain", "-z", "--ignored", "--untracked-files=normal"),
		 &status))
		return false;
	FOR_EACH_RECORD(line, &status)
		if (!is_disposable(worktree, policy, line))
			return false;
	return true;
}

void worktree_end(struct worktree *worktree, const struct policy *policy)
{
	AUTO_FREE char *branch = xformat("refs/heads/%s", policy->worktree);
	const struct repository *origin = &worktree->origin;
	bool removed = holds_no_work(worktree, policy) &&
		       git(worktree, origin, WORDS("worktree", "remove", worktree->own.top), NULL);
	/* This deletes the branch only if it is still where it started. */
	bool unused =
		removed && worktree->start &&
		git(worktree, origin, WORDS("update-ref", "-d", branch, worktree->start), NULL);

	rmdir(worktree->parent);
	if (policy->quiet)
		return;
	if (!removed)
		say("kept the worktree %s, which holds uncommitted work", worktree->own.top);
	else if (unused)
		say("removed the worktree and the branch %s, which had no changes",
		    policy->worktree);
	else
		say("removed the worktree; its commits are on the branch %s", policy->worktree);
}
