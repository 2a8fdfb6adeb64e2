#include "workspace/attempt/branch.h"

#include <fcntl.h>

#include "base/digest.h"
#include "base/io.h"
#include "base/jail/spawn.h"
#include "base/path.h"
#include "protocol/report.h"
#include "workspace/git/history.h"
#include "workspace/git/lfs.h"
#include "workspace/git/vet.h"

struct adding {
	struct putter *putter;
	const char *repository;
	const struct commits *commits;
	bool is_dry;
};

static mode_t find_mode(const struct adding *adding, const char *path)
{
	return changes_look(&(struct changes){ .host = guard_host(&adding->putter->guard) }, path)
		.mode;
}

static bool add(const struct adding *adding, const char *name, mode_t mode,
		const struct content *content)
{
	AUTO_FREE char *path = xformat("%s/%s", adding->repository, name);
	const struct file_state state = { mode, .modified.tv_nsec = UTIME_NOW };

	if (find_mode(adding, path))
		return S_ISDIR(mode) || after_prefix(name, "objects/") ||
		       put_fail(adding->putter, path, "it is there already");
	return adding->is_dry
		       ? put_may_make(adding->putter, path, &state, content)
		       : put_file(adding->putter, path, &state, &(struct put_source){ content });
}

static bool add_pack_file(const struct adding *adding, const char *suffix)
{
	AUTO_FREE char *name = xformat("objects/pack/pack-%s%s", adding->commits->pack, suffix);
	AUTO_FREE char *staged = xformat(COMMITS_CHECKED "%s", strchr(name, '/'));
	AUTO_CLOSE int staging = open("/staging", O_PATH | O_DIRECTORY | O_CLOEXEC);
	AUTO_CONTENT(content);

	if (!changes_open_current(&(struct changes){ .host.root_fd = staging }, staged, &content))
		return put_fail(adding->putter, adding->repository, strerror(errno));
	return add(adding, name, S_IFREG | 0444, &content);
}

static bool add_all(const struct adding *adding)
{
	AUTO_FREE char *ref = xformat("refs/heads/%s", adding->commits->branch);
	AUTO_FREE char *folder = path_folder(ref), *line = xformat("%s\n", adding->commits->tip);
	AUTO_CLOSE int fd = make_sealed_file("ref", line, strlen(line));
	const char *const folders[] = { "objects/pack", "refs/heads", folder };
	mode_t mode = find_mode(adding, adding->repository);

	FOR_EACH(name, folders)
		if (!add(adding, *name, mode, NULL))
			return false;
	return add_pack_file(adding, ".pack") && add_pack_file(adding, ".idx") &&
	       add(adding, ref, S_IFREG | (mode & DEFFILEMODE),
		   &(struct content){ fd, 0, strlen(line) });
}

bool branch_may_add(struct putter *putter, const char *repository, const struct commits *commits)
{
	return add_all(&(struct adding){ putter, repository, commits, true });
}

bool branch_add(struct putter *putter, const char *repository, const struct commits *commits)
{
	return add_all(&(struct adding){ putter, repository, commits, false });
}

static bool add_folders(const struct adding *adding, const char *name)
{
	mode_t mode = find_mode(adding, adding->repository);

	for (const char *slash = name; (slash = strchr(slash + 1, '/'));) {
		AUTO_FREE char *folder = xstrndup(name, (size_t)(slash - name));

		if (!add(adding, folder, mode, NULL))
			return false;
	}
	return true;
}

/* git-lfs trusts what is in its store, so a file counts only under the digest of its content. */
static bool add_lfs_object(const struct adding *adding, const struct changes *attempt,
			   const char *path)
{
	const char *name = path_beneath(adding->repository, path);
	AUTO_CONTENT(content);

	if (!name || !path_beneath(LFS_OBJECTS, name) || find_mode(adding, path) ||
	    !S_ISREG(changes_look(attempt, path).mode))
		return true;
	if (!changes_open_current(attempt, path, &content))
		return put_fail(adding->putter, path, strerror(errno));

	AUTO_FREE char *source = xformat("/attempt/%s", path), *digest = digest_file(source);
	AUTO_FREE char *place =
		digest ? xformat(LFS_OBJECTS "/%.2s/%.2s/%s", digest, digest + 2, digest) : NULL;

	if (!place || !equal(place, name))
		return put_fail(adding->putter, path, "its content does not have that digest");
	return add_folders(adding, name) &&
	       add(adding, name, S_IFREG | (find_mode(adding, adding->repository) & DEFFILEMODE),
		   &content);
}

bool branch_add_lfs_objects(struct putter *putter, const char *repository,
			    const struct changes *attempt)
{
	FOR_EACH_CHANGE(change, attempt)
	if (!add_lfs_object(&(struct adding){ putter, repository }, attempt, change->path))
		return false;
	return true;
}

/* As in a run's review, only the marks that protect count, and not that on a submodule's folder. */
void branch_review(const struct guard *guard)
{
	CLEANUP(path_rules_free) struct path_rules rules = { guard->rules.sharing };
	AUTO_BUFFER struct buffer log = {};

	for (const struct mark *mark = NULL; (mark = path_table_next(&guard->rules.marks, mark));)
		if (zone_is_protected(MAX(mark->zone, mark->file_zone)))
			path_rules_mark(&rules, path_table_key(mark), *mark);
	if (read_plain_file("/staging/" COMMITS_LOG, 64 * MIB, &log))
		git_report_commits(&rules, &log);
	else
		report_send(CHILD_REPORT_FD, REPORT_UNREVIEWED, "the commits", strerror(errno));
}
