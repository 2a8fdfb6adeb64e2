#include <sys/mount.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/log.h"
#include "guest-init/init.h"

#define PLAIN (MS_NOSUID | MS_NODEV | MS_NOEXEC)
#define SHARES "/run/hutch"

struct mount {
	const char *source, *target, *type;
	unsigned long flags;
	const char *options;
};

static const struct mount disks[] = {
	{ "dev", "/dev", "devtmpfs", MS_NOSUID, NULL },
	{ "/dev/vda", "/image", "squashfs", MS_RDONLY, NULL },
	{ "/dev/vdb", "/scratch", "ext4", MS_NOATIME, "noinit_itable,no_prefetch_block_bitmaps" },
};

static const struct mount overlay = {
	"root",
	"/new",
	"overlay",
	MS_NOATIME,
	"lowerdir=/image,upperdir=/scratch/upper,workdir=/scratch/work,redirect_dir=on",
};

static const struct mount kernel_mounts[] = {
	{ "dev", "/dev", "devtmpfs", MS_NOSUID, NULL },
	{ "devpts", "/dev/pts", "devpts", MS_NOSUID | MS_NOEXEC, "gid=5,mode=620,ptmxmode=666" },
	{ "shm", "/dev/shm", "tmpfs", MS_NOSUID | MS_NODEV, NULL },
	{ "mqueue", "/dev/mqueue", "mqueue", PLAIN, NULL },
	{ "proc", "/proc", "proc", PLAIN, NULL },
	{ "sys", "/sys", "sysfs", PLAIN, NULL },
	{ "cgroup", "/sys/fs/cgroup", "cgroup2", PLAIN, NULL },
	{ "run", "/run", "tmpfs", MS_NOSUID | MS_NODEV, "mode=755" },
};

static const struct {
	const char *name, *target;
} links[] = {
	{ "/dev/fd", "/proc/self/fd" },
	{ "/dev/stdin", "/proc/self/fd/0" },
	{ "/dev/stdout", "/proc/self/fd/1" },
	{ "/dev/stderr", "/proc/self/fd/2" },
};

static void mount_one(const struct mount *entry)
{
	if (!make_folders(entry->target, 0755) ||
	    mount(entry->source, entry->target, entry->type, entry->flags, entry->options) < 0)
		die("cannot mount %s on %s: %m", entry->source, entry->target);
}

void mount_root(void)
{
	FOR_EACH(disk, disks)
		mount_one(disk);
	if (mkdir("/scratch/upper", 0755) < 0 || mkdir("/scratch/work", 0755) < 0)
		die("cannot write to the scratch disk: %m");
	mount_one(&overlay);
	if (chdir(overlay.target) < 0 || mount(".", "/", NULL, MS_MOVE, NULL) < 0 ||
	    chroot(".") < 0)
		die("cannot switch to the image: %m");
	FOR_EACH(entry, kernel_mounts)
		mount_one(entry);
	FOR_EACH(link, links)
		if (symlink(link->target, link->name) < 0)
			die("cannot create %s: %m", link->name);
	if (mkdir("/run/lock", 0) < 0 || chmod("/run/lock", 01777) < 0)
		die("cannot create /run/lock: %m");
}

/* The image's /root is closed to the task's user, and a workspace may lie beneath it. */
static void open_path_to(const char *path)
{
	AUTO_FREE char *folder = xstrdup(path);
	struct stat status;

	for (char *slash; (slash = strrchr(folder, '/')) && slash > folder;) {
		*slash = '\0';
		if (stat(folder, &status) == 0 && !(status.st_mode & S_IXOTH))
			chmod(folder, status.st_mode | S_IROTH | S_IXOTH | S_IRGRP | S_IXGRP);
	}
}

static void give_folders(const struct task *task)
{
	AUTO_FREE char *folder = xstrdup(task->workspace);

	if (!make_folders(folder, 0755))
		die("cannot create %s: %m", folder);
	for (char *slash; (slash = strrchr(folder, '/')) &&
			  (size_t)(slash - folder) >= strlen(task->own_from);) {
		*slash = '\0';
		if (chown(folder, task->start.uid, task->start.gid) < 0)
			die("cannot give %s to the user: %m", folder);
	}
}

static void mount_share(const char *name, const char *path)
{
	AUTO_FREE char *source = xformat(SHARES "/%s", name);
	struct stat status;

	if (stat(source, &status) < 0)
		die("cannot reach the share for %s: %m", path);
	if (access(path, F_OK) < 0 && !S_ISDIR(status.st_mode))
		system_put_file(path, "", 0);
	if ((S_ISDIR(status.st_mode) && !make_folders(path, 0755)) ||
	    mount(source, path, NULL, MS_BIND, NULL) < 0)
		die("cannot mount %s: %m", path);
	open_path_to(path);
}

/* The host sends a folder before any share that lies beneath it. */
void mount_shares(const struct task *task)
{
	mount_one(&(struct mount){ GUEST_FS_TAG, SHARES, "virtiofs", MS_NOSUID | MS_NODEV, NULL });
	if (task->own_from)
		give_folders(task);
	for (size_t i = 0; i + 1 < task->shares.count; i += 2)
		mount_share(task->shares.items[i], task->shares.items[i + 1]);
}
