#include "client/copy.h"

#include <poll.h>

#include "policy/options.h"

char *client_copy(const char *name, const struct client_copy *copy,
		  const struct client_listener *listener, bool *complete)
{
	AUTO_CONTROL_REQUEST request = { { .kind = copy->outward ? CONTROL_COPY_OUT
								 : CONTROL_COPY_IN } };
	AUTO_FREE char *here = getcwd(NULL, 0);
	struct control_reply reply;
	AUTO_CLOSE int fd = -1;

	strings_add(&request.command, copy->source);
	strings_add(&request.command, copy->target);
	if (here)
		strings_add(&request.folder, here);
	options_add(&request.options, "root", copy->as_root ? "yes" : "no");

	char *problem = connection_request(name, &request, listener, &reply, &fd);

	if (problem)
		return problem;
	while (reply.kind != REPLY_ENDED) {
		TEMP_FAILURE_RETRY(poll(&(struct pollfd){ fd, POLLIN }, 1, -1));
		if (!connection_receive(fd, &reply))
			return xformat("%s has stopped", name);
		if (reply.kind == REPLY_NOTICE)
			listener->notice(listener->context, reply.text);
	}
	*complete = reply.outcome.status == 0;
	return NULL;
}
