/*
 * Runs a set-up script, and then prints all that has changed in the root: the overlay's upper
 * folder, with its whiteouts and attributes, as a pax archive. An image may have no tar that keeps
 * those. Each value goes in an extended header, where none has a limit.
 */
#include <fcntl.h>
#include <fts.h>
#include <linux/limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <tar.h>

#include "base/log.h"
#include "base/table.h"
#include "guest-init/init.h"

#define UPPER DISK_FOLDER "/upper"

enum {
	RECORD = 512,
	LENGTH_DIGITS = 8,
	EXTENDED_TYPE = 'x',
};

struct header {
	char name[100], mode[8], uid[8], gid[8], size[12], time[12], checksum[8], type, link[100];
	char magic[TMAGLEN], version[TVERSLEN], user[32], group[32], major[8], minor[8], rest[167];
};

struct first_name {
	struct table_link link; /* its hash is the inode's number */
	char *path;
};

static void put(const void *data, size_t size)
{
	if (fwrite(data, 1, size, stdout) != size)
		die("cannot write the layer: %m");
}

static void pad(uint64_t size)
{
	put((char[RECORD]){}, -size % RECORD);
}

static void put_header(char type, const struct stat *status, size_t size)
{
	struct header header = { "-", .type = type, .link = "-", .magic = TMAGIC,
				 .version = { '0', '0' } };
	unsigned sum = 0;

	snprintf(header.mode, sizeof(header.mode), "%o", status->st_mode & ALLPERMS);
	snprintf(header.size, sizeof(header.size), "%o", (unsigned)size);
	snprintf(header.major, sizeof(header.major), "%o", major(status->st_rdev) & 07777777);
	snprintf(header.minor, sizeof(header.minor), "%o", minor(status->st_rdev) & 07777777);
	memset(header.checksum, ' ', sizeof(header.checksum));
	for (size_t i = 0; i < sizeof(header); i++)
		sum += ((const uint8_t *)&header)[i];
	snprintf(header.checksum, sizeof(header.checksum), "%06o", sum & 0777777);
	put(&header, sizeof(header));
}

static void add_value(struct buffer *values, const char *key, const void *value, size_t size)
{
	size_t length = LENGTH_DIGITS + strlen(" =\n") + strlen(key) + size;
	AUTO_FREE char *start = xformat("%0*zu %s=", LENGTH_DIGITS, length, key);

	buffer_append_text(values, start);
	buffer_append(values, value, size);
	buffer_append_text(values, "\n");
}

static void add_text(struct buffer *values, const char *key, const char *text)
{
	add_value(values, key, text, strlen(text));
}

static void add_number(struct buffer *values, const char *key, int64_t number)
{
	AUTO_FREE char *text = xformat("%jd", (intmax_t)MAX(number, 0));

	add_text(values, key, text);
}

static void add_attributes(struct buffer *values, const char *path)
{
	char names[XATTR_LIST_MAX], value[XATTR_SIZE_MAX];
	ssize_t total = llistxattr(path, names, sizeof(names));

	for (const char *name = names; name - names < total; name += strlen(name) + 1) {
		AUTO_FREE char *key = xformat("SCHILY.xattr.%s", name);
		ssize_t size = lgetxattr(path, name, value, sizeof(value));

		if (size >= 0 && !strchr(name, '='))
			add_value(values, key, value, (size_t)size);
	}
}

static void put_content(const char *path, uint64_t size)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	char data[64 * KIB];

	for (uint64_t left = size; left > 0;) {
		ssize_t got = read(fd, data, MIN(left, sizeof(data)));

		if (got <= 0)
			die("cannot read %s: %m", path);
		put(data, (size_t)got);
		left -= (size_t)got;
	}
	pad(size);
}

/* NULL if this is the file's first. */
static const char *find_first_name(struct table *names, const struct stat *status, const char *path)
{
	if (S_ISDIR(status->st_mode) || status->st_nlink == 1)
		return NULL;

	struct table_link *known = table_next(names, NULL, status->st_ino);

	if (known)
		return container_of(known, struct first_name, link)->path;

	struct first_name *first = xalloc(sizeof(*first));

	first->path = xstrdup(path);
	table_add(names, &first->link, status->st_ino);
	return NULL;
}

static char type_of(mode_t mode)
{
	static const char types[] = {
		[S_IFREG >> 12] = REGTYPE, [S_IFDIR >> 12] = DIRTYPE, [S_IFLNK >> 12] = SYMTYPE,
		[S_IFCHR >> 12] = CHRTYPE, [S_IFBLK >> 12] = BLKTYPE, [S_IFIFO >> 12] = FIFOTYPE,
	};

	return types[(mode & S_IFMT) >> 12];
}

static void put_entry(struct table *names, const char *path, const struct stat *status)
{
	const char *name = path + strlen(UPPER "/"), *first = find_first_name(names, status, name);
	bool has_content = S_ISREG(status->st_mode) && !first;
	AUTO_BUFFER struct buffer values = {};
	char target[PATH_MAX];
	ssize_t length = first ? -1 : readlink(path, target, sizeof(target));

	add_text(&values, "hdrcharset", "BINARY");
	add_text(&values, "path", name);
	add_number(&values, "uid", status->st_uid);
	add_number(&values, "gid", status->st_gid);
	add_number(&values, "mtime", status->st_mtime);
	add_attributes(&values, path);
	if (has_content)
		add_number(&values, "size", status->st_size);
	if (first)
		add_text(&values, "linkpath", first);
	if (length > 0)
		add_value(&values, "linkpath", target, (size_t)length);
	put_header(EXTENDED_TYPE, &(struct stat){}, values.size);
	put(values.data, values.size);
	pad(values.size);
	put_header((char)(first ? LNKTYPE : type_of(status->st_mode)), status, 0);
	if (has_content)
		put_content(path, (uint64_t)status->st_size);
}

static void put_layer(void)
{
	FTS *tree = fts_open((char *[]){ UPPER, NULL }, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
	struct table names = {};

	setvbuf(stdout, xalloc(MIB), _IOFBF, MIB);
	for (const FTSENT *entry; (entry = fts_read(tree));) {
		if (entry->fts_errno)
			die("cannot read %s: %s", entry->fts_path, strerror(entry->fts_errno));
		if (entry->fts_level > 0 && entry->fts_info != FTS_DP &&
		    !S_ISSOCK(entry->fts_statp->st_mode))
			put_entry(&names, entry->fts_path, entry->fts_statp);
	}
	put((char[2 *RECORD]){}, 2 * (size_t)RECORD);
	if (fflush(stdout) != 0)
		die("cannot write the layer: %m");
}

int layer_main(int argc UNUSED, char **argv)
{
	pid_t pid = fork();
	int status;

	if (pid == 0 && argv[1] && dup2(STDERR_FILENO, STDOUT_FILENO) >= 0)
		execvp(argv[1], argv + 1);
	if (pid <= 0 || waitpid(pid, &status, 0) < 0)
		die("cannot run the script: %m");
	if (status != 0)
		return WIFEXITED(status) ? WEXITSTATUS(status)
					 : EXIT_SIGNAL_BASE + WTERMSIG(status);
	/* What the script left running must not change a file as it is read. */
	kill(-1, SIGKILL);
	put_layer();
	return EXIT_SUCCESS;
}
