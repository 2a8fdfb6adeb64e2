#include "workspace/attempt/fill.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/disk.h"
#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/units.h"
#include "protocol/paths.h"
#include "workspace/attempt/child.h"
#include "workspace/confine.h"
#include "workspace/git/vet.h"
#include "workspace/scan.h"
#include "workspace/xattrs.h"

enum {
	PIECE_SIZE = 64 * MIB,
	REPORT_EVERY_MS = 250,
	LINE_EVERY_MS = 5000, /* where there is no terminal to redraw one on */
	MENTION_LIMIT = 10,
};

struct fill_settings {
	struct sharing sharing;
	char folder[PATH_MAX];
};

struct filler {
	struct guard guard;
	int copy_fd;
	struct path_table links; /* by device and inode: the path of a file's first name */
	struct fill_totals totals;
	int64_t next_report;
};

/* One name of a share, on both sides. */
struct place {
	int from, to;	  /* the folders that hold it */
	const char *path; /* starts with the share's name */
	const char *name;
	const struct subject *subject;
};

static void report_totals(struct filler *filler)
{
	AUTO_FREE char *files = xformat("%llu", (unsigned long long)filler->totals.files);
	AUTO_FREE char *bytes = xformat("%llu", (unsigned long long)filler->totals.bytes);

	report_send(CHILD_REPORT_FD, REPORT_COPIED, files, bytes);
	filler->next_report = now_ms() + REPORT_EVERY_MS;
}

static void advance(struct filler *filler, uint64_t files, uint64_t bytes)
{
	filler->totals.files += files;
	filler->totals.bytes += bytes;
	if (now_ms() >= filler->next_report)
		report_totals(filler);
}

NORETURN static void fail(const struct filler *filler, const struct place *place)
{
	die("%s: %m", sharing_shorten(filler->guard.rules.sharing, place->subject->path));
}

/* A task could not read that either. The host may also be changing its files meanwhile. */
static void leave_out(const struct filler *filler, const struct place *place)
{
	if (errno == EACCES || errno == ENAMETOOLONG)
		report_send(CHILD_REPORT_FD, REPORT_READ,
			    sharing_shorten(filler->guard.rules.sharing, place->subject->path),
			    strerror(errno));
	else if (errno != ENOENT && errno != ELOOP && errno != ENOTDIR)
		fail(filler, place);
}

static bool set_times(const struct place *place, const struct stat *status)
{
	return utimensat(place->to, place->name,
			 (const struct timespec[]){ status->st_atim, status->st_mtim },
			 AT_SYMLINK_NOFOLLOW) == 0;
}

/* Those that the copy cannot take are safe in the workspace: apply leaves what no task changed. */
static void copy_xattrs(int from, int to, mode_t mode)
{
	AUTO_BUFFER struct buffer set = {};

	if (!xattrs_read(from, &set) || set.size == 0 || fchmod(to, S_IRWXU) < 0)
		return;
	xattrs_write(to, &set);
	fchmod(to, mode & ACCESSPERMS);
}

/* False if this is the file's first name, or it can have no more. */
static bool link_to_first(struct filler *filler, const struct place *place,
			  const struct stat *status)
{
	AUTO_FREE char *key = xformat("%llu %llu", (unsigned long long)status->st_dev,
				      (unsigned long long)status->st_ino);
	char **first = path_table_find(&filler->links, key);

	if (first)
		return linkat(filler->copy_fd, *first, place->to, place->name, 0) == 0;
	first = path_table_add(&filler->links, key, sizeof(*first));
	*first = xstrdup(place->path);
	return false;
}

