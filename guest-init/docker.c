/*
 * Starting dockerd, beside the task. Its socket is there from the start, so a client waits until
 * dockerd takes it over. If dockerd ends, clients are told why.
 *
 * For a snapshot it is started before the call to the host, and stopped once it is ready. A clone's
 * first client lets it go on, under an ID of its own.
 */
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "base/disk.h"
#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "base/program.h"
#include "guest-init/init.h"

#define LOG "/run/dockerd.log"
#define SOCKET "/run/docker.sock"
#define CONTAINERD_SOCKET "/run/docker/containerd/containerd.sock"
#define CONTAINERD_SETTINGS "/run/docker/containerd/containerd.toml"

enum {
	LISTENER_FD = 3, /* as systemd would pass it */
	READY_FD,
	LOG_TAIL = 400,
};

/* As dockerd would write it for a containerd of its own, so that a lasting disk suits both. */
static const char containerd_settings[] = "version = 2\n"
					  "root = '/var/lib/docker/containerd/daemon'\n"
					  "state = '/run/docker/containerd/daemon'\n"
					  "disabled_plugins = ['io.containerd.grpc.v1.cri']\n"
					  "[grpc]\n"
					  "address = '" CONTAINERD_SOCKET "'\n";

static bool is_installed(const char *name)
{
	AUTO_STRINGS struct strings folders = {};
	bool found = false;

	strings_add_split(&folders, SYSTEM_PATH, ":");
	for (size_t i = 0; i < folders.count && !found; i++) {
		AUTO_FREE char *path = path_join(folders.items[i], name);

		found = program_is_at(path);
	}
	return found;
}

static pid_t start(const char *command, bool takes_listener)
{
	AUTO_STRINGS struct strings words = {};
	pid_t pid = fork();

	if (pid != 0)
		return pid;

	AUTO_FREE char *own = xformat("%d", getpid());

	signal(SIGPIPE, SIG_DFL);
	if (!takes_listener || setenv("LISTEN_PID", own, true) < 0 ||
	    setenv("LISTEN_FDS", "1", true) < 0)
		close(LISTENER_FD);
	strings_add_split(&words, command, " ");
	execvp(words.items[0], words.items);
	die("cannot execute %s: %m", words.items[0]);
}

/* dockerd would start it too, but gives up after 15 s, which a slow guest can need. */
static bool start_containerd(void)
{
	pid_t pid = start("containerd --log-level warn --config " CONTAINERD_SETTINGS, false);

	while (access(CONTAINERD_SOCKET, F_OK) < 0) {
		if (pid < 0 || waitpid(pid, NULL, WNOHANG) != 0)
			return false;
		poll(NULL, 0, 50);
	}
	return true;
}

NORETURN static void report_end(void)
{
	AUTO_BUFFER struct buffer log = {};
	char request[8 * KIB];

	read_file(LOG, 64 * MIB, &log);
	for (;;) {
		poll(&(struct pollfd){ LISTENER_FD, POLLIN }, 1, -1);

		AUTO_CLOSE int client = accept(LISTENER_FD, NULL, NULL);

		if (read(client, request, sizeof(request)) > 0)
			dprintf(client,
				"HTTP/1.0 503 Service Unavailable\r\nContent-Type: "
				"text/plain\r\n\r\n"
				"dockerd has ended; the end of " LOG " is: %s",
				log.data ? log.data + log.size - MIN(log.size, LOG_TAIL) : "");
	}
}

/* Only a task can be a client, and by then the kernel has been given random bytes. */
static bool hold_until_needed(pid_t dockerd)
{
	AUTO_BUFFER struct buffer addresses = {};
	pid_t client = start("docker info --format {{.Driver}}", false);
	int status;

	if (wait(&status) != client || status != 0 || kill(dockerd, SIGSTOP) < 0 ||
	    waitpid(dockerd, NULL, WUNTRACED) < 0 || !docker_id_find(dockerd, &addresses) ||
	    !write_all(READY_FD, "", 1))
		return false;
	poll(&(struct pollfd){ LISTENER_FD, POLLIN }, 1, -1);
	docker_id_renew(dockerd, &addresses);
	return kill(dockerd, SIGCONT) == 0;
}

NORETURN static void keep_dockerd(int listener, int ready_fd)
{
	const struct rlimit files = { 1048576, 1048576 };
	int log = open(LOG, O_WRONLY | O_CREAT | O_TRUNC, 0644);
	int ready_copy = fcntl(ready_fd, F_DUPFD, READY_FD + 1);

	setsid();
	setrlimit(RLIMIT_NOFILE, &files);
	dup2(log, STDOUT_FILENO);
	dup2(log, STDERR_FILENO);
	dup2(listener, LISTENER_FD);
	close(READY_FD);
	dup3(ready_copy, READY_FD, O_CLOEXEC);
	close_range(READY_FD + 1, ~0U, 0);
	setenv("PATH", GUEST_TOOLS ":" SYSTEM_PATH, true);
	if (start_containerd()) {
		pid_t pid = start("dockerd --host fd:// --log-level warn "
				  "--containerd " CONTAINERD_SOCKET,
				  true);

		if (ready_fd < 0 || hold_until_needed(pid))
			waitpid(pid, NULL, 0);
	}
	close(READY_FD);
	report_end();
}

/* `ready_fd` gets a byte when dockerd is ready for a snapshot, or is -1. */
static pid_t start_keeper(gid_t group, int ready_fd)
{
	const struct sockaddr_un address = { AF_UNIX, SOCKET };
	AUTO_CLOSE int listener = socket(AF_UNIX, SOCK_STREAM, 0);

	if (!is_installed("dockerd") || !is_installed("containerd"))
		die("--docker needs an image that has dockerd and containerd, as the default one "
		    "does");
	if (bind(listener, (const struct sockaddr *)&address, sizeof(address)) < 0 ||
	    chown(SOCKET, 0, group) < 0 || chmod(SOCKET, 0660) < 0 ||
	    listen(listener, SOMAXCONN) < 0)
		die("cannot listen at " SOCKET ": %m");

	/* Its layers are overlays, which cannot have the root's overlay beneath them. */
	mount_from_disk("docker", DOCKER_DATA);
	system_put_file(CONTAINERD_SETTINGS, containerd_settings, strlen(containerd_settings));
	runc_prepare();

	pid_t pid = fork();

	if (pid < 0)
		die("cannot start dockerd: %m");
	if (pid == 0)
		keep_dockerd(listener, ready_fd);
	return pid;
}

void docker_start(gid_t group)
{
	start_keeper(group, -1);
}

pid_t docker_start_early(gid_t group, uint64_t limit_ms)
{
	int ends[2];

	make_pipe(ends);

	pid_t keeper = start_keeper(group, ends[1]);
	AUTO_CLOSE int ready = ends[0];

	close(ends[1]);
	if (poll(&(struct pollfd){ ready, POLLIN }, 1, (int)MIN(limit_ms, INT_MAX)) > 0 &&
	    read_all(ready, &(char){ 0 }, 1))
		return keeper;
	kill(-1, SIGKILL);
	while (wait(NULL) > 0)
		;
	umount2(DOCKER_DATA, MNT_DETACH);
	if (!disk_remove(DISK_FOLDER "/docker") || !disk_remove(CONTAINERD_SOCKET) ||
	    !disk_remove(SOCKET))
		die("cannot remove what dockerd left: %m");
	unlink("/run/docker.pid");
	return 0;
}
