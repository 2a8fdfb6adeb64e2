#include "supervisor/audit/report_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/path.h"
#include "policy/trusted.h"

int report_file_check(const char *path, const struct strings *writable)
{
	AUTO_FREE char *folder = strchr(path, '/') ? path_folder(path) : xstrdup(".");

	int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct stat status;

	if (path_escapes(writable, folder))
		die("--report %s goes through a symlink in the workspace; name its real path",
		    path);
	if (fd >= 0 && fstatat(fd, path_last_name(path), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
	    !S_ISREG(status.st_mode))
		die("--report %s is there already, and is not a plain file", path);
	if (fd < 0 || faccessat(fd, ".", W_OK, 0) < 0)
		die("cannot write the report %s: %m", path);
	return fd;
}

int report_file_prepare(const char *path, const struct strings *writable)
{
	int fd = report_file_check(path, writable);

	if (unlinkat(fd, path_last_name(path), 0) < 0 && errno != ENOENT)
		die("cannot write the report %s: %m", path);
	return fd;
}

/* Whatever the task has put at that name goes first. */
bool report_file_write(int folder, const char *path, const json_t *report)
{
	AUTO_FREE char *text = json_dumps(report, JSON_INDENT(2) | JSON_ENSURE_ASCII);
	const char *name = path_last_name(path);

	unlinkat(folder, name, 0);

	AUTO_CLOSE int fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);

	if (fd >= 0 && dprintf(fd, "%s\n", text) > 0)
		return true;
	say("cannot write the report %s: %m", path);
	return false;
}
