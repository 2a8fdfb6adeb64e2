#include "vmm/emulated/backend.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/io.h"
#include "base/log.h"
#include "vmm/virtio/vhost_user.h"

const struct jail_call backend_calls[] = {
	JAIL_ALLOW(accept4),
	JAIL_ALLOW_IF(fcntl, 1, F_GET_SEALS),
	JAIL_END,
};

/* QEMU may be busy with another device, so no step here waits for the next. */
enum stage {
	AWAIT_LISTENER,
	AWAIT_CONNECTION,
	CONNECTED,
};

static const char *advance(struct vhost_user *connection, enum stage *stage)
{
	int fds[PASSED_FD_LIMIT], next;
	char byte;

	if (*stage == CONNECTED)
		return vhost_user_serve(connection);
	if (*stage == AWAIT_LISTENER) {
		receive_with_fds(connection->fd, &byte, 1, fds);
		next = take_fd(&fds[0]);
		close_passed_fds(fds);
	} else {
		next = accept4(connection->fd, NULL, NULL, SOCK_CLOEXEC);
	}
	close(connection->fd);
	connection->fd = next;
	++*stage;
	return next < 0 ? "closed" : NULL;
}

void backend_run(struct device *const devices[DEVICE_CONSOLE], const int fds[DEVICE_CONSOLE])
{
	struct vhost_user connections[DEVICE_CONSOLE];
	struct pollfd polls[DEVICE_CONSOLE];
	enum stage stages[DEVICE_CONSOLE];

	for (size_t i = 0; i < DEVICE_CONSOLE; i++) {
		connections[i] = (struct vhost_user){ .device = devices[i], .fd = fds[i] };
		stages[i] = i == DEVICE_NET ? AWAIT_LISTENER : CONNECTED;
	}
	for (;;) {
		for (size_t i = 0; i < DEVICE_CONSOLE; i++)
			polls[i] = (struct pollfd){ .fd = connections[i].fd, .events = POLLIN };
		if (poll(polls, DEVICE_CONSOLE, -1) < 0 && errno != EINTR)
			die("cannot wait for QEMU: %m");
		for (size_t i = 0; i < DEVICE_CONSOLE; i++) {
			const char *problem =
				polls[i].revents ? advance(&connections[i], &stages[i]) : NULL;

			/* The supervisor learns from QEMU's own status why it went. */
			if (problem && equal(problem, "closed"))
				_exit(EXIT_SUCCESS);
			if (problem)
				die("QEMU sent the %s device %s", devices[i]->type->name, problem);
		}
	}
}
