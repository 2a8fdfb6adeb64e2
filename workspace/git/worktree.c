/*
 * A repository's filters can load code that a task wrote. So a git command that may run one has
 * every mount read-only but for a staging folder, and one that writes the repository runs none.
 */
#include "workspace/git/worktree.h"

#include <ctype.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/disk.h"
#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "workspace/git/alternates.h"
#include "workspace/git/checkout.h"
#include "workspace/git/lfs.h"
#include "workspace/host_tools.h"
#include "workspace/resolve.h"

#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define WITHHELD_NAME "hutch-withheld" /* in the worktree's git folder */

enum {
	WITHHELD_LIMIT = 32 * KIB, /* bytes of paths */
	MENTION_LIMIT = 5,
};

static bool run(const struct host_tools *tools, struct strings *command, const char *const *words,
		struct buffer *output)
{
	AUTO_BUFFER struct buffer unwanted = {};

	for (; *words; words++)
		strings_add(command, *words);
	return host_tools_run(tools, command, output ?: &unwanted);
}

/* For a command that reads no working tree, and so runs no filter. */
static bool manage(const struct worktree *worktree, const char *const *words, struct buffer *output)
{
	AUTO_STRINGS struct strings command = {};
	struct host_tools tools = { .alternates = worktree->alternates };

	host_tools_add(&tools, worktree->origin.common, JAIL_WRITE);
	host_tools_add(&tools, worktree->parent, JAIL_WRITE);
	host_tools_git(&command, worktree->origin.folder, NULL);
	return run(&tools, &command, words, output);
}

/* Runs git on the worktree's repository, with `top` for its files. Only `staging` is writable. */
static bool run_on_files(const struct worktree *worktree, const char *top, const char *staging,
			 const char *const *words, struct buffer *output)
{
	AUTO_STRINGS struct strings command = {};
	struct host_tools tools = { .alternates = worktree->alternates };

	host_tools_add(&tools, worktree->own.common, JAIL_READ);
	host_tools_add(&tools, worktree->own.top, JAIL_READ);
	if (staging) {
		host_tools_add(&tools, staging, JAIL_WRITE);
		strings_add_format(&command, "GIT_INDEX_FILE=%s/index", staging);
	}
	host_tools_git(&command, worktree->own.folder, top);
	strings_add_split(&command, "-c core.splitIndex=false", " ");
	/* A filter's process can be turned off, but not in favour of other commands. */
	if (worktree->has_own_lfs)
		strings_add_split(&command, LFS_OFF, " ");
	else
		lfs_add_filters(&command);
	return run(&tools, &command, words, output);
}

static bool inspect(const struct worktree *worktree, const char *const *words,
		    struct buffer *output)
{
	return run_on_files(worktree, worktree->own.top, NULL, words, output);
}

static bool is_missing(const struct worktree *worktree, const char *name)
{
	AUTO_FREE char *path = xformat("%s/%s", worktree->own.top, name);
	struct stat status;

	return lstat(path, &status) < 0 && errno == ENOENT;
}

static bool is_as_in_origin(const struct worktree *worktree, const char *name)
{
	AUTO_FREE char *original = xformat("%s/%s", worktree->origin.top, name),
		       *copy = xformat("%s/%s", worktree->own.top, name);
	AUTO_STRINGS struct strings command = {};
	struct host_tools tools = {};

	host_tools_add(&tools, worktree->own.top, JAIL_READ);
	host_tools_add(&tools, worktree->origin.top, JAIL_READ);
	return run(&tools, &command,
		   WORDS(HOST_TOOLS_PATH, "/bin/sh", "-c",
			 "diff -rq --no-dereference \"$0\" \"$1\"", original, copy),
		   NULL);
}

/* What root makes in another's repository is that owner's. An existing folder will do. */
static void make_folder(const struct worktree *worktree, const char *path, mode_t mode)
{
	struct stat owner;

	if (mkdir(path, mode) < 0) {
		if (errno != EEXIST || lstat(path, &owner) < 0 || !S_ISDIR(owner.st_mode))
			die("cannot create the folder %s for worktrees: %m", path);
	} else if (geteuid() == 0 && (stat(worktree->origin.top, &owner) < 0 ||
				      lchown(path, owner.st_uid, owner.st_gid) < 0)) {
		die("cannot give %s to the repository's owner: %m", path);
	}
}

