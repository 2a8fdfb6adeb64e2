#include "workspace/attempt/branch.h"

#include <fcntl.h>

#include "base/io.h"
#include "base/jail/spawn.h"
#include "base/path.h"
#include "protocol/report.h"
#include "workspace/git/history.h"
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
