#include "workspace/host.h"

#include <ctype.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <strings.h>
#include <sys/vfs.h>

#include "base/io.h"
#include "base/path.h"

static int open_on_host(struct host host, const char *path, int flags)
{
	AUTO_FREE char *shared = sharing_from_host(host.sharing, path);

	errno = EXDEV;
	return shared ? open_beneath(host.root_fd, shared, flags | O_NOFOLLOW) : -1;
}

mode_t host_type(struct host host, const char *path)
{
	AUTO_CLOSE int fd = open_on_host(host, path, O_PATH);
	struct stat status;

	return fd >= 0 && fstat(fd, &status) == 0 ? status.st_mode & S_IFMT : 0;
}

bool host_status(struct host host, const char *path, struct stat *status)
{
	AUTO_FREE char *shared = sharing_from_host(host.sharing, path);

	errno = EXDEV;
	if (!shared || strlen(shared) < PATH_MAX)
		return shared && fstatat(host.root_fd, shared, status, AT_SYMLINK_NOFOLLOW) == 0;

	AUTO_CLOSE int fd = open_on_host(host, path, O_PATH);

	return fd >= 0 && fstat(fd, status) == 0;
}

bool host_read(struct host host, const char *path, size_t limit, struct buffer *content)
{
	mode_t type = host_type(host, path);

	if (type != S_IFREG) {
		errno = type ? EINVAL : errno;
		return false;
	}

	AUTO_CLOSE int fd = open_on_host(host, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);

	return fd >= 0 && read_to_end(fd, limit, content);
}

ssize_t host_read_link(struct host host, const char *path, char *target, size_t size)
{
	AUTO_CLOSE int fd = open_on_host(host, path, O_PATH);

	return fd < 0 ? -1 : readlinkat(fd, "", target, size);
}

static int type_of(int folder, const struct dirent64 *entry)
{
	struct stat status;

	if (entry->d_type != DT_UNKNOWN)
		return entry->d_type;
	/* If in doubt it is a folder, so that it is searched or the search fails. */
	return fstatat(folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW)
		       ? DT_DIR
		       : (int)IFTODT(status.st_mode);
}

bool host_list(struct host host, const char *path, struct strings *entries)
{
	_Alignas(struct dirent64) char chunk[16 * KIB];
	AUTO_CLOSE int fd = open_on_host(host, path, O_RDONLY | O_DIRECTORY);
	ssize_t size = -1;

	while (fd >= 0 && (size = getdents64(fd, chunk, sizeof(chunk))) > 0)
		for (ssize_t at = 0; at < size;) {
			const struct dirent64 *entry = (const struct dirent64 *)(chunk + at);

			if (!equal(entry->d_name, ".") && !equal(entry->d_name, ".."))
				strings_add_format(entries, "%c%s", type_of(fd, entry),
						   entry->d_name);
			at += entry->d_reclen;
		}
	return size == 0;
}

enum answer {
	ANSWER_UNKNOWN,
	ANSWER_TELLS_CASE,
	ANSWER_IGNORES_CASE,
};

/* Some file systems number a file anew for each spelling, so its times are compared instead. */
static enum answer try_other_case(struct host host, const char *folder, const char *name)
{
	AUTO_FREE char *path = xformat("%s/%s", folder, name), *other = xstrdup(path);
	struct stat one, two;

	for (char *c = other + strlen(folder); *c; c++)
		*c = (char)(isupper((unsigned char)*c) ? tolower(*c) : toupper((unsigned char)*c));
	if (equal(path, other) || !host_status(host, path, &one))
		return ANSWER_UNKNOWN;
	if (!host_status(host, other, &two))
		return errno == ENOENT ? ANSWER_TELLS_CASE : ANSWER_IGNORES_CASE;
	/* Two files that only seem to be one are protected for nothing, which does no harm. */
	return one.st_ctim.tv_sec == two.st_ctim.tv_sec &&
			       one.st_ctim.tv_nsec == two.st_ctim.tv_nsec
		       ? ANSWER_IGNORES_CASE
		       : ANSWER_UNKNOWN;
}

/* Linux's own file systems have no short names, and ignore case only where they are told to. */
static bool is_native(struct host host, const char *folder)
{
	AUTO_CLOSE int fd = open_on_host(host, folder, O_PATH);
	struct statfs status;

	if (fd < 0 || fstatfs(fd, &status) < 0)
		return false;
	switch (status.f_type) {
	case BTRFS_SUPER_MAGIC:
	case EXT4_SUPER_MAGIC:
	case F2FS_SUPER_MAGIC:
	case OVERLAYFS_SUPER_MAGIC:
	case TMPFS_MAGIC:
	case XFS_SUPER_MAGIC:
		return true;
	default:
		return false;
	}
}

/* A name that does not exist is judged by its neighbours, or else as its folder is. */
bool host_ignores_case(struct host host, const char *path)
{
	AUTO_FREE char *copy = xstrdup(path);
	enum answer answer = ANSWER_UNKNOWN;
	char *slash;

	while (!answer && (slash = strrchr(copy, '/')) && slash > copy) {
		AUTO_STRINGS struct strings entries = {};

		*slash = '\0';
		if (!sharing_find_writable(host.sharing, copy)) {
			*slash = '/';
			return !is_native(host, copy);
		}
		answer = try_other_case(host, copy, slash + 1);
		if (!answer)
			host_list(host, copy, &entries);
		for (size_t i = 0; i < entries.count && !answer; i++)
			answer = try_other_case(host, copy, entries.items[i] + 1);
	}
	return answer != ANSWER_TELLS_CASE;
}

bool host_is_short_name(struct host host, const char *path)
{
	AUTO_FREE char *folder = path_folder(path);
	AUTO_STRINGS struct strings entries = {};

	if (!host_type(host, path) || is_native(host, folder))
		return false;
	host_list(host, folder, &entries);
	for (size_t i = 0; i < entries.count; i++)
		if (strcasecmp(entries.items[i] + 1, path_last_name(path)) == 0)
			return false;
	return true;
}
