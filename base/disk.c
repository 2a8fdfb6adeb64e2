#include "base/disk.h"

#include <dirent.h>
#include <fcntl.h>
#include <fts.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/path.h"

static bool sync_path(const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

	return fd >= 0 && fsync(fd) == 0;
}

bool disk_commit(const char *from, const char *to)
{
	AUTO_FREE char *folder = path_folder(to);
	AUTO_STRINGS struct strings names = {};

	disk_list(from, &names);
	for (size_t i = 0; i < names.count; i++) {
		AUTO_FREE char *path = xformat("%s/%s", from, names.items[i]);

		if (!sync_path(path))
			return false;
	}
	return sync_path(from) && rename(from, to) == 0 && sync_path(folder);
}

bool disk_replace(const char *path, const void *data, size_t size)
{
	AUTO_FREE char *beside = xformat("%s.new", path);

	return write_file(beside, data, size, 0600) && disk_commit(beside, path);
}

static FTS *walk(const char *path)
{
	return fts_open((char *[]){ (char *)path, NULL }, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
}

/* A folder whose entries could not be named is moved to the top. Says whether any was. */
static bool remove_within_reach(const char *path)
{
	FTS *tree = walk(path);
	bool has_moved = false;

	for (FTSENT *entry; tree && (entry = fts_read(tree));) {
		if (entry->fts_info != FTS_D) {
			remove(entry->fts_accpath);
		} else if (entry->fts_level > 1 && entry->fts_pathlen >= PATH_MAX - NAME_MAX - 1) {
			AUTO_FREE char *top = xformat("%s/XXXXXX", path);

			has_moved |= mkdtemp(top) && rename(entry->fts_accpath, top) == 0;
			fts_set(tree, entry, FTS_SKIP);
		}
	}
	if (tree)
		fts_close(tree);
	return has_moved;
}

bool disk_remove(const char *path)
{
	while (remove_within_reach(path))
		;
	return remove(path) == 0 || errno == ENOENT;
}

uint64_t disk_usage(const char *path)
{
	FTS *tree = walk(path);
	uint64_t total = 0;

	for (const FTSENT *entry; tree && (entry = fts_read(tree));)
		if (entry->fts_info == FTS_F)
			total += (uint64_t)entry->fts_statp->st_blocks * S_BLKSIZE;
	if (tree)
		fts_close(tree);
	return total;
}

void disk_list(const char *folder, struct strings *names)
{
	AUTO_FREE struct dirent **entries = NULL;
	int count = scandir(folder, &entries, NULL, alphasort);

	for (int i = 0; i < count; i++) {
		if (*entries[i]->d_name != '.')
			strings_add(names, entries[i]->d_name);
		free(entries[i]);
	}
}

int disk_lock(const char *path, int operation)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	struct stat held, named;

	if (fd < 0 || TEMP_FAILURE_RETRY(flock(fd, operation)) < 0 || fstat(fd, &held) < 0 ||
	    stat(path, &named) < 0)
		return -1;
	errno = ENOENT;
	return held.st_ino == named.st_ino ? take_fd(&fd) : -1;
}

static ssize_t copy_by_reading(int from, off_t *from_offset, int to, off_t *to_offset, size_t size)
{
	AUTO_FREE char *piece = xresize(NULL, MIN(size, MIB), 1);
	ssize_t count = pread(from, piece, MIN(size, MIB), *from_offset);

	if (count > 0 && (count = pwrite(to, piece, (size_t)count, *to_offset)) > 0) {
		*from_offset += count;
		*to_offset += count;
	}
	return count;
}

static bool copy_data(int from, off_t from_offset, int to, off_t to_offset, off_t end)
{
	while (from_offset < end) {
		size_t size = (size_t)(end - from_offset);
		ssize_t copied = copy_file_range(from, &from_offset, to, &to_offset, size, 0);

		/* That call does not cross file systems, and sendfile cannot write to eCryptfs. */
		if (copied < 0)
			copied = copy_by_reading(from, &from_offset, to, &to_offset, size);
		if (copied == 0)
			errno = ENODATA;
		if (copied <= 0)
			return false;
	}
	return true;
}

bool disk_copy_range(int from, off_t from_offset, int to, off_t to_offset, uint64_t size)
{
	const off_t end = from_offset + (off_t)size, shift = to_offset - from_offset;

	if (size <= MIB)
		return copy_data(from, from_offset, to, to_offset, end);
	for (off_t data, hole = from_offset; hole < end;) {
		data = lseek(from, hole, SEEK_DATA);
		if (data < 0 && errno != ENXIO)
			return false;
		if (data < 0 || data >= end)
			return ftruncate(to, end + shift) == 0;
		hole = lseek(from, data, SEEK_HOLE);
		if (hole < 0 || !copy_data(from, data, to, data + shift, MIN(hole, end)))
			return false;
	}
	return true;
}

bool disk_copy(int from, int to)
{
	struct stat status;

	return fstat(from, &status) == 0 &&
	       disk_copy_range(from, 0, to, 0, (uint64_t)status.st_size);
}

bool disk_link_or_copy(const char *from, const char *to)
{
	if (link(from, to) == 0)
		return true;

	AUTO_CLOSE int in = open(from, O_RDONLY | O_CLOEXEC);
	AUTO_CLOSE int out = in < 0 ? -1 : open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	return out >= 0 && disk_copy(in, out);
}