static void create(struct worktree *worktree, const char *path, const char *branch)
{
	AUTO_FREE char *local = xformat("refs/heads/%s", branch),
		       *remote = xformat("refs/remotes/*/%s", branch);
	AUTO_BUFFER struct buffer known = {}, start = {}, output = {};
	bool exists = manage(worktree, WORDS("show-ref", "--verify", local), NULL) ||
		      (manage(worktree, WORDS("for-each-ref", remote), &known) && known.size > 0);

	if (!exists && manage(worktree, WORDS("rev-parse", "--verify", "HEAD"), &start))
		worktree->start = xstrdup(text_trim(start.data));
	if (manage(worktree,
		   exists ? WORDS("worktree", "add", "-q", "--no-checkout", path, branch)
			  : WORDS("worktree", "add", "-q", "--no-checkout", "-b", branch, path),
		   &output))
		return;
	rmdir(worktree->parent);
	die("cannot make a worktree for %s: %s", branch, text_trim(output.data));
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
	    !inspect(worktree, WORDS("symbolic-ref", "HEAD"), &head) || !equal(head.data, expected))
		die("%s is not a worktree on the branch %s; use it with -w, or move it away", path,
		    branch);
}

/* Without --force, git would first run a status of its own, with the mounts writable. */
static bool remove_worktree(const struct worktree *worktree)
{
	return manage(worktree, WORDS("worktree", "remove", "--force", worktree->own.top), NULL);
}

/* Only if it was made for this task, and is still where it started. */
static bool remove_branch(const struct worktree *worktree, const char *branch)
{
	AUTO_FREE char *ref = xformat("refs/heads/%s", branch);

	return worktree->start &&
	       manage(worktree, WORDS("update-ref", "--no-deref", "-d", ref, worktree->start),
		      NULL);
}

/* `staged` is as in struct checkout. */
static bool fill(const struct worktree *worktree, const struct policy *policy, const char *staged,
		 struct buffer *output)
{
	return checkout_run(&(struct checkout){ &worktree->origin, &worktree->own, staged, policy },
			    output);
}

static bool install_index(const struct worktree *worktree, const char *staging,
			  struct buffer *problem)
{
	AUTO_FREE char *from = xformat("%s/index", staging),
		       *to = xformat("%s/index", worktree->own.folder);
	struct stat status;

	errno = EINVAL;
	if (lstat(from, &status) == 0 && S_ISREG(status.st_mode) && disk_link_or_copy(from, to))
		return true;

	AUTO_FREE char *text = xformat("cannot write %s: %m", to);

	buffer_append(problem, text, strlen(text));
	return false;
}

/* The index comes last, so a worktree that has one is whole. `output` is as for checkout_run. */
static bool check_out(const struct worktree *worktree, const struct policy *policy,
		      const char *staging, struct buffer *output)
{
	AUTO_FREE char *files = xformat("%s/files", staging);
	struct stat status;

	make_folder(worktree, staging, 0700);
	make_folder(worktree, files, 0700);
	/* A filter could have put a symlink in the folder's place. */
	if (!run_on_files(worktree, files, staging,
			  WORDS("read-tree", "--reset", "-u", "--no-recurse-submodules", "HEAD"),
			  output) ||
	    lstat(files, &status) < 0 || !S_ISDIR(status.st_mode))
		return false;
	buffer_consume(output, output->size);
	if (!fill(worktree, policy, files, output))
		return false;
	/* This only saves the guest's git from reading every file. */
	run_on_files(worktree, worktree->own.top, staging, WORDS("update-index", "-q", "--refresh"),
		     NULL);
	return install_index(worktree, staging, output);
}

static void mention_differing(const struct policy *policy, const struct buffer *paths)
{
	unsigned count = 0;

	if (policy->quiet)
		return;
	FOR_EACH_RECORD(path, paths)
		if (++count <= MENTION_LIMIT)
			say("%s is protected, so the worktree has only your checkout's version, if "
			    "any",
			    path);
	if (count > MENTION_LIMIT)
		say("the same goes for %u more", count - MENTION_LIMIT);
}

static void fill_new(const struct worktree *worktree, const struct policy *policy)
{
	/* No branch's name starts with a dot. */
	AUTO_FREE char *staging =
		xformat("%s/.%s", worktree->parent, path_last_name(worktree->own.top));
	AUTO_FREE char *list = xformat("%s/" WITHHELD_NAME, worktree->own.folder);
	AUTO_BUFFER struct buffer output = {};

	buffer_append(&output, "", 0);

	bool whole = disk_remove(staging) && check_out(worktree, policy, staging, &output);

	disk_remove(staging);
	if (!whole) {
		if (remove_worktree(worktree))
			remove_branch(worktree, policy->worktree);
		rmdir(worktree->parent);
		die("cannot check out %s: %.1000s", policy->worktree,
		    output.size > 0 ? text_trim(output.data)
				    : "a filter changed the staging folder");
	}
	if (output.size > 0 && !disk_replace(list, output.data, output.size))
		die("cannot write %s: %m", list);
	mention_differing(policy, &output);
}

