#include "workspace/host.h"

#include <fcntl.h>

#include "base/io.h"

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
