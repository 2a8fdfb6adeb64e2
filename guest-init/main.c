#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <time.h>

#include <linux/vm_sockets.h>

#include "base/log.h"
#include "guest-init/init.h"

static int connect_to_host(enum guest_port port)
{
	const struct sockaddr_vm address = {
		.svm_family = AF_VSOCK,
		.svm_cid = VMADDR_CID_HOST,
		.svm_port = GUEST_PORT_BASE + port,
	};
	/* The default of two seconds is too short on a busy host. The host has its own limit. */
	const struct timeval patience = { .tv_sec = 3600 };
	int fd = socket(AF_VSOCK, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (fd < 0 ||
	    setsockopt(fd, AF_VSOCK, SO_VM_SOCKETS_CONNECT_TIMEOUT, &patience, sizeof(patience)) <
		    0 ||
	    connect(fd, (const struct sockaddr *)&address, sizeof(address)) < 0)
		die("cannot connect to the host: %m");
	return fd;
}

/* Returns true for the last message of the set-up. */
static bool take_setting(struct task *task, const struct message *message)
{
	AUTO_FREE char *text = message_text(message);
	size_t length = strlen(text);
	struct timespec now;

	switch (message->type) {
	case GUEST_CLOCK:
		if (!message_get(message, &now, sizeof(now)) ||
		    clock_settime(CLOCK_REALTIME, &now) < 0)
			die("cannot set the clock: %m");
		break;
	case GUEST_FILE:
		system_put_file(text, message->data + length + 1, message->size - length - 1);
		break;
	case GUEST_AUTHORITIES:
		system_trust(message->data, message->size);
		break;
	case GUEST_SHARE:
		strings_add(&task->shares, text);
		strings_add_format(&task->shares, "%.*s", (int)(message->size - length - 1),
				   message->data + length + 1);
		if (equal(text, GUEST_WORKSPACE_SHARE))
			task->workspace = task->shares.items[task->shares.count - 1];
		break;
	case GUEST_OWN:
		task->own_from = xstrdup(text);
		break;
	case GUEST_VARIABLE:
		strings_add(&task->environment, text);
		break;
	case GUEST_ARGUMENT:
		strings_add(&task->arguments, text);
		break;
	case GUEST_RESIZE:
		message_get(message, &task->window, sizeof(task->window));
		break;
	case GUEST_START:
		return message_get(message, &task->start, sizeof(task->start));
	default:
		break;
	}
	return false;
}

static void receive_task(struct task *task, struct channel *control)
{
	struct message message;

	while (!control->closed) {
		poll(&(struct pollfd){ .fd = control->fd, .events = POLLIN }, 1, -1);
		channel_fill(control);
		while (channel_next(control, &message))
			if (take_setting(task, &message))
				return;
	}
	die("the host has gone");
}

int main(void)
{
	struct channel control = { .limit = 64 * MIB };
	struct task task = {};
	int streams[3];

	signal(SIGPIPE, SIG_IGN);
	umask(022);
	mount_root();
	system_set_up_network();
	for (enum guest_port port = GUEST_PORT_STDIN; port <= GUEST_PORT_STDERR; port++)
		streams[port] = connect_to_host(port);
	control.fd = connect_to_host(GUEST_PORT_CONTROL);
	message_send(control.fd, GUEST_HELLO, NULL, 0);
	receive_task(&task, &control);

	/* The shares come last, so that nothing above can write into them. */
	system_add_user(task.start.uid, task.start.gid);
	mount_shares(&task);
	task_start(&task, control.fd);

	uint8_t status = session_run(&task, &control, streams);

	message_send(control.fd, GUEST_EXITED, &status, sizeof(status));
	for (;;)
		pause();
}
