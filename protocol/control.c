#include "protocol/control.h"

#include <ctype.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/disk.h"
#include "base/io.h"
#include "base/log.h"
#include "protocol/folders.h"

enum {
	PATIENCE_MS = 10000
};

static char *socket_path(const char *name)
{
	AUTO_FREE char *state = folder_path(FOLDER_STATE);

	return xformat("%s/sockets/%s", state, name);
}

/* By way of a descriptor, since the folder's own path may be too long for an address. */
static int open_socket(const char *name, int (*attach)(int, __CONST_SOCKADDR_ARG, socklen_t))
{
	AUTO_FREE char *path = socket_path("");
	AUTO_CLOSE int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct sockaddr_un address = { AF_UNIX };

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/%.64s", folder,
		 name);
	return attach(fd, (struct sockaddr *)&address, sizeof(address)) == 0 ? take_fd(&fd) : -1;
}

void control_unlink(const char *name)
{
	AUTO_FREE char *path = socket_path(name);

	unlink(path);
}

/* A long-lived VM's socket is left for its next start to replace, which may be happening now. */
void control_list(struct strings *names)
{
	AUTO_FREE char *folder = socket_path("");
	AUTO_STRINGS struct strings all = {};

	disk_list(folder, &all);
	for (size_t i = 0; i < all.count; i++) {
		AUTO_CLOSE int fd = open_socket(all.items[i], connect);

		if (fd >= 0 || errno == EAGAIN)
			strings_add(names, all.items[i]);
		else if (errno == ECONNREFUSED && isdigit((unsigned char)*all.items[i]))
			control_unlink(all.items[i]);
	}
}

/* It gets its name once it listens, so that nobody takes it for a dead one. */
int control_listen(const char *name)
{
	AUTO_FREE char *hidden = xformat(".%s", name), *folder = socket_path("");
	AUTO_FREE char *from = socket_path(hidden), *to = socket_path(name);
	AUTO_STRINGS struct strings others = {};

	control_list(&others);
	unlink(from);

	int fd = make_folders(folder, 0700) && chmod(folder, 0700) == 0 ? open_socket(hidden, bind)
									: -1;

	if (fd < 0 || chmod(from, 0600) < 0 || listen(fd, 64) < 0 || rename(from, to) < 0)
		die("cannot make the control socket %s: %m; set %s to a local folder", to,
		    folder_variable(FOLDER_STATE));
	return fd;
}

bool control_is_own_user(int fd)
{
	struct ucred peer;

	return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) == 0 &&
	       peer.uid == geteuid();
}

int control_send(const char *name, struct control_request request, int passed_fd)
{
	AUTO_CLOSE int fd = strchr(name, '/') ? -1 : open_socket(name, connect);
	struct stat status;

	request.version = CONTROL_VERSION;
	for (int own = STDIN_FILENO; own <= STDERR_FILENO; own++)
		if (isatty(own) && fstat(own, &status) == 0)
			request.device = status.st_rdev;
	if (fd < 0 || !control_is_own_user(fd) ||
	    !(passed_fd < 0 ? send(fd, &request, sizeof(request), MSG_NOSIGNAL) > 0
			    : send_with_fd(fd, &request, sizeof(request), passed_fd)))
		return -1;
	return take_fd(&fd);
}

static bool await_message(int fd)
{
	return fd >= 0 &&
	       TEMP_FAILURE_RETRY(poll(&(struct pollfd){ fd, POLLIN }, 1, PATIENCE_MS)) > 0;
}

bool control_receive(int fd, void *data, size_t size)
{
	return await_message(fd) && recv(fd, data, size, 0) == (ssize_t)size;
}

int control_demand(const char *name, struct control_request request, struct control_reply *reply)
{
	int fd = control_send(name, request, -1);

	if (fd < 0)
		die("%s is not running; 'hutch ls' lists the VMs", name);
	if (!control_receive(fd, reply, sizeof(*reply)))
		die("%s does not answer; it may be ending, suspended, or from another version of "
		    "hutch",
		    name);
	if (!reply->done)
		die("%s: %.500s", name, reply->text);
	return fd;
}

json_t *control_status(const char *name)
{
	AUTO_CLOSE int fd =
		control_send(name, (struct control_request){ .kind = CONTROL_STATUS }, -1);
	char text[64 * KIB];

	if (fd >= 0 && !await_message(fd))
		return json_pack("{ss ss}", "name", name, "state", "suspended");

	ssize_t size = recv(fd, text, sizeof(text), 0);

	return size > 0 ? json_loadb(text, (size_t)size, 0, NULL) : NULL;
}
