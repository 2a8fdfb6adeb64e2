#include <signal.h>
#include <sys/stat.h>
#include <time.h>

#include "base/log.h"
#include "guest-init/init.h"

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

	while (channel_await(control, &message))
		if (take_setting(task, &message))
			return;
	die("the host has gone");
}

int main(int argc, char **argv)
{
	struct channel control = { .limit = 64 * MIB };
	struct task task = {};
	int streams[3];

	if (equal(program_invocation_short_name, GUEST_READ_COMMAND))
		return read_main(argc, argv);
	signal(SIGPIPE, SIG_IGN);
	umask(022);
	mount_root();
	system_set_up_network();
	for (enum guest_port port = GUEST_PORT_STDIN; port <= GUEST_PORT_STDERR; port++)
		streams[port] = host_connect(port);
	control.fd = host_connect(GUEST_PORT_CONTROL);
	message_send(control.fd, GUEST_HELLO, NULL, 0);
	receive_task(&task, &control);

	/* The shares come last, so that nothing above can write into them. */
	system_add_user(task.start.uid, task.start.gid);
	task.agent = task.start.has_agent ? forward_open_agent(&task) : -1;
	if (task.start.may_ask)
		read_install();
	mount_shares(&task);
	task_start(&task, control.fd);

	uint8_t status = session_run(&task, &control, streams);

	message_send(control.fd, GUEST_EXITED, &status, sizeof(status));
	for (;;)
		pause();
}
