#include "base/jail/jail.h"

#include <fcntl.h>
#include <libgen.h>
#include <linux/capability.h>
#include <linux/landlock.h>
#include <linux/magic.h>
#include <linux/securebits.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#include "base/io.h"
#include "base/jail/spawn.h"
#include "base/log.h"

/* Any folder will do to hold the new root, if nothing that a child binds lies beneath it. */
#define STAGING "/proc/fs"

/* From <linux/mount.h>, which clashes with the <sys/mount.h> of some C libraries. */
struct mount_change {
	uint64_t set, clear, propagation, user_namespace;
};

enum {
	CHANGE_READ_ONLY = 1,
	CHANGE_NO_SETID = 2,
	CHANGE_NO_DEVICES = 4,
	CHANGE_NO_EXECUTE = 8,
};

#define LANDLOCK_READ (LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR)
#define LANDLOCK_ABI_2_RIGHTS (BIT(14) - 1)
#define LANDLOCK_NEVER \
	(LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_BLOCK)
#define LANDLOCK_FILE_RIGHTS \
	(LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_WRITE_FILE)

static const struct {
	uint64_t mount;
	uint64_t landlock;
} accesses[] = {
	[JAIL_READ] = { CHANGE_READ_ONLY | CHANGE_NO_EXECUTE | CHANGE_NO_DEVICES, LANDLOCK_READ },
	[JAIL_EXECUTE] = { CHANGE_READ_ONLY | CHANGE_NO_DEVICES,
			   LANDLOCK_READ | LANDLOCK_ACCESS_FS_EXECUTE },
	[JAIL_WRITE] = { CHANGE_NO_EXECUTE | CHANGE_NO_DEVICES,
			 LANDLOCK_ABI_2_RIGHTS & ~LANDLOCK_NEVER },
	[JAIL_DEVICE] = { CHANGE_READ_ONLY | CHANGE_NO_EXECUTE,
			  LANDLOCK_READ | LANDLOCK_ACCESS_FS_WRITE_FILE },
};

/* Memory, time, signals and plain I/O on descriptors that the process already has. */
static const struct jail_call common_calls[] = {
	JAIL_ALLOW(read),
	JAIL_ALLOW(write),
	JAIL_ALLOW(readv),
	JAIL_ALLOW(writev),
	JAIL_ALLOW(close),
	JAIL_ALLOW(poll),
	JAIL_ALLOW(ppoll),
	JAIL_ALLOW_IF(fcntl, 1, F_GETFL),
	JAIL_ALLOW_IF(fcntl, 1, F_SETFL),
	JAIL_ALLOW_IF(fcntl, 1, F_GETFD),
	JAIL_ALLOW_IF(fcntl, 1, F_SETFD),
	JAIL_ALLOW(brk),
	{ SCMP_SYS(mmap), 2, PROT_EXEC, 0 },
	{ SCMP_SYS(mprotect), 2, PROT_EXEC, 0 },
	JAIL_ALLOW(mremap),
	JAIL_ALLOW(munmap),
	JAIL_ALLOW(madvise),
	JAIL_ALLOW(futex),
	JAIL_ALLOW(getrandom),
	JAIL_ALLOW(getpid),
	JAIL_ALLOW(gettid),
	JAIL_ALLOW(clock_gettime),
	JAIL_ALLOW(gettimeofday),
	JAIL_ALLOW(rt_sigaction),
	JAIL_ALLOW(rt_sigprocmask),
	JAIL_ALLOW(rt_sigreturn),
	JAIL_ALLOW(restart_syscall),
	JAIL_ALLOW(exit),
	JAIL_ALLOW(exit_group),
	JAIL_END,
};

/* clone3 hides its flags from seccomp. The C library falls back to clone when it gets ENOSYS. */
const struct jail_call jail_thread_calls[] = {
	{ SCMP_SYS(clone), 0,
	  CLONE_THREAD | CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP,
	  CLONE_THREAD },
	JAIL_ALLOW(set_robust_list),
	JAIL_ALLOW(rseq),
	JAIL_ALLOW(sched_getaffinity),
	JAIL_END,
};

/* ABI 1 forbids every rename across folders, so it is no use to a file server. */
bool jail_has_landlock(void)
{
	return syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION) >= 2;
}

static int open_landlock(void)
{
	struct landlock_ruleset_attr ruleset = { .handled_access_fs = LANDLOCK_ABI_2_RIGHTS };

	if (!jail_has_landlock())
		return -1;

	int fd = (int)syscall(SYS_landlock_create_ruleset, &ruleset, sizeof(ruleset), 0);

	if (fd < 0)
		die("cannot create a Landlock ruleset: %m");
	return fd;
}

