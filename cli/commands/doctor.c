/* hutch doctor: whether this machine has what hutch needs, and the fix where it does not. */
#include <libgen.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/statvfs.h>
#include <sys/wait.h>

#include "base/io.h"
#include "base/jail/jail.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "images/builtin.h"
#include "images/store.h"
#include "policy/trusted.h"
#include "protocol/children.h"
#include "protocol/folders.h"
#include "supervisor/launch.h"
#include "vmm/machine.h"

#define ENOUGH_SPACE (4 * GIB)
#define LEAST_SPACE (256 * MIB)

static const struct usage usage = {
	"usage: hutch doctor\n\n"
	"Checks that this machine can run tasks, and says how to fix what is missing.\n"
	"The exit status is 1 if a check fails; a warning only costs speed or a feature.\n\n"
	"  hutch doctor\n"
};

enum health {
	HEALTH_OK,
	HEALTH_WARNING,
	HEALTH_FAILED
};

PRINTF(3) static enum health tell(enum health health, const char *subject, const char *format, ...)
{
	static const char *const words[] = { "ok", "warning", "FAILED" };
	char text[2 * PATH_MAX], safe[sizeof(text)];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	text_escape(safe, sizeof(safe), text);
	printf("%-8s %-19s %s\n", words[health], subject, safe);
	return health;
}

/* Runs a step of hutch's own in another process, where it can die with its usual advice. */
static enum health attempt(const char *subject, void (*step)(void), const char *success)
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
	if (waitpid(pid, &status, 0) == pid && status == 0)
		return tell(HEALTH_OK, subject, "%s", success);

	AUTO_STRINGS struct strings lines = {};

	strings_add_split(&lines, complaint.data ?: "", "\n");
	for (size_t i = 0; i < lines.count; i++)
		tell(HEALTH_FAILED, subject, "%s",
		     after_prefix(lines.items[i], "hutch: ") ?: lines.items[i]);
	return lines.count ? HEALTH_FAILED : tell(HEALTH_FAILED, subject, "the check crashed");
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
static enum health check_virtualization(void)
{
	if (!machine_has_virtualization())
		return tell(HEALTH_WARNING, "cpu",
			    ARCH_LACKS_KVM
			    ", so tasks use the slow emulated engine; turn virtualization on in "
			    "the firmware or the outer hypervisor");
	tell(HEALTH_OK, "cpu", "has hardware virtualization");
	if (access("/dev/kvm", R_OK | W_OK) < 0)
		return tell(HEALTH_FAILED, "/dev/kvm", "%m; %s", launch_kvm_advice(errno));
	return tell(HEALTH_OK, "/dev/kvm", "can be read and written");
}

static enum health check_landlock(void)
{
	if (jail_has_landlock())
		return tell(HEALTH_OK, "landlock", "backs up the jails");
	return tell(HEALTH_WARNING, "landlock",
		    "missing, so the jails have one layer less; it takes Linux 5.19 or later, with "
		    "landlock in the lsm= boot parameter");
}

static enum health check_programs(void)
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
	enum health worst = HEALTH_OK;

	FOR_EACH(program, programs) {
		AUTO_FREE char *path = program_find(&(struct strings){}, program->name);
		enum health lack = program->needed ? HEALTH_FAILED : HEALTH_WARNING;

		if (path) {
			tell(HEALTH_OK, program->name, "%s", path);
			continue;
		}
		tell(lack, program->name, "missing, and %s needs it; install the package %s",
		     program->user, program->package);
		worst = MAX(worst, lack);
	}
	return worst;
}

/* The folder may not exist yet, so this looks at the nearest one that does. */
static enum health check_folder(const char *subject, enum folder kind)
{
	AUTO_FREE char *path = folder_path(kind), *copy = xstrdup(path);
	const char *variable = folder_variable(kind);
	char *nearest = copy;
	struct statvfs disk;

	while (access(nearest, F_OK) < 0 && errno == ENOENT)
		nearest = dirname(nearest);
	if (access(nearest, W_OK | X_OK) < 0 || statvfs(nearest, &disk) < 0)
		return tell(HEALTH_FAILED, subject, "cannot write to %s: %m; mend that, or set %s",
			    nearest, variable);

	uint64_t space = disk.f_bavail * disk.f_frsize;

	if (space >= ENOUGH_SPACE)
		return tell(HEALTH_OK, subject, "%llu GiB free in %s",
			    (unsigned long long)(space / GIB), path);
	return tell(space < LEAST_SPACE ? HEALTH_FAILED : HEALTH_WARNING, subject,
		    "only %llu MiB free in %s; run 'hutch prune', or set %s",
		    (unsigned long long)(space / MIB), path, variable);
}

int doctor_main(char **arguments)
{
	bool failed = false;

	if (*arguments)
		flags_want_name(&usage, arguments, "'hutch doctor' takes no arguments");
	failed |= check_virtualization() == HEALTH_FAILED;
	failed |= attempt("namespaces", try_jail, "a process can be jailed") == HEALTH_FAILED;
	failed |= check_landlock() == HEALTH_FAILED;
	failed |=
		attempt("guest", find_guest, "the kernel and the image are there") == HEALTH_FAILED;
	failed |= check_programs() == HEALTH_FAILED;
	failed |= check_folder("scratch disks", FOLDER_STATE) == HEALTH_FAILED;
	failed |= check_folder("images and VMs", FOLDER_DATA) == HEALTH_FAILED;
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
