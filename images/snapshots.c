#include "images/snapshots.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include "base/digest.h"
#include "base/disk.h"
#include "base/io.h"
#include "base/path.h"
#include "protocol/folders.h"

enum {
	KEPT = 8,
	BOOT_LENGTH = 8, /* a name starts with so much of the host's boot id */
	/* The modification time of a finished one. A write or a truncation changes it. */
	SEAL = 1,
};

#define FAILURES ".failures" /* beside a snapshot's place, with a byte for each */
#define WORKING_SET ".pages"

static char *path_of(const char *name)
{
	AUTO_FREE char *cache = folder_path(FOLDER_CACHE);

	return xformat("%s/snapshots/%s", cache, name);
}

static void add_identity(struct buffer *inputs, const char *path)
{
	struct stat status = {};

	stat(path, &status);

	AUTO_FREE char *line = xformat(" %ju:%ju:%jd:%jd.%ld", (uintmax_t)status.st_dev,
				       (uintmax_t)status.st_ino, (intmax_t)status.st_size,
				       (intmax_t)status.st_mtime, status.st_mtim.tv_nsec);

	buffer_append(inputs, line, strlen(line));
}

char *snapshots_path(const struct strings *files, const char *settings)
{
	AUTO_BUFFER struct buffer inputs = {};

	if (!read_file("/proc/sys/kernel/random/boot_id", KIB, &inputs))
		return NULL;
	add_identity(&inputs, "/proc/self/exe");
	for (size_t i = 0; i < files->count; i++)
		add_identity(&inputs, files->items[i]);
	buffer_append(&inputs, settings, strlen(settings));

	AUTO_FREE char *name = xformat("%.*s-%016jx", BOOT_LENGTH, inputs.data,
				       (uintmax_t)digest_quick(inputs.data, inputs.size));

	return path_of(name);
}

int snapshots_open(const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) ||
	    status.st_uid != geteuid() || status.st_mtime != SEAL)
		return -1;
	/* The access time tells which to keep. */
	futimens(fd, (struct timespec[]){ { .tv_nsec = UTIME_NOW }, { .tv_nsec = UTIME_OMIT } });
	return take_fd(&fd);
}

/* Before Linux 6.10, overlayfs has no nameless files. The next make_room removes this name. */
int snapshots_create(void)
{
	AUTO_FREE char *folder = path_of(""), *name = path_of("new-XXXXXX");
	struct statfs status;

	if (!make_folders(folder, 0700) || statfs(folder, &status) < 0)
		return -1;

	int fd = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0400);

	return fd < 0 && errno == EOPNOTSUPP && status.f_type == OVERLAYFS_SUPER_MAGIC
		       ? mkostemp(name, O_CLOEXEC)
		       : fd;
}

static void remove_whole(const char *path)
{
	AUTO_FREE char *set = xformat("%s" WORKING_SET, path);

	unlink(set);
	unlink(path);
}

/* For the one that has just been added. */
static void make_room(const char *new_name)
{
	AUTO_FREE char *folder = path_of(""), *oldest = NULL;
	AUTO_STRINGS struct strings names = {};
	struct stat status;
	time_t used = 0;
	size_t count = 0;

	disk_list(folder, &names);
	for (size_t i = 0; i < names.count; i++) {
		AUTO_FREE char *path = path_of(names.items[i]);

		if (equal(names.items[i], new_name))
			continue;
		if (strncmp(names.items[i], new_name, BOOT_LENGTH) != 0) {
			unlink(path);
		} else if (!strchr(names.items[i], '.') && stat(path, &status) == 0 &&
			   (count++ == 0 || status.st_atime < used)) {
			free(oldest);
			oldest = xstrdup(path);
			used = status.st_atime;
		}
	}
	if (count >= KEPT)
		remove_whole(oldest);
}

bool snapshots_keep(int fd, const char *path)
{
	AUTO_FREE char *link = xformat("/proc/self/fd/%d", fd);
	struct stat status;

	if (fstat(fd, &status) < 0 || status.st_size == 0 || fchmod(fd, 0400) < 0 ||
	    futimens(fd, (struct timespec[]){ { .tv_nsec = UTIME_NOW }, { SEAL } }) < 0)
		return false;
	remove_whole(path);

	bool is_kept =
		linkat(AT_FDCWD, link, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0 || errno == EEXIST;

	make_room(path_last_name(path));
	return is_kept;
}

int snapshots_open_working_set(const char *path)
{
	AUTO_FREE char *set = xformat("%s" WORKING_SET, path);

	return open(set, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
}

/* Any part of it is a working set too, so it is written in place. */
void snapshots_keep_working_set(const char *path, const struct buffer *uses)
{
	AUTO_FREE char *set = xformat("%s" WORKING_SET, path);

	write_file(set, uses->data, uses->size, 0600);
}

void snapshots_add_failure(const char *path)
{
	AUTO_FREE char *tally = xformat("%s" FAILURES, path);
	AUTO_CLOSE int fd = open(tally, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	struct stat status;

	/* A hole needs no room, and the disk may be full. */
	if (fstat(fd, &status) == 0)
		(void)!ftruncate(fd, status.st_size + 1);
}

void snapshots_forget_failures(const char *path)
{
	AUTO_FREE char *tally = xformat("%s" FAILURES, path);

	unlink(tally);
}

off_t snapshots_failures(const char *path)
{
	AUTO_FREE char *tally = xformat("%s" FAILURES, path);
	struct stat status;

	return stat(tally, &status) == 0 ? status.st_size : 0;
}

uint64_t snapshots_sweep(bool dry)
{
	AUTO_FREE char *folder = path_of("");
	uint64_t size = disk_usage(folder);

	return dry || disk_remove(folder) ? size : 0;
}
