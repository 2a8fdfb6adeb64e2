#include "client/task.h"

#include <sys/socket.h>

#include "base/io.h"

static int receive_stream(int connection)
{
	int fds[PASSED_FD_LIMIT];

	if (!connection_await(connection) || receive_with_fds(connection, &(char){ 0 }, 1, fds) < 0)
		return -1;
	return fds[0];
}

static char *join(const char *name, const struct control_request *request, struct client_task *task)
{
	struct control_reply reply;
	AUTO_CLOSE int connection = -1;
	char *problem = connection_request(name, request, NULL, &reply, &connection);

	if (problem)
		return problem;
	if (request->header.detached) {
		*task = (struct client_task){
			reply.task, false, { -1, -1, -1 }, take_fd(&connection)
		};
		return NULL;
	}

	AUTO_CLOSE int input = receive_stream(connection), output = receive_stream(connection),
		       errors = receive_stream(connection);

	if (input < 0 || output < 0 || errors < 0)
		return xformat("%s has ended, or descriptors have run out", name);
	*task = (struct client_task){ reply.task,
				      reply.has_terminal,
				      { take_fd(&input), take_fd(&output), take_fd(&errors) },
				      take_fd(&connection) };
	return NULL;
}

char *client_exec(const char *name, struct control_request *request, struct client_task *task)
{
	request->header.kind = CONTROL_EXEC;
	return join(name, request, task);
}

char *client_attach(const char *name, uint32_t id, struct winsize window, struct client_task *task)
{
	const struct control_request request = {
		{ .kind = CONTROL_ATTACH, .task = id, .window = window },
	};

	return join(name, &request, task);
}

static void tell(const struct client_task *task, struct control_header header)
{
	header.version = CONTROL_VERSION;
	send(task->control_fd, &header, sizeof(header), MSG_NOSIGNAL);
}

void client_signal(const struct client_task *task, int number)
{
	tell(task, (struct control_header){ .kind = CONTROL_SIGNAL, .signal = number });
}

void client_resize(const struct client_task *task, struct winsize window)
{
	tell(task, (struct control_header){ .kind = CONTROL_RESIZE, .window = window });
}
