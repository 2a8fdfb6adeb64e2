#include "images/scratch.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/log.h"
#include "base/program.h"
#include "base/text.h"
#include "policy/trusted.h"
#include "protocol/folders.h"

enum {
	PROBE_SIZE = 4 * MIB
};

static int open_nameless(const char *folder)
{
	int fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);

	if (fd >= 0 || errno != EOPNOTSUPP)
		return fd;

	/* NFS has no O_TMPFILE. */
	AUTO_FREE char *path = xformat("%s/scratch-XXXXXX", folder);

	fd = mkostemp(path, O_CLOEXEC);
	if (fd >= 0)
		unlink(path);
	return fd;
}

static const char *variable_of(bool lasts)
{
	return folder_variable(lasts ? FOLDER_DATA : FOLDER_STATE);
}

/* eCryptfs and FAT would write out all of a disk's zeros. */
static bool fills_holes(int fd)
{
	struct stat status;

	return fd >= 0 && ftruncate(fd, PROBE_SIZE) == 0 && fstat(fd, &status) == 0 &&
	       status.st_blocks * 512 >= PROBE_SIZE;
}

bool scratch_suits(const char *folder)
{
	AUTO_CLOSE int fd = open_nameless(folder);

	return !fills_holes(fd);
}

/* Under btrfs each of the guest's writes would leave a fragment. Others refuse the flag. */
static void write_in_place(int fd)
{
	int flags = 0;

	if (ioctl(fd, FS_IOC_GETFLAGS, &flags) == 0)
		ioctl(fd, FS_IOC_SETFLAGS, &(int){ flags | FS_NOCOW_FL });
}

static void set_size(int fd, uint64_t size, bool lasts, const char *place)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < size)
		die("the VM's disk is larger than the limit on the size of files; raise 'ulimit "
		    "-f', or try a smaller --disk");
	if (fills_holes(fd))
		die("%s is on a file system without sparse files, such as eCryptfs, where a VM's "
		    "disk would take all its size; set %s to a folder on another",
		    place, variable_of(lasts));
	if (fd < 0 || ftruncate(fd, (off_t)size) < 0)
		die("cannot create the scratch disk in %s: %m; make room, try a smaller --disk, or "
		    "set %s",
		    place, variable_of(lasts));
}

static void format(const struct strings *writable, int fd, bool lasts, const char *place)
{
	AUTO_FREE char *program = program_find(writable, "mke2fs");
	AUTO_STRINGS struct strings command = {};
	AUTO_BUFFER struct buffer output = {};

	if (!program)
		die("cannot find mke2fs; install e2fsprogs");
	strings_add(&command, program);
	strings_add_split(&command,
			  "-q -F -t ext4 -b 4096 -m 0 -E "
			  "lazy_itable_init=1,lazy_journal_init=1,nodiscard,num_backup_sb=0,root_"
			  "owner=0:0 -O",
			  " ");
	strings_add_format(&command, "%shas_journal,^resize_inode,sparse_super2", lasts ? "" : "^");
	strings_add(&command, PROGRAM_FILE);
	if (!program_run(command.items, (char *[]){ NULL }, fd, true, &output))
		die("cannot format the scratch disk in %s: %s; make room there, or set %s", place,
		    text_trim(output.data), variable_of(lasts));
}

int scratch_open(void)
{
	AUTO_FREE char *folder = folder_path(FOLDER_STATE);

	return make_folders(folder, 0700) ? open_nameless(folder) : -1;
}

void scratch_clear(int fd, uint64_t size)
{
	int error = errno;
	AUTO_FREE char *folder = folder_path(FOLDER_STATE);

	errno = error;
	set_size(fd >= 0 && ftruncate(fd, 0) == 0 ? fd : -1, size, false, folder);
}

/* It never has to survive a crash, so it has no journal. */
void scratch_format(const struct strings *writable, int fd)
{
	AUTO_FREE char *folder = folder_path(FOLDER_STATE);

	format(writable, fd, false, folder);
}

void scratch_create_lasting(const struct strings *writable, const char *path, uint64_t size)
{
	AUTO_CLOSE int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd >= 0)
		write_in_place(fd);
	set_size(fd, size, true, path);
	format(writable, fd, true, path);
}

int scratch_open_lasting(const char *path)
{
	int fd = open(path, O_RDWR | O_CLOEXEC);

	if (fd < 0 || flock(fd, LOCK_EX) < 0)
		die("cannot open the disk %s: %m; 'hutch reset' gives a VM a new one", path);
	return fd;
}
