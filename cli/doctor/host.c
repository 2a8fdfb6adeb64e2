/* Whether this machine has what hutch needs, and the fix where it does not. */
#include <libgen.h>
#include <stdio.h>
#include <sys/statvfs.h>
#include <sys/wait.h>

#include "base/io.h"
#include "base/jail/jail.h"
#include "base/log.h"
#include "cli/doctor/checkup.h"
#include "images/builtin.h"
#include "images/scratch.h"
#include "images/snapshots.h"
#include "images/store.h"
#include "policy/trusted.h"
#include "protocol/children.h"
#include "protocol/folders.h"
#include "supervisor/authorities.h"
#include "supervisor/kvm_advice.h"
#include "vmm/machine.h"

#define ENOUGH_SPACE (4 * GIB)
#define LEAST_SPACE (256 * MIB)

/* Runs a step of hutch's own in another process, where it can die with its usual advice. */
static void attempt(struct checkup *checkup, const char *subject, void (*step)(void),
		    const char *success)
{
	AUTO_BUFFER struct buffer complaint = {};
	int ends[2], status;

	make_pipe(ends);
	fflush(stdout);

	pid_t pid = fork();

	if (pid < 0)
		die("cannot start a process: %m");
	if (pid == 0) {
		dup2(ends[1], STDERR_FILENO);
		step();
		_exit(EXIT_SUCCESS);
	}
	close(ends[1]);
	read_to_end(ends[0], MIB, &complaint);
	close(ends[0]);
	if (waitpid(pid, &status, 0) == pid && status == 0) {
		checkup_tell(checkup, HEALTH_OK, subject, "%s", success);
		return;
	}

	AUTO_STRINGS struct strings lines = {};

	strings_add_split(&lines, complaint.data ?: "", "\n");
	for (size_t i = 0; i < lines.count; i++)
		checkup_tell(checkup, HEALTH_FAILED, subject, "%s",
			     after_prefix(lines.items[i], "hutch: ") ?: lines.items[i]);
	if (lines.count == 0)
		checkup_tell(checkup, HEALTH_FAILED, subject, "the check crashed");
}

static void try_jail(void)
{
	AUTO_BUFFER struct buffer output = {};
	struct spawn trial = child_prepare(CHILD_TRIAL, "", 0);

	spawn_reserve_fds();
	if (spawn_to_end(&trial, &output))
		return;
	write_all(STDERR_FILENO, output.data, output.size);
	_exit(EXIT_HUTCH);
}

static void find_guest(void)
{
	free(builtin_kernel());
	free(builtin_image_file(IMAGE_ROOT_NAME));
}

/* The device is never opened, and is not even looked at unless the CPU can back it. */
static void check_virtualization(struct checkup *checkup)
{
	if (!machine_has_virtualization()) {
		checkup_tell(checkup, HEALTH_WARNING, "cpu",
			     ARCH_LACKS_KVM
			     ", so tasks use the slow emulated engine; turn "
			     "virtualization on in the firmware or the outer hypervisor");
		return;
	}

	int error = access("/dev/kvm", R_OK | W_OK) < 0 ? errno : 0;
	AUTO_FREE char *advice = error ? kvm_advise("/dev/kvm", error) : NULL;

	checkup_tell(checkup, HEALTH_OK, "cpu", "has hardware virtualization");
	if (error)
		checkup_tell(checkup, HEALTH_FAILED, "/dev/kvm", "%s; %s", strerror(error), advice);
	else
		checkup_tell(checkup, HEALTH_OK, "/dev/kvm", "can be read and written");
}

static void check_landlock(struct checkup *checkup)
{
	if (jail_has_landlock())
		checkup_tell(checkup, HEALTH_OK, "landlock", "backs up the jails");
	else
		checkup_tell(checkup, HEALTH_WARNING, "landlock",
			     "missing, so the jails have one layer less; it takes Linux 5.19 or "
			     "later, with landlock in the lsm= boot parameter");
}