static void grant(struct jail *jail, const char *path, uint64_t rights)
{
	AUTO_CLOSE int fd = open(path, O_PATH | O_CLOEXEC);
	struct landlock_path_beneath_attr rule = { .allowed_access = rights, .parent_fd = fd };

	if (jail->landlock >= 0 && syscall(SYS_landlock_add_rule, jail->landlock,
					   LANDLOCK_RULE_PATH_BENEATH, &rule, 0) < 0)
		die("cannot add a Landlock rule for %s: %m", path);
}

static void restrict_mount(const char *path, unsigned flags, uint64_t restrictions)
{
	struct mount_change change = { .set = restrictions | CHANGE_NO_SETID };

	if (syscall(SYS_mount_setattr, AT_FDCWD, path, flags, &change, sizeof(change)) < 0)
		die("cannot restrict the mount at %s: %m; hutch needs Linux 5.15 or later", path);
}

void jail_begin(struct jail *jail)
{
	if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
	    mount("jail", STAGING, "tmpfs", 0, "size=16m,mode=755") < 0 || chdir(STAGING) < 0)
		spawn_die_without_namespaces("mount in a user namespace");
	umask(0);
	jail->landlock = open_landlock();
}

/*
 * eCryptfs lists a folder by opening the encrypted one beneath it, which Landlock judges by its own
 * path. The jail has no mount of that, nor of anything else that this lets it list.
 */
static void allow_for_ecryptfs(struct jail *jail, const char *folder)
{
	struct statfs status;

	if (statfs(folder, &status) == 0 && status.f_type == ECRYPTFS_SUPER_MAGIC)
		grant(jail, "/", LANDLOCK_ACCESS_FS_READ_DIR);
}

void jail_bind(struct jail *jail, const char *source, const char *target, enum jail_access kind)
{
	AUTO_FREE char *parent = xstrdup(target);
	uint64_t rights = accesses[kind].landlock;
	struct stat status;

	if (stat(source, &status) < 0)
		die("cannot reach %s from the jail: %m; check the permissions of its folders",
		    source);

	bool folder = S_ISDIR(status.st_mode);

	if (!make_folders(folder ? target : dirname(parent), 0755) ||
	    (!folder && access(target, F_OK) < 0 && !write_file(target, "", 0, 0644)) ||
	    mount(source, target, NULL, MS_BIND | MS_REC, NULL) < 0)
		die("cannot mount %s in the jail: %m", source);
	restrict_mount(target, AT_RECURSIVE, accesses[kind].mount);
	grant(jail, target, folder ? rights : rights & LANDLOCK_FILE_RIGHTS);
	if (folder)
		allow_for_ecryptfs(jail, target);
}

void jail_add_scratch(struct jail *jail, const char *target, uint64_t size)
{
	AUTO_FREE char *options = xformat("size=%llu,mode=777", (unsigned long long)size);

	if (!make_folders(target, 0755) || mount("scratch", target, "tmpfs", 0, options) < 0)
		die("cannot mount a scratch folder in the jail: %m");
	restrict_mount(target, 0, accesses[JAIL_WRITE].mount);
	grant(jail, target, accesses[JAIL_WRITE].landlock);
}

void jail_bind_libraries(struct jail *jail)
{
	static const char *const paths[] = { "/lib",	   "/lib64",	     "/usr/lib",
					     "/usr/lib64", "/usr/local/lib", "/etc/ld.so.cache" };

	FOR_EACH(path, paths)
		if (access(*path, F_OK) == 0)
			jail_bind(jail, *path, *path + 1, JAIL_EXECUTE);
}

void jail_enter(struct jail *jail)
{
	restrict_mount(".", 0, accesses[JAIL_READ].mount);
	grant(jail, ".", accesses[JAIL_READ].landlock);
	if (syscall(SYS_pivot_root, ".", ".") < 0 || umount2(".", MNT_DETACH) < 0 || chdir("/") < 0)
		die("cannot enter the jail: %m");
}

