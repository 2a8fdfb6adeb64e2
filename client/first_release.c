#include "client/first_release.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include "base/io.h"
#include "protocol/logs.h"
#include "protocol/vms.h"

/* A line reads "1: FLOCK  ADVISORY  WRITE PID MAJOR:MINOR:INODE 0 EOF". */
static bool holds_lock(json_int_t pid, int fd)
{
	AUTO_STRINGS struct strings lines = {};
	AUTO_BUFFER struct buffer locks = {};
	struct stat status;

	if (fstat(fd, &status) < 0 || !read_file("/proc/locks", 16 * MIB, &locks))
		return false;

	AUTO_FREE char *pattern =
		xformat("*: FLOCK * WRITE %lld *:%ju *", pid, (uintmax_t)status.st_ino);

	strings_add_split(&lines, locks.data, "\n");
	for (size_t i = 0; i < lines.count; i++)
		if (fnmatch(pattern, lines.items[i], 0) == 0)
			return true;
	return false;
}

/* Later logs say whether they have undo. One with a command is of the set-up script. */
static bool is_of_supervisor(const json_t *start, const char *name)
{
	return equal(json_get_text(start, "name"), name) && !json_object_get(start, "undo") &&
	       json_array_size(json_object_get(start, "command")) == 0;
}

json_t *first_release_find(const char *name)
{
	AUTO_STRINGS struct strings runs = {};

	if (vms_is_name(name) && vms_is_held(name))
		logs_list(&runs);
	for (size_t i = runs.count; i-- > 0;) {
		AUTO_FREE char *path = logs_path(runs.items[i]);
		AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
		AUTO_JSON *start =
			fd >= 0 && logs_is_live(fd) ? logs_read_start(runs.items[i]) : NULL;
		json_int_t pid = json_integer_value(json_object_get(start, "pid"));

		if (is_of_supervisor(start, name) && holds_lock(pid, fd))
			return json_pack("{sb ss sI ss}", "long_lived", true, "run", runs.items[i],
					 "pid", pid, "workspace",
					 json_get_text(start, "workspace"));
	}
	return NULL;
}
