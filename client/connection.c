#include "client/connection.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/io.h"
#include "client/vm.h"

enum {
	PATIENCE_MS = 10000
};

int connection_open(const char *name, struct control_header header, int passed_fd)
{
	AUTO_CLOSE int fd = control_connect(name);
	struct stat status;

	if (fd < 0)
		return -1;
	header.version = header.kind <= CONTROL_PROMPT ? CONTROL_FIRST_VERSION : CONTROL_VERSION;
	for (int own = STDIN_FILENO; own <= STDERR_FILENO; own++)
		if (isatty(own) && fstat(own, &status) == 0)
			header.device = status.st_rdev;
	if (!(passed_fd < 0 ? send(fd, &header, sizeof(header), MSG_NOSIGNAL) > 0
			    : send_with_fd(fd, &header, sizeof(header), passed_fd)))
		return -1;
	return take_fd(&fd);
}

bool connection_await(int fd)
{
	return fd >= 0 &&
	       TEMP_FAILURE_RETRY(poll(&(struct pollfd){ fd, POLLIN }, 1, PATIENCE_MS)) > 0;
}

bool connection_receive(int fd, struct control_reply *reply)
{
	const size_t room = offsetof(struct control_reply, text) + sizeof(reply->text) - 1;

	*reply = (struct control_reply){};

	ssize_t size = recv(fd, reply, room, 0);

	/* A supervisor that hangs up on unread requests says so first, before its last replies. */
	if (size < 0 && errno == ECONNRESET)
		size = recv(fd, reply, room, 0);
	return size >= (ssize_t)offsetof(struct control_reply, text);
}

static char *explain_hang_up(const char *name)
{
	AUTO_JSON *status = client_status(name);

	if (json_object_get(status, "pid") &&
	    json_integer_value(json_object_get(status, "control_version")) != CONTROL_VERSION)
		return xformat(
			"%s was started by another version of hutch; run 'hutch stop %s', and "
			"try again",
			name, name);
	return xformat("%s has ended, or has too many clients", name);
}

static char *explain_absence(const char *name)
{
	AUTO_JSON *status = client_status(name);
	const char *problem = json_get_text(status, "problem");

	return *problem ? xstrdup(problem)
			: xformat("%s is not running; 'hutch ls' lists the VMs", name);
}

char *connection_request(const char *name, const struct control_request *request,
			 const struct client_listener *listener, struct control_reply *reply,
			 int *fd)
{
	AUTO_CLOSE int lists = control_pack(request);

	if (lists < 0)
		return xformat("cannot make a request to %s: %m", name);

	AUTO_CLOSE int connection = connection_open(name, request->header, lists);

	if (connection < 0)
		return explain_absence(name);
	do {
		if (!connection_await(connection))
			return xformat("%s does not answer; if its hutch is suspended, resume it",
				       name);
		if (!connection_receive(connection, reply))
			return explain_hang_up(name);
		if (reply->kind == REPLY_NOTICE && listener)
			listener->notice(listener->context, reply->text);
	} while (reply->kind == REPLY_NOTICE);
	if (reply->kind != REPLY_DONE)
		return xformat("%s: %s", name, reply->text);
	*fd = take_fd(&connection);
	return NULL;
}
