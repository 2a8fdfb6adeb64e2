#include "images/tar.h"

#include <limits.h>

#include "base/log.h"

NORETURN static void fail_reading(struct archive *tar)
{
	die("it is damaged, or is not a tar file: %s",
	    archive_error_string(tar) ?: "it is cut short");
}

NORETURN static void fail_writing(struct archive *tar)
{
	die("cannot write: %s", strerror(archive_errno(tar)));
}

struct archive *tar_open_stream(int fd)
{
	struct archive *tar = archive_read_new();

	archive_read_support_format_tar(tar);
	archive_read_support_format_empty(tar);
	archive_read_support_filter_gzip(tar);
	archive_read_support_filter_zstd(tar);
	archive_read_support_filter_xz(tar);
	archive_read_support_filter_bzip2(tar);
	if (archive_read_open_fd(tar, fd, 256 * KIB) != ARCHIVE_OK)
		fail_reading(tar);
	return tar;
}

struct archive *tar_open(int fd)
{
	if (lseek(fd, 0, SEEK_SET) < 0)
		die("it is not a tar file that can be read twice: %m");
	return tar_open_stream(fd);
}

/* A warning is about a name that is not in this locale, which then stays as it is. */
struct archive_entry *tar_next(struct archive *tar)
{
	struct archive_entry *entry;
	int result = archive_read_next_header(tar, &entry);

	if (result == ARCHIVE_EOF)
		return NULL;
	if ((result != ARCHIVE_OK && result != ARCHIVE_WARN) || !archive_entry_pathname(entry))
		fail_reading(tar);
	return entry;
}

size_t tar_read(struct archive *tar, void *data, size_t size)
{
	la_ssize_t got = archive_read_data(tar, data, size);

	if (got < 0)
		fail_reading(tar);
	return (size_t)got;
}

struct archive *tar_create(int fd)
{
	struct archive *tar = archive_write_new();

	if (archive_write_set_format_pax_restricted(tar) != ARCHIVE_OK ||
	    archive_write_set_options(tar, "hdrcharset=BINARY,xattrheader=SCHILY") != ARCHIVE_OK ||
	    archive_write_open_fd(tar, fd) != ARCHIVE_OK)
		fail_writing(tar);
	return tar;
}

void tar_write_header(struct archive *tar, struct archive_entry *entry)
{
	if (archive_write_header(tar, entry) < ARCHIVE_WARN)
		fail_writing(tar);
}

void tar_write(struct archive *tar, const void *data, size_t size)
{
	if (archive_write_data(tar, data, size) < 0)
		fail_writing(tar);
}

void tar_finish(struct archive *tar)
{
	if (archive_write_close(tar) != ARCHIVE_OK)
		fail_writing(tar);
	archive_write_free(tar);
}

char *tar_clean_path(const char *path)
{
	AUTO_FREE char *copy = xstrdup(path);
	struct buffer clean = {};

	buffer_append(&clean, "", 0);
	for (char *rest = copy; rest;) {
		const char *name = strsep(&rest, "/");

		if (equal(name, "..") || strlen(name) > NAME_MAX || clean.size >= PATH_MAX)
			die("it has the path '%.200s', which leads upwards or is too long", path);
		if (!*name || equal(name, "."))
			continue;
		buffer_append(&clean, "/", clean.size > 0);
		buffer_append(&clean, name, strlen(name));
	}
	return clean.data;
}