static void copy_file(struct filler *filler, const struct place *place)
{
	AUTO_CLOSE int from = openat(place->from, place->name,
				     O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	struct stat status;

	if (from < 0 || fstat(from, &status) < 0) {
		leave_out(filler, place);
		return;
	}
	advance(filler, 1, 0);
	if (status.st_nlink > 1 && link_to_first(filler, place, &status))
		return;

	AUTO_CLOSE int to = openat(place->to, place->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
				   status.st_mode & ACCESSPERMS);

	if (to < 0)
		fail(filler, place);
	for (off_t at = 0; at < status.st_size; at += PIECE_SIZE) {
		uint64_t size = (uint64_t)MIN(status.st_size - at, PIECE_SIZE);

		/* The host may have cut it short since. */
		if (!disk_copy_range(from, at, to, at, size) && errno != ENODATA)
			fail(filler, place);
		advance(filler, 0, size);
	}
	copy_xattrs(from, to, status.st_mode);
	if (!set_times(place, &status))
		fail(filler, place);
}

/* A symlink or a FIFO. */
static void copy_node(struct filler *filler, const struct place *place)
{
	char target[PATH_MAX + 1] = "";
	struct stat status;

	if (fstatat(place->from, place->name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
	    (S_ISLNK(status.st_mode) && readlinkat(place->from, place->name, target, PATH_MAX) < 0))
		leave_out(filler, place);
	else if ((*target ? symlinkat(target, place->to, place->name)
			  : mknodat(place->to, place->name,
				    S_IFIFO | (status.st_mode & ACCESSPERMS), 0)) < 0 ||
		 !set_times(place, &status))
		fail(filler, place);
	advance(filler, 1, 0);
}

static void copy_folder(struct filler *filler, const struct place *place);

// NOLINTNEXTLINE(misc-no-recursion): bounded by SHARED_PATH_MAX
static void copy_entry(struct filler *filler, const struct place *folder, int from, int to,
		       const char *entry)
{
	const char *name = entry + 1;
	mode_t type = entry_type(entry);
	AUTO_FREE char *path = xformat("%s/%s", folder->path, name);
	AUTO_SUBJECT subject = guard_child(&filler->guard, folder->subject, name);
	const struct place place = { from, to, path, name, &subject };

	/* Nobody in the copy would ever release a lock of the host's git. */
	if (subject.info.hidden ||
	    (S_ISREG(type) && zone_is_git(subject.info.zone) && ends_with(name, ".lock")))
		return;
	errno = ENAMETOOLONG;
	if (strlen(path) >= SHARED_PATH_MAX)
		leave_out(filler, &place);
	else if (S_ISDIR(type))
		copy_folder(filler, &place);
	else if (S_ISREG(type))
		copy_file(filler, &place);
	else if (S_ISLNK(type) || S_ISFIFO(type))
		copy_node(filler, &place);
}

// NOLINTNEXTLINE(misc-no-recursion)
static void copy_folder(struct filler *filler, const struct place *place)
{
	const int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
	AUTO_CLOSE int from = openat(place->from, place->name, flags);
	AUTO_STRINGS struct strings entries = {};
	struct stat status;

	if (from < 0 || fstat(from, &status) < 0 ||
	    !host_list(guard_host(&filler->guard), place->subject->path, &entries)) {
		leave_out(filler, place);
		return;
	}

	AUTO_CLOSE int to = mkdirat(place->to, place->name, S_IRWXU) == 0
				    ? openat(place->to, place->name, flags)
				    : -1;

	if (to < 0)
		fail(filler, place);
	/* Objects come last, so that a commit on the host meanwhile leaves no ref without them. */
	for (int is_last = 0; is_last <= 1; is_last++)
		for (size_t i = 0; i < entries.count; i++)
			if (equal(entries.items[i] + 1, "objects") == is_last)
				copy_entry(filler, place, from, to, entries.items[i]);
	copy_xattrs(from, to, status.st_mode);
	if (fchmod(to, status.st_mode & ALLPERMS) < 0 || !set_times(place, &status))
		fail(filler, place);
}

void fill_main(void)
{
	const struct fill_settings *settings = spawn_read_settings(sizeof(*settings));
	const struct sharing *sharing = &settings->sharing;
	struct filler filler = { .next_report = now_ms() + REPORT_EVERY_MS };
	struct jail jail;

	jail_begin(&jail);
	jail_bind(&jail, settings->folder, "copy", JAIL_WRITE);
	confine_with_guard(&jail, &filler.guard, sharing, JAIL_READ);
	if (sharing->protection.hide.size > 0)
		scan_run(&filler.guard);
	filler.copy_fd = open("/copy", O_PATH | O_DIRECTORY | O_CLOEXEC);
	FOR_EACH_OF(const struct share, share, sharing->shares, sharing->count) {
		AUTO_SUBJECT subject = guard_subject(&filler.guard, share->name);

		copy_folder(&filler, &(struct place){ filler.guard.root_fd, filler.copy_fd,
						      share->name, share->name, &subject });
	}
	report_totals(&filler);
	_exit(EXIT_SUCCESS);
}

struct progress {
	struct fill_totals *totals;
	bool is_quiet, is_on_terminal, is_drawn;
	int64_t next_line;
	unsigned left_out;
};

static void erase(struct progress *progress)
{
	if (progress->is_drawn)
		dprintf(STDERR_FILENO, "\r\033[K");
	progress->is_drawn = false;
}

static void show(struct progress *progress)
{
	AUTO_FREE char *size = units_format_size(progress->totals->bytes);
	AUTO_FREE char *line = xformat("copying the workspace: %llu files, %s",
				       (unsigned long long)progress->totals->files, size);

	if (progress->is_on_terminal) {
		dprintf(STDERR_FILENO, "\rhutch: %s\033[K", line);
		progress->is_drawn = true;
	} else {
		say("%s", line);
		progress->next_line = now_ms() + LINE_EVERY_MS;
	}
}

static void take(void *context, int child_fd UNUSED, const struct report *report)
{
	struct progress *progress = context;

	if (progress->is_quiet)
		return;
	if (report->kind == REPORT_COPIED) {
		text_to_number(report->fields[0], UINT64_MAX, &progress->totals->files);
		text_to_number(report->fields[1], UINT64_MAX, &progress->totals->bytes);
		if (now_ms() >= progress->next_line)
			show(progress);
	} else if (++progress->left_out <= MENTION_LIMIT) {
		erase(progress);
		say("left %s out of the copy: %s", report->fields[0], report->fields[1]);
	}
}

char *fill_run(const struct sharing *sharing, const char *folder, bool is_quiet,
	       struct fill_totals *totals)
{
	AUTO_FREE struct fill_settings *settings = xalloc(sizeof(*settings));
	struct progress progress = { totals, is_quiet, isatty(STDERR_FILENO) };
	struct attempt_child child = { child_prepare(CHILD_FILL, settings, sizeof(*settings)),
				       CHILD_FILL, sharing, take, &progress };
	char *problem = NULL;

	settings->sharing = *sharing;
	while (settings->sharing.shares[settings->sharing.count - 1].kind > SHARE_GIT)
		settings->sharing.count--;
	path_store(settings->folder, folder);
	progress.next_line = now_ms() + (progress.is_on_terminal ? REPORT_EVERY_MS : LINE_EVERY_MS);
	attempt_child_run(&child, &problem);
	erase(&progress);
	if (progress.left_out > MENTION_LIMIT)
		say("and %u more", progress.left_out - MENTION_LIMIT);
	return problem;
}