static void drop_privileges(const struct jail_privileges *privileges)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[2] = {
		{ .effective = privileges->capabilities, .permitted = privileges->capabilities },
	};
	uid_t uid = privileges->uid;
	gid_t gid = privileges->gid;

	/* With these bits neither exec nor a change of user touches the capabilities. */
	if (prctl(PR_SET_SECUREBITS, SECBIT_NOROOT | SECBIT_NOROOT_LOCKED | SECBIT_NO_SETUID_FIXUP |
					     SECBIT_NO_SETUID_FIXUP_LOCKED) < 0 ||
	    setresgid(gid, gid, gid) < 0 || setresuid(uid, uid, uid) < 0 ||
	    syscall(SYS_capset, &header, sets) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		die("cannot drop privileges: %m");

	/* A change of user clears the signal, and the supervisor may have died in between. */
	struct pollfd supervisor = { .fd = CHILD_REPORT_FD };

	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || poll(&supervisor, 1, 0) != 0)
		die("the supervisor is gone");
}

static void limit_memory(uint64_t size)
{
	struct rlimit data;

	if (getrlimit(RLIMIT_DATA, &data) < 0)
		die("cannot read the limit on memory: %m");
	data.rlim_cur = data.rlim_max = MIN(data.rlim_cur, size);
	if (setrlimit(RLIMIT_DATA, &data) < 0)
		die("cannot limit memory: %m");
}

static void set_limits(unsigned descriptors)
{
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files) < 0)
		die("cannot read the limit on open files: %m");
	files.rlim_cur = files.rlim_max;
	if (setrlimit(RLIMIT_NOFILE, &files) < 0 || setrlimit(RLIMIT_CORE, &(struct rlimit){}) < 0)
		die("cannot set resource limits: %m");
	/* Once there are threads, each growth of the table of descriptors stalls for some 30 ms. */
	close(fcntl(STDERR_FILENO, F_DUPFD, (int)MIN(descriptors, files.rlim_cur - 1)));
}

static const struct jail_call revoking_calls[] = { JAIL_ALLOW(seccomp), JAIL_END };

static void add_calls(scmp_filter_ctx filter, uint32_t action, const struct jail_call *const *lists)
{
	for (; lists && *lists; lists++)
		for (const struct jail_call *call = *lists; call->number != __NR_SCMP_ERROR;
		     call++) {
			struct scmp_arg_cmp test = { call->argument, SCMP_CMP_MASKED_EQ, call->mask,
						     call->value };

			/* This architecture lacks it, and the list has what stands in. */
			if (call->number < 0)
				continue;
			errno = -seccomp_rule_add_array(filter, action, call->number,
							call->mask ? 1 : 0, &test);
			if (errno)
				die("cannot filter system call %d: %m", call->number);
		}
}

/* The process has no new privileges already. */
static scmp_filter_ctx begin_filter(uint32_t otherwise)
{
	scmp_filter_ctx filter = seccomp_init(otherwise);

	if (!filter || seccomp_attr_set(filter, SCMP_FLTATR_CTL_NNP, 0) < 0 ||
	    seccomp_attr_set(filter, SCMP_FLTATR_CTL_TSYNC, 1) < 0)
		die("cannot create a seccomp filter");
	return filter;
}

static void load_filter(scmp_filter_ctx filter)
{
	errno = -seccomp_load(filter);
	if (errno)
		die("cannot load the seccomp filter: %m");
	seccomp_release(filter);
}

/* ENOSYS and not death, so that a newer library can try a newer call and fall back. */
static void filter_calls(const struct jail_privileges *privileges)
{
	scmp_filter_ctx filter = begin_filter(SCMP_ACT_ERRNO(ENOSYS));

	add_calls(filter, SCMP_ACT_ALLOW, privileges->calls);
	add_calls(filter, SCMP_ACT_ALLOW, privileges->for_now);
	add_calls(filter, SCMP_ACT_ALLOW,
		  (const struct jail_call *const[]){
			  common_calls, privileges->for_now ? revoking_calls : NULL, NULL });
	load_filter(filter);
}

void jail_revoke(const struct jail_call *const *lists)
{
	scmp_filter_ctx filter = begin_filter(SCMP_ACT_ALLOW);

	add_calls(filter, SCMP_ACT_ERRNO(ENOSYS), lists);
	add_calls(filter, SCMP_ACT_ERRNO(ENOSYS),
		  (const struct jail_call *const[]){ revoking_calls, NULL });
	load_filter(filter);
}

void jail_lock(struct jail *jail, const struct jail_privileges *privileges)
{
	set_limits(privileges->descriptors);
	if (privileges->memory)
		limit_memory(privileges->memory);
	drop_privileges(privileges);
	if (jail->landlock >= 0 && syscall(SYS_landlock_restrict_self, jail->landlock, 0) < 0)
		die("cannot apply the Landlock ruleset: %m");
	close_fd(&jail->landlock);
	filter_calls(privileges);
}
