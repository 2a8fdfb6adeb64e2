#include "protocol/attempts.h"

#include <fcntl.h>
#include <fts.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/disk.h"
#include "base/io.h"
#include "protocol/folders.h"
#include "protocol/logs.h"
#include "protocol/vms.h"

#define ATTEMPT_RECORD "copy.json"
#define ATTEMPT_PATHS "paths"
#define ATTEMPT_LOCK "lock"

void attempt_close(struct attempt *attempt)
{
	char *const texts[] = { attempt->name,	     attempt->commit,  attempt->workspace,
				attempt->repository, attempt->git_top, attempt->git_folder };

	if (attempt->name) {
		close_fd(&attempt->lock_fd);
		close_fd(&attempt->folder_fd);
	}
	FOR_EACH(text, texts)
		free(*text);
	*attempt = (struct attempt){};
}

bool attempts_is_name(const char *name)
{
	return vms_is_name(name) && !strstr(name, "..") && !ends_with(name, ".") &&
	       !ends_with(name, ".lock");
}

char *attempts_path(const char *name, const char *file)
{
	AUTO_FREE char *data = folder_path(FOLDER_DATA);

	return xformat("%s/" FOLDER_COPIES "/%s%s%s", data, name, *file ? "/" : "", file);
}

bool attempts_exists(const char *name)
{
	AUTO_FREE char *path = attempts_path(name, ATTEMPT_RECORD);

	return attempts_is_name(name) && access(path, F_OK) == 0;
}

void attempts_list(struct strings *names)
{
	AUTO_FREE char *top = attempts_path("", "");
	AUTO_STRINGS struct strings all = {};

	disk_list(top, &all);
	for (size_t i = 0; i < all.count; i++)
		if (attempts_exists(all.items[i]))
			strings_add(names, all.items[i]);
}

char *attempts_find(const char *given)
{
	AUTO_STRINGS struct strings runs = {};

	if (vms_is_name(given))
		return attempts_exists(given) ? xstrdup(given) : NULL;
	logs_list(&runs);
	for (size_t i = runs.count; *given && i-- > 0;) {
		if (!after_prefix(runs.items[i], given))
			continue;

		AUTO_JSON *start = logs_read_start(runs.items[i]);
		const char *name = json_get_text(start, "copy");

		return attempts_exists(name) ? xstrdup(name) : NULL;
	}
	return NULL;
}

static bool read_paths(struct attempt *attempt)
{
	char **const fields[] = { &attempt->workspace, &attempt->repository, &attempt->git_top,
				  &attempt->git_folder };
	AUTO_FREE char *file = attempts_path(attempt->name, ATTEMPT_PATHS);
	AUTO_BUFFER struct buffer paths = {};
	size_t count = 0;

	if (!read_file(file, MIB, &paths))
		return false;
	FOR_EACH_RECORD(path, &paths)
		if (count < ARRAY_SIZE(fields))
			*fields[count++] = xstrdup(path);
	return count == ARRAY_SIZE(fields);
}

static char *read_record(struct attempt *attempt)
{
	AUTO_FREE char *path = attempts_path(attempt->name, ATTEMPT_RECORD);
	AUTO_JSON *record = json_load_file(path, 0, NULL);
	json_int_t version = json_integer_value(json_object_get(record, "version"));

	if (version > ATTEMPT_FORMAT_VERSION)
		return xformat("the copy %s is in format %lld, and this hutch reads up to %d; use "
			       "a newer hutch",
			       attempt->name, version, ATTEMPT_FORMAT_VERSION);
	if (version < 1 || !read_paths(attempt))
		return xformat(
			"%s is damaged or cannot be read; 'hutch discard %s' removes that copy",
			path, attempt->name);
	attempt->created = json_integer_value(json_object_get(record, "created"));
	attempt->commit = xstrdup(json_get_text(record, "commit"));
	return NULL;
}

char *attempt_open(const char *name, struct attempt *attempt)
{
	AUTO_FREE char *folder = attempts_path(name, "");

	*attempt = (struct attempt){ xstrdup(name), disk_lock(folder, LOCK_SH), -1 };
	if (attempt->folder_fd < 0 || !attempts_exists(name))
		return xformat("there is no copy named %s; 'hutch ls' lists them", name);
	return read_record(attempt);
}

static bool is_missing(int folder, const char *path)
{
	return faccessat(folder, path, F_OK, 0) < 0 && errno == ENOENT;
}