static void fill_kept(const struct worktree *worktree, const struct policy *policy)
{
	AUTO_FREE char *index = xformat("%s/index", worktree->own.folder);
	AUTO_BUFFER struct buffer output = {};

	if (access(index, F_OK) < 0)
		die("the worktree %s has no index, so its checkout may be unfinished; run 'git "
		    "reset' there, or remove it with 'git worktree remove --force'",
		    worktree->own.top);
	if (policy->worktree_copies.count > 0 && !fill(worktree, policy, NULL, &output))
		die("cannot copy into the worktree: %.1000s", output.data ?: "");
	mention_differing(policy, &output);
}

/* A task can rewrite the list, so a path counts only while it holds nothing of its own. */
static void read_withheld(struct worktree *worktree)
{
	AUTO_FREE char *list = xformat("%s/" WITHHELD_NAME, worktree->own.folder);
	AUTO_BUFFER struct buffer paths = {};

	if (!read_plain_file(list, WITHHELD_LIMIT, &paths))
		return;
	FOR_EACH_RECORD(path, &paths) {
		AUTO_FREE char *plain = path_join("/", path);

		if (*path && equal(plain + 1, path) &&
		    (is_missing(worktree, path) || is_as_in_origin(worktree, path)))
			strings_add(&worktree->withheld, path);
	}
}

static void check_copies(const struct worktree *worktree, const struct strings *names)
{
	for (size_t i = 0; i < names->count; i++) {
		AUTO_FREE char *path = path_join(worktree->origin.top, names->items[i]);
		AUTO_FREE char *folder = path_folder(path), *real = path_real(folder);

		if (!real || !equal(real, folder))
			die("--worktree-copy %s goes through a symlink; name the file's real path",
			    names->items[i]);
	}
}

static bool is_copied_in(const struct policy *policy, const char *name)
{
	AUTO_FREE char *path = path_join("/", name);

	for (size_t i = 0; i < policy->worktree_copies.count; i++) {
		AUTO_FREE char *copy = path_join("/", policy->worktree_copies.items[i]);

		if (path_beneath(copy, path))
			return true;
	}
	return false;
}

static void mention_uncommitted(const struct worktree *worktree, const struct policy *policy)
{
	struct worktree checkout = *worktree;
	AUTO_BUFFER struct buffer status = {};
	const char *first = NULL;
	size_t count = 0;

	checkout.own = worktree->origin;
	if (policy->quiet ||
	    !inspect(&checkout,
		     WORDS("status", "--porcelain", "-z", "--no-renames",
			   "--untracked-files=normal", "--ignore-submodules=dirty"),
		     &status))
		return;
	FOR_EACH_RECORD(line, &status)
		if (strlen(line) > 3 && line[2] == ' ' && !is_copied_in(policy, line + 3) &&
		    count++ == 0)
			first = line + 3;

	AUTO_FREE char *others = count > 1 ? xformat(" and %zu more", count - 1) : NULL;

	if (first)
		say("the worktree leaves out your uncommitted work in %s%s; --copy takes that "
		    "along",
		    first, others ?: "");
}

void worktree_check(struct worktree *worktree, const struct policy *policy)
{
	*worktree = (struct worktree){ .origin = repository_find(policy->workspace, NULL) };
	if (!worktree->origin.top || policy->no_outer_git)
		die("--worktree needs a workspace in a git repository, and cannot go with "
		    "--no-outer-git");
	check_copies(worktree, &policy->worktree_copies);
}

