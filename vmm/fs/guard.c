#include "vmm/fs/guard.h"

#include <dirent.h>
#include <fcntl.h>

#include "base/alloc.h"
#include "base/guest.h"
#include "base/report.h"

enum {
	DEPTH_LIMIT = 128
}; /* of a folder that is moved; each level holds a descriptor */

/* What follows the share's name: "" for the workspace itself, NULL outside it. */
static const char *workspace_path(const struct place *place)
{
	if (equal(place->path, GUEST_WORKSPACE_SHARE))
		return "";
	return after_prefix(place->path, GUEST_WORKSPACE_SHARE "/");
}

static enum zone zone_of(const struct guard *guard, const char *path)
{
	AUTO_FREE char *copy = xstrdup(path);
	enum zone zone = guard->workspace_zone;

	for (char *rest = *path ? copy : NULL; rest;)
		zone = zone_step(zone, strsep(&rest, "/"));
	return zone;
}

/* A name with protected children must be a real folder: a symlink would lead past the rules. */
static bool is_untouchable(enum zone zone, mode_t type)
{
	return zone_is_protected(zone) || (zone != ZONE_OPEN && !S_ISDIR(type));
}

static int refuse(const struct guard *guard, const char *path)
{
	report_send(guard->report_fd, REPORT_WRITE, path, "");
	return -EPERM;
}

static int check(const struct guard *guard, const char *path, mode_t type)
{
	if (!path)
		return -EROFS;
	return is_untouchable(zone_of(guard, path), type) ? refuse(guard, path) : 0;
}

int guard_name(const struct guard *guard, const struct place *place, mode_t type)
{
	const char *path = workspace_path(place);

	return check(guard, path && *path ? path : NULL, type);
}

int guard_file(const struct guard *guard, const struct place *place)
{
	return check(guard, workspace_path(place), place->status.st_mode);
}

static void close_listing(DIR **listing)
{
	if (*listing)
		closedir(*listing);
}

static mode_t entry_type(DIR *listing, const struct dirent *entry)
{
	struct stat status;

	if (entry->d_type != DT_UNKNOWN)
		return DTTOIF((mode_t)entry->d_type);
	/* If in doubt it is a folder, so that it is searched or the search fails. */
	return fstatat(dirfd(listing), entry->d_name, &status, AT_SYMLINK_NOFOLLOW)
		       ? S_IFDIR
		       : status.st_mode;
}

/* Refuses if anything in the folder is protected, or if it cannot be searched to the end. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by DEPTH_LIMIT
static int check_contents(const struct guard *guard, int parent, const char *name, const char *path,
			  enum zone zone, unsigned depth)
{
	if (depth == DEPTH_LIMIT)
		return -EXDEV;

	AUTO_CLOSE int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	CLEANUP(close_listing) DIR *listing = fd < 0 ? NULL : fdopendir(fd);
	const struct dirent *entry;

	if (!listing)
		return -errno;
	take_fd(&fd);
	for (errno = 0; (entry = readdir(listing)); errno = 0) {
		enum zone inner = zone_step(zone, entry->d_name);
		mode_t type = entry_type(listing, entry);
		bool untouchable = is_untouchable(inner, type);

		if (equal(entry->d_name, ".") || equal(entry->d_name, "..") ||
		    (!untouchable && !S_ISDIR(type)))
			continue;

		AUTO_FREE char *inner_path = xformat("%s/%s", path, entry->d_name);
		int error = untouchable ? refuse(guard, inner_path)
					: check_contents(guard, dirfd(listing), entry->d_name,
							 inner_path, inner, depth + 1);

		if (error)
			return error;
	}
	return -errno;
}

int guard_move(const struct guard *guard, const struct place *from, const struct place *to)
{
	mode_t type = from->status.st_mode;
	int error = guard_name(guard, from, type) ?: guard_name(guard, to, type);

	if (error || !S_ISDIR(type))
		return error;

	const char *path = workspace_path(from);
	enum zone zone = zone_of(guard, path);

	error = check_contents(guard, from->folder, from->name, path, zone, 0);
	/*
	 * The children would come under other rules, and another VM could add one during a search.
	 * EXDEV has mv copy them instead, so that each is judged under its new name.
	 */
	if (!error && zone != zone_of(guard, workspace_path(to)))
		return -EXDEV;
	return error;
}
