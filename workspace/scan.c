/* The jobs of a scan, and the walk through the folders. */
#include "workspace/scan.h"

#include <stdarg.h>
#include <stdio.h>
#include <strings.h>
#include <time.h>

#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "protocol/report.h"
#include "workspace/git/vet.h"
#include "workspace/scan/job.h"

enum {
	FRESH_MS = 1000,
	FOLDER_LIMIT = 200000, /* that are checked for changes */
	FIRST_FOLDERS = 64,    /* that scan_begin searches */
	BYTES_LIMIT = 256 * MIB,
	REPORT_LIMIT = 200,
	/* A second change within one tick of the file system's clock would leave its time as it is.
	 */
	TICK_SECONDS = 2,
};

struct kept_job {
	struct job job;
	struct kept_job *next; /* in the queue */
	bool queued;
	bool settled; /* any change since it was done shows in its status */
	mode_t type;
	ino_t inode;
	struct timespec changed;
};

void scan_report(struct scan *scan, const char *path, const char *format, ...)
{
	char reason[400];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(reason, sizeof(reason), format, arguments);
	va_end(arguments);

	AUTO_FREE char *key = xformat("%s\n%s", path, reason);

	if (scan->reported.table.count < REPORT_LIMIT && path_table_add_once(&scan->reported, key))
		report_send(scan->guard->report_fd, REPORT_UNSCANNED,
			    sharing_shorten(scan->host.sharing, path), reason);
}

static void enqueue(struct scan *scan, struct kept_job *kept)
{
	if (kept->queued)
		return;
	kept->queued = true;
	kept->next = scan->queue;
	scan->queue = kept;
}

void scan_add_job(struct scan *scan, const struct job *job)
{
	AUTO_FREE char *key = xformat("%d %d %d %zu %s%s", job->format.syntax, job->format.dialect,
				      job->zone, strlen(job->path), job->project, job->path);

	if (scan->jobs.bytes + scan->lookups.bytes > BYTES_LIMIT)
		scan->guard->rules.overflowed = true;
	if (scan->guard->rules.overflowed || path_table_find(&scan->jobs, key))
		return;

	struct kept_job *kept = path_table_add(&scan->jobs, key, sizeof(*kept));

	kept->job = *job;
	kept->job.path = path_table_key(kept) + strlen(key) - strlen(job->path);
	kept->job.project = xstrdup(job->project);
	enqueue(scan, kept);
}

static void remove_job(struct scan *scan, struct kept_job *kept)
{
	free((char *)kept->job.project);
	path_table_remove(&scan->jobs, kept);
}

static bool is_in_scope(const struct scan *scan, const struct subject *folder)
{
	const struct sharing *sharing = scan->host.sharing;

	return !scan->scope || folder->info.zone != ZONE_OPEN ||
	       path_beneath(folder->path, scan->scope) || path_beneath(scan->scope, folder->path) ||
	       sharing_find_writable(sharing, folder->path) !=
		       sharing_find_writable(sharing, scan->scope);
}

/* Claude Code keeps whole checkouts there, whose configuration is not this project's. */
static bool is_worth_entering(const struct scan *scan, const struct subject *folder)
{
	return !folder->info.holds_packages && !zone_is_git_data(folder->info.zone) &&
	       !ends_with(folder->path, "/.claude/worktrees") && is_in_scope(scan, folder) &&
	       (!scan->finished_ms || scan->folder_count <= FOLDER_LIMIT);
}

/* Most entries are such files, and need no closer look. Any folder might be a bare repository. */
static bool is_plain_source(const struct subject *folder, const char *name, mode_t type)
{
	return S_ISREG(type) && folder->info.zone == ZONE_OPEN && !folder->info.likeness &&
	       zone_is_git_data(name_classify(ZONE_GIT, name, 0).any_case) &&
	       strcasecmp(name, "commondir") != 0;
}

/* A project is the folder in which the protected names begin, or the one that holds .config. */
static char *project_of(const struct job *job, const struct subject *folder, const char *name)
{
	enum zone zone = folder->info.likeness ?: folder->info.zone;
	bool begins = zone == ZONE_OPEN || zone == ZONE_USER ||
		      (zone == ZONE_MISE && zone_step(ZONE_OPEN, name, 0) != ZONE_OPEN);

	if (!begins)
		return xstrdup(job->project);
	return equal(path_last_name(folder->path), ".config") ? path_folder(folder->path)
							      : xstrdup(folder->path);
}

static void search_entry(struct scan *scan, const struct job *job, const struct subject *folder,
			 const char *name, mode_t type)
{
	AUTO_SUBJECT child = guard_child(scan->guard, folder, name);
	const struct path_info *info = &child.info;
	struct format format = S_ISDIR(type) ? (struct format){} : format_of(&child);
	bool is_plain = info->zone == ZONE_OPEN && !info->likeness;

	if (S_ISDIR(type)   ? !is_worth_entering(scan, &child)
	    : S_ISLNK(type) ? is_plain && !info->hidden && !info->no_symlink && !format.syntax
			    : !format.syntax)
		return;

	AUTO_FREE char *project =
		S_ISDIR(type) && is_plain ? xstrdup("") : project_of(job, folder, name);

	scan_add_job(scan, &(struct job){ child.path, project, format, info->zone });
}