/* Unlike flock, this kind of lock can be asked about without being taken. */
char *attempt_hold(const char *name, struct attempt *attempt)
{
	AUTO_FREE char *folder = attempts_path(name, "");

	*attempt = (struct attempt){ xstrdup(name), -1, -1 };
	while (make_folders(folder, 0700) &&
	       (attempt->folder_fd = disk_lock(folder, LOCK_SH)) < 0 && errno == ENOENT)
		;
	if (attempt->folder_fd >= 0)
		attempt->lock_fd = openat(attempt->folder_fd, ATTEMPT_LOCK,
					  O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	if (attempt->lock_fd < 0)
		return xformat("cannot create %s: %m", folder);
	if (fcntl(attempt->lock_fd, F_OFD_SETLK, &(struct flock){ .l_type = F_WRLCK }) < 0)
		return errno == EAGAIN
			       ? xformat("another VM has the copy %s; choose another name, or "
					 "see 'hutch ls'",
					 name)
			       : xformat("cannot lock %s: %m", folder);
	if (!is_missing(attempt->folder_fd, ATTEMPT_RECORD))
		return read_record(attempt);
	if (attempt_clear(attempt, ATTEMPT_FILES) && attempt_clear(attempt, ATTEMPT_POINTS) &&
	    attempt_clear(attempt, ATTEMPT_APPLIED))
		return NULL;
	return xformat("cannot empty %s: %m", folder);
}

bool attempt_write(const struct attempt *attempt)
{
	const char *const fields[] = { attempt->workspace, attempt->repository, attempt->git_top,
				       attempt->git_folder };
	AUTO_FREE char *record_path = attempts_path(attempt->name, ATTEMPT_RECORD);
	AUTO_FREE char *paths_path = attempts_path(attempt->name, ATTEMPT_PATHS);
	AUTO_JSON *record = json_pack("{si sI ss}", "version", ATTEMPT_FORMAT_VERSION, "created",
				      (json_int_t)attempt->created, "commit", attempt->commit);
	AUTO_FREE char *text = json_dumps(record, JSON_INDENT(2));
	AUTO_BUFFER struct buffer paths = {};

	FOR_EACH(field, fields)
		buffer_append(&paths, *field, strlen(*field) + 1);
	return disk_replace(paths_path, paths.data, paths.size) &&
	       disk_replace(record_path, text, strlen(text));
}

bool attempts_is_held(const char *name)
{
	AUTO_FREE char *path = attempts_path(name, ATTEMPT_LOCK);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct flock lock = { .l_type = F_WRLCK };

	return fd >= 0 && fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

/* Unlike disk_remove it enters each folder, since a guest's paths may be too long from here. */
static bool remove_tree(const char *path)
{
	FTS *tree = fts_open((char *[]){ (char *)path, NULL }, FTS_PHYSICAL, NULL);

	for (const FTSENT *entry; tree && (entry = fts_read(tree));)
		if (entry->fts_info == FTS_D)
			chmod(entry->fts_accpath, S_IRWXU);
		else
			remove(entry->fts_accpath);
	if (tree)
		fts_close(tree);
	return remove(path) == 0 || errno == ENOENT;
}

bool attempt_clear(const struct attempt *attempt, const char *file)
{
	AUTO_FREE char *path = attempts_path(attempt->name, file);

	return remove_tree(path);
}

/* The record goes first, so that what an interruption leaves is no attempt any more. */
bool attempt_remove(const struct attempt *attempt)
{
	return flock(attempt->folder_fd, LOCK_EX | LOCK_NB) == 0 &&
	       (unlinkat(attempt->folder_fd, ATTEMPT_RECORD, 0) == 0 || errno == ENOENT) &&
	       attempt_clear(attempt, "");
}

/* Nothing changes in an attempt before it has a point. A long-lived VM's is kept all the same. */
static bool is_left_over(const char *name, int folder)
{
	AUTO_FREE char *path = attempts_path(name, ATTEMPT_RECORD), *vm = vms_path(name, "");
	AUTO_JSON *record = json_load_file(path, 0, NULL);

	return is_missing(folder, ATTEMPT_RECORD) ||
	       (json_integer_value(json_object_get(record, "version")) == ATTEMPT_FORMAT_VERSION &&
		is_missing(folder, ATTEMPT_POINTS) && is_missing(AT_FDCWD, vm));
}

uint64_t attempts_sweep(bool dry)
{
	AUTO_FREE char *top = attempts_path("", "");
	AUTO_STRINGS struct strings names = {};
	uint64_t size = 0;

	disk_list(top, &names);
	for (size_t i = 0; i < names.count; i++) {
		const char *name = names.items[i];
		AUTO_FREE char *folder = attempts_path(name, "");
		AUTO_ATTEMPT attempt = { xstrdup(name), disk_lock(folder, LOCK_EX | LOCK_NB), -1 };

		if (attempt.folder_fd < 0 || !attempts_is_name(name) ||
		    !is_left_over(name, attempt.folder_fd))
			continue;
		size += disk_usage(folder);
		if (!dry)
			attempt_remove(&attempt);
	}
	return size;
}