void worktree_begin(struct worktree *worktree, struct policy *policy)
{
	worktree_check(worktree, policy);

	AUTO_FREE char *missing =
		alternates_find(policy, worktree->origin.common, &worktree->alternates);

	/* Whether git can do without them shows next. */
	if (missing)
		say("%s", missing);
	worktree->parent = xformat("%s.worktrees", worktree->origin.top);
	make_folder(worktree, worktree->parent, 0777);
	worktree->has_own_lfs = lfs_is_used(&worktree->origin) &&
				manage(worktree, WORDS("config", "filter.lfs.process"), NULL);

	AUTO_FREE char *path = xformat("%s/%s", worktree->parent, policy->worktree);

	for (char *slash = path + strlen(worktree->parent) + 1; (slash = strchr(slash, '/'));)
		*slash = '+';

	bool is_new = access(path, F_OK) < 0;

	if (is_new)
		create(worktree, path, policy->worktree);
	take_up(worktree, path, policy->worktree);
	if (is_new)
		fill_new(worktree, policy);
	else
		fill_kept(worktree, policy);
	read_withheld(worktree);
	mention_uncommitted(worktree, policy);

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

static bool is_still_withheld(const struct worktree *worktree, const char *status)
{
	const char *path = after_prefix(status, " M ") ?: after_prefix(status, " T ");
	const char *missing = after_prefix(status, " D ");

	for (size_t i = 0; (path || missing) && i < worktree->withheld.count; i++)
		if (equal(worktree->withheld.items[i], path ?: missing))
			return missing || is_as_in_origin(worktree, path);
	return false;
}

/* An ignored file may be work too, unless it is a folder of packages or an unchanged copy. */
static bool is_disposable(const struct worktree *worktree, const struct policy *policy,
			  const char *status)
{
	const char *ignored = after_prefix(status, "!! ");

	if (!ignored)
		return is_still_withheld(worktree, status);

	AUTO_FREE char *path = path_join("/", ignored);

	if (ends_with(path, "/node_modules") || ends_with(path, "/__pycache__"))
		return true;
	for (size_t i = 0; i < policy->worktree_copies.count; i++) {
		AUTO_FREE char *copy = path_join("/", policy->worktree_copies.items[i]);

		if (equal(copy, path))
			return is_as_in_origin(worktree, path + 1);
	}
	return false;
}

/* git status passes over a file that the index says to, and over a submodule's own commits. */
static bool escapes_status(const struct worktree *worktree, const char *record)
{
	const char *tab = strchr(record, '\t');

	if (!tab)
		return true;
	if (!after_prefix(record + 1, " 160000 "))
		return (islower((unsigned char)*record) || *record == 'S') &&
		       !is_missing(worktree, tab + 1);

	AUTO_FREE char *folder = xformat("%s/%s", worktree->own.top, tab + 1),
		       *repository = xformat("%s/.git", tab + 1);
	AUTO_STRINGS struct strings names = {};

	disk_list(folder, &names);
	return names.count > 0 || !is_missing(worktree, repository);
}

/* The end of a sentence about the worktree, or NULL if it holds no work. */
static const char *why_to_keep(const struct worktree *worktree, const struct policy *policy)
{
	AUTO_FREE char *modules = xformat("%s/modules", worktree->own.folder);
	AUTO_BUFFER struct buffer status = {}, index = {};

	/* Commits on a detached HEAD, as in the middle of a rebase, would go with the worktree. */
	if (!inspect(worktree, WORDS("symbolic-ref", "HEAD"), NULL))
		return "which is on no branch";
	if (!inspect(worktree, WORDS("ls-files", "-v", "--stage", "--abbrev=4", "-z"), &index) ||
	    !inspect(worktree,
		     WORDS("status", "--porcelain", "-z", "--ignored", "--untracked-files=normal",
			   "--ignore-submodules=dirty"),
		     &status) ||
	    (status.size > 0 && status.data[status.size - 1] != '\0'))
		return "since git status failed or complained there";
	FOR_EACH_RECORD(line, &status)
		if (!is_disposable(worktree, policy, line))
			return "which holds uncommitted work";
	FOR_EACH_RECORD(record, &index)
		if (escapes_status(worktree, record))
			return "which has a submodule, or a file that git was told to pass over";
	return access(modules, F_OK) == 0 ? "which has a submodule's repository" : NULL;
}

void worktree_end(struct worktree *worktree, const struct policy *policy)
{
	const char *reason = why_to_keep(worktree, policy);

	if (!reason && !remove_worktree(worktree))
		reason = "which git could not remove";

	bool unused = !reason && remove_branch(worktree, policy->worktree);

	rmdir(worktree->parent);
	if (policy->quiet)
		return;
	if (reason)
		say("kept the worktree %s, %s", worktree->own.top, reason);
	else if (unused)
		say("removed the worktree and the branch %s, which had no new commits",
		    policy->worktree);
	else
		say("removed the worktree; its commits are on the branch %s", policy->worktree);
}