static void search_folder(struct scan *scan, const struct job *job)
{
	const struct share *share = sharing_find_writable(scan->host.sharing, job->path);
	const struct subject folder = { (char *)job->path,
					path_rules_lookup(&scan->guard->rules, share, job->path) };
	AUTO_STRINGS struct strings entries = {};

	if (!host_list(scan->host, job->path, &entries) && errno != ENOENT)
		scan_report(scan, job->path, "the folder cannot be listed: %m");
	for (size_t i = 0; i < entries.count; i++) {
		const char *name = entries.items[i] + 1;
		mode_t type = entry_type(entries.items[i]);

		if (!is_plain_source(&folder, name, type))
			search_entry(scan, job, &folder, name, type);
	}
}

/* The status is taken first, so that a change during the reading shows next time. */
static void run_job(struct scan *scan, struct kept_job *kept)
{
	struct stat status = {};

	if (!host_status(scan->host, kept->job.path, &status) && errno != ENOENT &&
	    errno != ENOTDIR)
		scan_report(scan, kept->job.path, "it cannot be reached: %m");
	if (S_ISDIR(kept->type))
		scan->folder_count--;
	kept->queued = false;
	kept->type = status.st_mode & S_IFMT;
	kept->inode = status.st_ino;
	kept->changed = status.st_ctim;
	kept->settled = time(NULL) - status.st_ctim.tv_sec > TICK_SECONDS;
	if (S_ISDIR(kept->type))
		search_folder(scan, &kept->job);
	else if (S_ISLNK(kept->type))
		target_follow_link(scan, &kept->job);
	else if (kept->type)
		file_search(scan, &kept->job);

	if (S_ISDIR(kept->type) && scan->folder_count > FOLDER_LIMIT) {
		scan_report(scan, sharing_workspace(scan->host.sharing),
			    "it has over %d folders, and changes in the rest are not followed",
			    FOLDER_LIMIT);
		remove_job(scan, kept);
	} else if (S_ISDIR(kept->type)) {
		scan->folder_count++;
	} else if (!kept->type) {
		remove_job(scan, kept);
	}
}

/*
 * Beyond `folder_limit`, folders with no protected name on their way are passed over. They are not
 * settled, so an update takes them, and until then the scan has not finished.
 */
static void run_queue(struct scan *scan, size_t folder_limit)
{
	bool is_whole = true;

	while (scan->queue && !scan->guard->rules.overflowed) {
		struct kept_job *kept = scan->queue;

		scan->queue = kept->next;
		if (scan->folder_count < folder_limit || *kept->job.project)
			run_job(scan, kept);
		else
			is_whole = kept->queued = false;
	}
	scan->finished_ms = is_whole ? now_ms() : 0;
}

static void start(struct guard *guard, const char *path, size_t folder_limit)
{
	const struct sharing *sharing = guard->rules.sharing;
	struct scan *scan = guard->scan = xalloc(sizeof(*scan));

	scan->guard = guard;
	scan->host = guard_host(guard);
	scan->scope = path ? xstrdup(path) : NULL;
	if (sharing->lacks_aliases)
		scan_report(scan, sharing_workspace(sharing),
			    "the host's mounts in it cannot be read, or are too many");
	FOR_EACH_OF(const struct share, share, sharing->shares, sharing->count)
		if (share->kind <= SHARE_GIT)
			scan_add_job(scan, &(struct job){ share->path, sharing->git_top });
	run_queue(scan, folder_limit);
	if (guard->rules.overflowed)
		die("the workspace's configuration points to too many files to protect; share a "
		    "smaller folder, or remove the generated part of that configuration");
}

void scan_run(struct guard *guard)
{
	start(guard, NULL, SIZE_MAX);
}

void scan_run_for(struct guard *guard, const char *path)
{
	start(guard, path, SIZE_MAX);
}

void scan_begin(struct guard *guard)
{
	start(guard, NULL, FIRST_FOLDERS);
}

static bool has_changed(const struct scan *scan, const struct kept_job *kept)
{
	struct stat status;

	return !kept->settled || !host_status(scan->host, kept->job.path, &status) ||
	       status.st_ino != kept->inode || status.st_ctim.tv_sec != kept->changed.tv_sec ||
	       status.st_ctim.tv_nsec != kept->changed.tv_nsec;
}

void scan_update(struct guard *guard)
{
	struct scan *scan = guard->scan;

	if (guard->rules.overflowed)
		return;

	bool read_all_files = targets_have_changed(scan);

	if (read_all_files)
		targets_forget(scan);
	for (struct kept_job *kept = NULL; (kept = path_table_next(&scan->jobs, kept));)
		if ((read_all_files && !S_ISDIR(kept->type)) || has_changed(scan, kept))
			enqueue(scan, kept);
	run_queue(scan, SIZE_MAX);
}

void scan_keep_fresh(struct guard *guard)
{
	const struct scan *scan = guard->scan;

	if (scan && (!scan->finished_ms || now_ms() - scan->finished_ms >= FRESH_MS))
		scan_update(guard);
}

void scan_free(struct guard *guard)
{
	struct scan *scan = guard->scan;

	if (!scan)
		return;
	for (struct kept_job *kept; (kept = path_table_next(&scan->jobs, NULL));)
		remove_job(scan, kept);
	targets_forget(scan);
	path_table_free(&scan->jobs);
	path_table_free(&scan->reported);
	path_table_free(&scan->told);
	free(scan->scope);
	free(scan);
	guard->scan = NULL;
}
