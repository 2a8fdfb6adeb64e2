/* Stopping a VM: by asking its supervisor, and where that cannot be done, by signals. */
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/io.h"
#include "client/vm.h"
#include "protocol/vms.h"

enum {
	POLL_MS = 50,
	GRACE_MS = 10000,    /* as a task gets from its supervisor */
	PATIENCE_MS = 90000, /* beyond all of a supervisor's own deadlines */
};

static int open_process(pid_t pid)
{
	return pid > 0 ? (int)syscall(SYS_pidfd_open, pid, 0) : -1;
}

static bool send_signal(int process, int number)
{
	return syscall(SYS_pidfd_send_signal, process, number, NULL, 0) == 0;
}

/* 0 if there is none, and -1 if it has no number here. */
static pid_t find_pid(const char *name)
{
	AUTO_JSON *presence = client_find_supervisor(name);

	return presence ? (pid_t)json_integer_value(json_object_get(presence, "pid")) ?: -1 : 0;
}

/* The descriptor is the supervisor's if that still has its lock once it is open. */
static int open_by_lock(const char *name, pid_t pid)
{
	AUTO_CLOSE int process = open_process(pid);

	return process >= 0 && find_pid(name) == pid ? take_fd(&process) : -1;
}

/* And here, if it has not hung up by then. */
static int open_by_connection(int fd)
{
	struct ucred peer = {};

	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) });

	AUTO_CLOSE int process = open_process(peer.pid);

	return poll(&(struct pollfd){ fd }, 1, 0) == 0 ? take_fd(&process) : -1;
}

/* For a connection or a process. Notices, of whatever version, are passed over. */
static bool await_end(int fd, int64_t wait_ms)
{
	int64_t deadline = now_ms() + wait_ms;

	while (poll(&(struct pollfd){ fd, POLLIN }, 1, (int)MAX(deadline - now_ms(), 0)) > 0)
		if (recv(fd, &(char){ 0 }, 1, 0) <= 0)
			return true;
	return false;
}

static bool is_suspended(const char *name)
{
	AUTO_JSON *status = client_status(name);

	return equal(json_get_text(status, "state"), "suspended");
}

static enum client_stop stop_once(const char *name, int report_fd)
{
	pid_t pid = find_pid(name);
	AUTO_CLOSE int fd =
		connection_open(name, (struct control_header){ .kind = CONTROL_STOP }, report_fd);
	AUTO_CLOSE int process = fd >= 0 ? open_by_connection(fd) : open_by_lock(name, pid);
	int watched = fd >= 0 ? fd : process;

	if (watched < 0)
		return pid && pid == find_pid(name) ? CLIENT_LEFT_RUNNING : CLIENT_WAS_NOT_RUNNING;
	if (fd < 0)
		send_signal(process, SIGTERM);
	send_signal(process, SIGCONT);
	if (await_end(watched, GRACE_MS))
		return CLIENT_STOPPED;
	/* The task of a run gets the first, and may ignore it. */
	if (fd < 0 && !vms_exists(name) && find_pid(name) == pid)
		send_signal(process, SIGTERM);
	if (await_end(watched, is_suspended(name) ? 0 : PATIENCE_MS - GRACE_MS))
		return CLIENT_STOPPED;
	return send_signal(process, SIGKILL) && await_end(process, GRACE_MS) ? CLIENT_KILLED
									     : CLIENT_LEFT_RUNNING;
}

/* A long-lived VM that is held, and has no supervisor to be found, is on its way up or down. */
enum client_stop client_stop(const char *name, int report_fd)
{
	enum client_stop worst = stop_once(name, report_fd);

	for (; worst != CLIENT_LEFT_RUNNING && vms_is_name(name) && vms_is_held(name);
	     poll(NULL, 0, POLL_MS)) {
		enum client_stop result = stop_once(name, report_fd);

		worst = MAX(worst, result);
	}
	return worst;
}
