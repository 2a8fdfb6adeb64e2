#include "base/jail/spawn.h"

#include <fcntl.h>
#include <linux/close_range.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/io.h"
#include "base/log.h"

void spawn_reserve_fds(void)
{
	for (int fd = 0; fd <= CHILD_REPORT_FD; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
			die("cannot open /dev/null: %m");
}

int spawn_give(struct spawn *spawn, int fd)
{
	if (spawn->fd_count == ARRAY_SIZE(spawn->fds))
		die("too many descriptors for %s", spawn->name);
	spawn->fds[spawn->fd_count++] = fd;
	return fd;
}

void spawn_die_without_namespaces(const char *what)
{
	say("cannot %s: %m. hutch needs user namespaces to jail its processes.", what);
	die("On Ubuntu 24.04 that takes an AppArmor profile, from hutch's package or 'make setup'. "
	    "Elsewhere, check the sysctls user.max_user_namespaces and "
	    "kernel.unprivileged_userns_clone, and the seccomp profile if this is a container");
}

static bool write_process_file(pid_t pid, const char *name, const char *text)
{
	AUTO_FREE char *path = xformat("/proc/%d/%s", pid, name);

	return write_file(path, text, strlen(text), 0);
}

/* The user becomes root inside, because only root keeps its capabilities across exec. */
static bool map_ids(pid_t pid, const char *name, unsigned own, unsigned other)
{
	AUTO_FREE char *map =
		other ? xformat("0 %u 1\n%u %u 1\n", own, other, other) : xformat("0 %u 1\n", own);

	return write_process_file(pid, name, map);
}

NORETURN static void become_child(const struct spawn *spawn, int settings, int output, int report)
{
	sigset_t none;
	char go;

	/* The byte comes once the ids are mapped, and never if the parent is gone already. */
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || !read_all(report, &go, 1))
		_exit(EXIT_HUTCH);
	sigemptyset(&none);
	if (setsid() < 0 || sigprocmask(SIG_SETMASK, &none, NULL) < 0 ||
	    dup2(settings, CHILD_SETTINGS_FD) < 0 || dup2(output, STDOUT_FILENO) < 0 ||
	    dup2(output, STDERR_FILENO) < 0 || dup2(report, CHILD_REPORT_FD) < 0 ||
	    close_range(CHILD_REPORT_FD + 1, ~0U, CLOSE_RANGE_CLOEXEC) < 0)
		die("cannot prepare %s: %m; hutch needs Linux 5.15 or later", spawn->name);
	for (size_t i = 0; i < spawn->fd_count; i++)
		fcntl(spawn->fds[i], F_SETFD, 0);
	execve("/proc/self/exe", (char *[]){ (char *)spawn->name, NULL }, (char *[]){ NULL });
	die("cannot execute %s: %m", spawn->name);
}

/* Its ids are mapped through files in /proc, which are root's unless it is dumpable. */
static pid_t clone_into_namespaces(bool host_network)
{
	unsigned long flags = SIGCHLD | CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC |
			      CLONE_NEWUTS | (host_network ? 0 : CLONE_NEWNET);
	int dumpable = prctl(PR_GET_DUMPABLE);

	prctl(PR_SET_DUMPABLE, 1);

	pid_t pid = (pid_t)syscall(SYS_clone, flags, NULL, NULL, NULL, NULL);

	if (pid != 0 && dumpable == 0)
		prctl(PR_SET_DUMPABLE, 0);
	return pid;
}

static bool release(const struct spawn *spawn, pid_t pid, int report)
{
	if (map_ids(pid, "uid_map", geteuid(), spawn->other_uid) &&
	    write_process_file(pid, "setgroups", "deny") &&
	    map_ids(pid, "gid_map", getegid(), spawn->other_gid) && write_all(report, "", 1))
		return true;

	int error = errno;

	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
	errno = error;
	return false;
}

bool spawn_try(struct spawn *spawn, struct child *child)
{
	AUTO_CLOSE int settings =
		open_sealed_file("settings", spawn->settings, spawn->settings_size);
	int output[2] = { -1, -1 }, report[2] = { -1, -1 };
	bool prepared = settings >= 0 && pipe2(output, O_CLOEXEC) == 0 &&
			socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, report) == 0;
	AUTO_CLOSE int output_fd = output[0], report_fd = report[0];
	pid_t pid = prepared ? clone_into_namespaces(spawn->host_network) : -1;

	if (pid == 0) {
		close(report_fd);
		become_child(spawn, settings, output[1], report[1]);
	}
	close_fd(&output[1]);
	close_fd(&report[1]);
	for (size_t i = 0; i < spawn->fd_count; i++)
		close_fd(&spawn->fds[i]);
	if (pid < 0 || !release(spawn, pid, report_fd))
		return false;
	*child = (struct child){ spawn->name, pid, take_fd(&output_fd), take_fd(&report_fd) };
	return true;
}

struct child spawn_child(struct spawn *spawn)
{
	struct child child;

	if (spawn_try(spawn, &child))
		return child;
	if (errno == EAGAIN || errno == ENOMEM || errno == EMFILE || errno == ENFILE)
		die("cannot start %s: %m; check the limits on processes, memory and open files",
		    spawn->name);
	spawn_die_without_namespaces("create namespaces");
}

bool spawn_to_end(struct spawn *spawn, struct buffer *output)
{
	struct child child = spawn_child(spawn);
	bool whole = read_to_end(child.output_fd, 16 * MIB, output);
	int status;

	if (!whole)
		kill(child.pid, SIGKILL);

	bool succeeded = waitpid(child.pid, &status, 0) == child.pid && status == 0;

	close(child.output_fd);
	close(child.report_fd);
	return whole && succeeded;
}

static void *read_settings(size_t least, size_t most)
{
	struct buffer settings = {};

	if (!read_to_end(CHILD_SETTINGS_FD, most, &settings) || settings.size < least)
		die("this is one of hutch's own processes; start it with 'hutch run'");
	prctl(PR_SET_NAME, program_invocation_short_name);
	return settings.data;
}

void *spawn_read_settings(size_t size)
{
	return read_settings(size, size);
}

void *spawn_read_longer_settings(size_t size)
{
	return read_settings(size, 64 * MIB);
}
