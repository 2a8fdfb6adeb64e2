#include <fcntl.h>
#include <linux/blkpg.h>
#include <linux/loop.h>
#include <sys/fsuid.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "base/disk.h"
#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "guest-init/init.h"

#define PLAIN (MS_NOSUID | MS_NODEV | MS_NOEXEC)

struct mount {
	const char *source, *target, *type;
	unsigned long flags;
	const char *options;
};

#define NEW_ROOT "/new"

static const struct mount kernel_mounts[] = {
	{ "dev", "/dev", "devtmpfs", MS_NOSUID, NULL },
	{ "devpts", "/dev/pts", "devpts", MS_NOSUID | MS_NOEXEC, "gid=5,mode=620,ptmxmode=666" },
	{ "shm", "/dev/shm", "tmpfs", MS_NOSUID | MS_NODEV, NULL },
	{ "mqueue", "/dev/mqueue", "mqueue", PLAIN, NULL },
	{ "proc", "/proc", "proc", PLAIN, NULL },
	{ "sys", "/sys", "sysfs", PLAIN, NULL },
	{ "cgroup", "/sys/fs/cgroup", "cgroup2", PLAIN, NULL },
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

static size_t count_images(const struct guest_boot *boot)
{
	size_t count = 1;

	while (count < GUEST_IMAGE_LIMIT && boot->image_sectors[count])
		count++;
	return count;
}

static void add_partition(int number, uint64_t first, uint64_t sectors)
{
	AUTO_CLOSE int disk = open("/dev/vda", O_RDONLY | O_CLOEXEC);
	struct blkpg_partition part = { (long long)(first * S_BLKSIZE),
					(long long)(sectors * S_BLKSIZE), number };
	struct blkpg_ioctl_arg request = { BLKPG_ADD_PARTITION, 0, sizeof(part), &part };

	if (ioctl(disk, BLKPG, &request) < 0)
		die("cannot find the image's layers: %m");
}

static void mount_images(const struct guest_boot *boot)
{
	size_t count = count_images(boot);
	uint64_t first = 0;

	for (size_t i = 0; i < count; first += boot->image_sectors[i++]) {
		AUTO_FREE char *device = xformat(count > 1 ? "/dev/vda%zu" : "/dev/vda", i + 1);
		AUTO_FREE char *folder = xformat(IMAGES "/%zu", i);

		if (count > 1)
			add_partition((int)i + 1, first, boot->image_sectors[i]);
		mount_one(&(struct mount){ device, folder, "squashfs", MS_RDONLY, NULL });
	}
}

void mount_system(const struct guest_boot *boot)
{
	FOR_EACH(entry, kernel_mounts)
		mount_one(entry);
	FOR_EACH(link, links)
		if (symlink(link->target, link->name) < 0)
			die("cannot create %s: %m", link->name);
	mount_images(boot);
}

/* This runs before anything that an earlier task could have changed. */
static void prepare_disk(enum guest_disk disk)
{
	static const char *const wiped[] = { "/scratch/upper", "/scratch/work", "/scratch/docker" };

	mount_one(&(struct mount){ "/dev/vdb", "/scratch", "ext4", MS_NOATIME,
				   disk == GUEST_DISK_SCRATCH
					   ? "noinit_itable,no_prefetch_block_bitmaps"
					   : "noinit_itable,discard" });
	FOR_EACH(folder, wiped)
		if (disk == GUEST_DISK_CACHES && !disk_remove(*folder))
			die("cannot wipe what the last task left: %m; remove the caches with "
			    "'hutch image prune --all'");
	if (!make_folders("/scratch/upper", 0755) || !make_folders("/scratch/work", 0755))
		die("cannot write to the scratch disk: %m");
}

static void mount_overlay(const struct guest_boot *boot)
{
	AUTO_STRINGS struct strings layers = {};

	for (size_t i = count_images(boot); i-- > 0;)
		strings_add_format(&layers, IMAGES "/%zu", i);

	AUTO_FREE char *lower = strings_join(&layers, ":");
	AUTO_FREE char *options = xformat(
		"lowerdir=%s,upperdir=/scratch/upper,workdir=/scratch/work,redirect_dir=on", lower);

	mount_one(&(struct mount){ "root", NEW_ROOT, "overlay", MS_NOATIME, options });
}

void mount_root(const struct guest_boot *boot)
{
	static const struct mount carried[] = {
		{ "/dev", NEW_ROOT "/dev", NULL, MS_MOVE },
		{ "/proc", NEW_ROOT "/proc", NULL, MS_MOVE },
		{ "/sys", NEW_ROOT "/sys", NULL, MS_MOVE },
		{ "run", NEW_ROOT "/run", "tmpfs", MS_NOSUID | MS_NODEV, "mode=755" },
		{ "/scratch", NEW_ROOT DISK_FOLDER, NULL, MS_MOVE },
	};

	prepare_disk((enum guest_disk)boot->disk);
	mount_overlay(boot);
	FOR_EACH(entry, carried)
		mount_one(entry);
	/* This program's, if it is not static. */
	if (access(GUEST_LIBRARIES, F_OK) == 0)
		mount_one(&(struct mount){ GUEST_LIBRARIES, NEW_ROOT GUEST_LIBRARIES, NULL,
					   MS_BIND });
	if (chdir(NEW_ROOT) < 0 || mount(".", "/", NULL, MS_MOVE, NULL) < 0 || chroot(".") < 0)
		die("cannot switch to the image: %m");
	if (mkdir("/run/lock", 0) < 0 || chmod("/run/lock", 01777) < 0)
		die("cannot create /run/lock: %m");
	if (mkdir("/tmp", 0) == 0)
		chmod("/tmp", 01777);
	/* fusermount does not unmount without it. */
	if (!make_folders("/etc", 0755) ||
	    (symlink("/proc/self/mounts", "/etc/mtab") < 0 && errno != EEXIST))
		die("cannot create /etc/mtab: %m");
}

void mount_make_shared(void)
{
	mount(NULL, "/", NULL, MS_REC | MS_SHARED, NULL);
}

void mount_from_disk(const char *name, const char *target)
{
	AUTO_FREE char *source = xformat(DISK_FOLDER "/%s", name);

	if (!make_folders(source, 0755))
		die("cannot create %s: %m", source);
	mount_one(&(struct mount){ source, target, NULL, MS_BIND });
}

/* `path`, and the folders above it as far as `top`. */
static void give_to_user(const struct task *task, const char *path, const char *top)
{
	AUTO_FREE char *folder = xstrdup(path);

	for (; *folder && strlen(folder) >= strlen(top); *strrchr(folder, '/') = '\0')
		if (chown(folder, task->start.uid, task->start.gid) < 0)
			die("cannot give %s to the user: %m", folder);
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
	if (!make_folders(task->workspace, 0755))
		die("cannot create %s: %m", task->workspace);
	give_to_user(task, task->workspace, task->own_from);
}

static void mount_over(const char *source, const char *path)
{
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

static void mount_share(const char *name, const char *path)
{
	AUTO_FREE char *source = xformat(SHARES "/%s", name);

	mount_over(source, path);
}

/* An earlier task on this disk may have left a symlink, or another kind of file, on the way. */
// NOLINTNEXTLINE(misc-no-recursion): once for each folder above it
static void clear_path(const char *path, bool is_folder)
{
	AUTO_FREE char *folder = path_folder(path);
	struct stat status;

	if (path_beneath(GUEST_HOME, folder) && !equal(folder, GUEST_HOME))
		clear_path(folder, true);
	if (lstat(path, &status) == 0 &&
	    (status.st_mode & S_IFMT) != (is_folder ? S_IFDIR : S_IFREG))
		disk_remove(path);
}

static bool is_shared(const char *path)
{
	struct stat status, shares;

	return stat(path, &status) == 0 && stat(SHARES, &shares) == 0 &&
	       status.st_dev == shares.st_dev;
}

static void mount_place(const struct task *task, const char *name, const char *path)
{
	AUTO_FREE char *source = xformat(SHARES "/%s", name), *folder = path_folder(path);
	struct stat status;

	clear_path(path, stat(source, &status) == 0 && S_ISDIR(status.st_mode));
	mount_over(source, path);
	if (path_beneath(GUEST_HOME, folder) && !is_shared(folder))
		give_to_user(task, folder, GUEST_HOME);
}

/* It may lie in one of the read-only places, whose owner cannot change. */
static void mount_note(const struct task *task)
{
	AUTO_FREE char *folder = path_folder(task->note_place);

	clear_path(task->note_place, false);
	if (path_beneath(GUEST_HOME, folder))
		system_make_own_folders(folder, task->start.uid, task->start.gid);
	mount_over(NOTE_FILE, task->note_place);
}

static void mount_image(const char *name, const char *path)
{
	AUTO_FREE char *source = xformat(SHARES "/%s", name);
	AUTO_CLOSE int control = open("/dev/loop-control", O_RDWR | O_CLOEXEC);
	AUTO_FREE char *device = xformat("/dev/loop%d", ioctl(control, LOOP_CTL_GET_FREE));
	AUTO_CLOSE int loop = open(device, O_RDONLY | O_CLOEXEC),
		       file = open(source, O_RDONLY | O_CLOEXEC);
	struct loop_config config = { .fd = (uint32_t)file, .info.lo_flags = LO_FLAGS_READ_ONLY };

	if (ioctl(loop, LOOP_CONFIGURE, &config) < 0)
		die("cannot attach the image for %s: %m", path);
	mount_one(&(struct mount){ device, path, "squashfs", MS_RDONLY | MS_NOSUID | MS_NODEV,
				   NULL });
}

/* The folder that it covers is made as the user, who owns all else in the workspace. */
static void mount_local(const struct task *task, const char *folder)
{
	AUTO_FREE char *name = xformat("local/%s", folder),
		       *path = path_join(task->workspace, folder);

	setfsgid(task->start.gid);
	setfsuid(task->start.uid);
	if (!make_folders(path, 0755))
		die("cannot create %s for --local: %m", path);
	setfsuid(0);
	setfsgid(0);
	mount_from_disk(name, path);
	give_to_user(task, path, path);
}

/* The host sends a folder before any share that lies beneath it. */
void mount_shares(const struct task *task)
{
	mount_one(&(struct mount){ GUEST_FS_TAG, SHARES, "virtiofs", MS_NOSUID | MS_NODEV, NULL });
	for (size_t i = 0; i + 1 < task->places.count; i += 2)
		mount_place(task, task->places.items[i], task->places.items[i + 1]);
	if (task->note_place)
		mount_note(task);
	for (size_t i = 0; i + 1 < task->images.count; i += 2)
		mount_image(task->images.items[i], task->images.items[i + 1]);
	if (task->own_from)
		give_folders(task);
	for (size_t i = 0; i + 1 < task->shares.count; i += 2)
		mount_share(task->shares.items[i], task->shares.items[i + 1]);
	for (size_t i = 0; i < task->local_folders.count; i++)
		mount_local(task, task->local_folders.items[i]);
}