static void check_programs(struct checkup *checkup)
{
	const struct {
		const char *name, *package, *user;
		bool needed;
	} programs[] = {
		{ "mke2fs", "e2fsprogs", "every VM", true },
		{ ARCH_QEMU_PROGRAM, ARCH_QEMU_PACKAGE, "the emulated engine",
		  !machine_has_virtualization() },
		{ "git", "git", "--worktree" },
		{ "ssh-keygen", "openssh-client", "--ssh-host" },
		{ "skopeo", "skopeo", "pulling images" },
	};

	FOR_EACH(program, programs) {
		AUTO_FREE char *path = program_find(&(struct strings){}, program->name);

		if (path)
			checkup_tell(checkup, HEALTH_OK, program->name, "%s", path);
		else
			checkup_tell(checkup, program->needed ? HEALTH_FAILED : HEALTH_WARNING,
				     program->name,
				     "missing, and %s needs it; install the package %s",
				     program->user, program->package);
	}
}

static void check_authorities(struct checkup *checkup)
{
	AUTO_BUFFER struct buffer pem = {};

	authorities_collect_of_host(&(struct policy){}, NULL, &pem);
	checkup_tell(checkup, pem.size ? HEALTH_OK : HEALTH_WARNING, "authorities", "%s",
		     pem.size ? "the host's certificates were found" : AUTHORITIES_ADVICE);
}

/* The folder may not exist yet, so this looks at the nearest one that does. */
static void check_folder(struct checkup *checkup, const char *subject, enum folder kind)
{
	AUTO_FREE char *path = folder_path(kind), *copy = xstrdup(path);
	const char *variable = folder_variable(kind);
	char *nearest = copy;
	struct statvfs disk;

	while (access(nearest, F_OK) < 0 && errno == ENOENT)
		nearest = dirname(nearest);
	if (access(nearest, W_OK | X_OK) < 0 || statvfs(nearest, &disk) < 0) {
		checkup_tell(checkup, HEALTH_FAILED, subject,
			     "cannot write to %s: %s; mend that, or set %s", nearest,
			     strerror(errno), variable);
		return;
	}

	uintmax_t space = disk.f_bavail * disk.f_frsize;

	if (space < ENOUGH_SPACE)
		checkup_tell(checkup, space < LEAST_SPACE ? HEALTH_FAILED : HEALTH_WARNING, subject,
			     "only %ju MiB free in %s; run 'hutch prune', or set %s",
			     (uintmax_t)(space / MIB), path, variable);
	else
		checkup_tell(checkup, HEALTH_OK, subject, "%ju GiB free in %s",
			     (uintmax_t)(space / GIB), path);
	if (!scratch_suits(nearest))
		checkup_tell(checkup, HEALTH_FAILED, subject,
			     "%s has no sparse files, as on eCryptfs; set %s to a folder on "
			     "another file system",
			     nearest, variable);
}

static void check_snapshots(struct checkup *checkup)
{
	AUTO_CLOSE int fd = snapshots_create();

	if (fd < 0)
		checkup_tell(checkup, HEALTH_WARNING, "snapshots",
			     "none can be made, as on NFS, so each task boots: %s; set %s to a "
			     "local folder",
			     strerror(errno), folder_variable(FOLDER_CACHE));
}

void checkup_inspect_host(struct checkup *checkup)
{
	check_virtualization(checkup);
	attempt(checkup, "namespaces", try_jail, "a process can be jailed");
	check_landlock(checkup);
	attempt(checkup, "guest", find_guest, "the kernel and the image are there");
	check_programs(checkup);
	check_authorities(checkup);
	check_folder(checkup, "scratch disks", FOLDER_STATE);
	check_folder(checkup, "images and VMs", FOLDER_DATA);
	if (machine_has_virtualization())
		check_snapshots(checkup);
}
