/* See protocol/edits.h. */
#include <fcntl.h>
#include <linux/mount.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "guest-init/init.h"
#include "protocol/edits.h"

/* On a mount of its own, where no path leads to a file system that would take a replay for real. */
int replay_open_shares(void)
{
	int fd = (int)syscall(SYS_open_tree, AT_FDCWD, SHARES, OPEN_TREE_CLONE | O_CLOEXEC);

	if (fd < 0)
		die("cannot prepare for the host's edits: %m");
	return fd;
}

static void act_for(enum edit edit)
{
	setfsgid(EDIT_GROUP_BASE + edit);
}

/* Both times together give IN_ATTRIB, and that of modification alone IN_MODIFY. */
static bool touch(int folder, const char *name, enum edit edit)
{
	const struct timespec times[] = { { .tv_nsec = edit == EDIT_ATTRIBUTES ? UTIME_NOW
									       : UTIME_OMIT },
					  { .tv_nsec = UTIME_NOW } };

	act_for(EDIT_MODIFIED);
	return utimensat(folder, name, times, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool create(int folder, const char *name, mode_t type)
{
	act_for(EDIT_CREATED);
	if (S_ISLNK(type))
		return symlinkat(name, folder, name) == 0;
	return (S_ISDIR(type) ? mkdirat(folder, name, 0) : mknodat(folder, name, type, 0)) == 0;
}

/* False if the watchers are still to be woken. */
static bool replay(int folder, const char *name, enum edit edit)
{
	struct stat status;

	if (edit >= EDIT_FILE_REMOVED) {
		act_for(edit);
		return unlinkat(folder, name, edit == EDIT_FOLDER_REMOVED ? AT_REMOVEDIR : 0) == 0;
	}
	if (edit <= EDIT_ATTRIBUTES)
		return touch(folder, name, edit);
	if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return true;
	if (edit == EDIT_CREATED)
		return create(folder, name, status.st_mode & S_IFMT);
	/* While a program is open for writing, a watcher could not run it. */
	if (S_ISREG(status.st_mode) && !(status.st_mode & S_IXUSR))
		close(open_beneath(folder, name, O_WRONLY | O_NONBLOCK));
	return true;
}

void replay_edit(int shares, const struct message *message)
{
	AUTO_FREE char *text = message_text(message), *above = path_folder(text + 1);
	const char *name = path_last_name(text);
	enum edit edit = (enum edit)text[0];

	/* The folders on the way to what was removed may be gone too. */
	act_for(edit >= EDIT_FILE_REMOVED ? EDIT_FOLDER_REMOVED : EDIT_MODIFIED);

	AUTO_CLOSE int folder = open_beneath(shares, above, O_PATH | O_DIRECTORY);

	if (folder >= 0 && !replay(folder, name, edit))
		touch(folder, name, EDIT_MODIFIED);
	setfsgid(0);
}
