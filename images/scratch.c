#include "images/scratch.h"

#include <fcntl.h>

#include "base/folders.h"
#include "base/io.h"
#include "base/log.h"
#include "base/program.h"
#include "base/text.h"
#include "policy/trusted.h"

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

int scratch_create(const char *workspace, uint64_t size)
{
	AUTO_FREE char *folder = folder_path(FOLDER_STATE);
	AUTO_FREE char *program = program_find(workspace, "mke2fs");
	AUTO_BUFFER struct buffer output = {};
	int fd = make_folders(folder, 0700) ? open_nameless(folder) : -1;

	if (fd < 0 || ftruncate(fd, (off_t)size) < 0)
		die("cannot create the scratch disk in %s: %m; make room, try a smaller --disk, or "
		    "set %s",
		    folder, folder_variable(FOLDER_STATE));
	if (!program)
		die("cannot find mke2fs; install e2fsprogs");

	/* It never has to survive a crash, so it has no journal and no spare superblocks. */
	char *const argv[] = {
		program,
		"-q",
		"-F",
		"-t",
		"ext4",
		"-b",
		"4096",
		"-m",
		"0",
		"-O",
		"^has_journal,^resize_inode,sparse_super2",
		"-E",
		"lazy_itable_init=1,nodiscard,num_backup_sb=0,root_owner=0:0",
		PROGRAM_FILE,
		NULL,
	};

	if (!program_run(argv, (char *[]){ NULL }, fd, true, &output))
		die("cannot format the scratch disk in %s: %s; make room there, or set %s", folder,
		    text_trim(output.data), folder_variable(FOLDER_STATE));
	return fd;
}
