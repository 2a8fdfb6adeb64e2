#include "net/gateway/tunnel.h"

#include <llhttp.h>
#include <stdio.h>

#include "base/alloc.h"

enum {
	ANSWER_SECONDS = 60,
	ANSWER_LIMIT = 64 * KIB,
};

struct tunnel {
	struct event_base *events;
	int fd;
	llhttp_t parser;
	size_t size;
	void (*done)(int fd, const char *failure, void *context);
	void *context;
};

static int stop(llhttp_t *parser UNUSED)
{
	return HPE_PAUSED;
}

static const llhttp_settings_t callbacks = { .on_headers_complete = stop };

static void finish(struct tunnel *tunnel, const char *failure)
{
	if (failure)
		close_fd(&tunnel->fd);
	tunnel->done(tunnel->fd, failure, tunnel->context);
	free(tunnel);
}

static void on_answer(int fd, short events, void *context);

static void await_answer(struct tunnel *tunnel)
{
	if (event_base_once(tunnel->events, tunnel->fd, EV_READ, on_answer, tunnel,
			    &(struct timeval){ .tv_sec = ANSWER_SECONDS }) < 0)
		finish(tunnel, "cannot wait for its answer");
}

/* What follows the answer is the server's, and stays in the socket. */
static void on_answer(int fd, short events UNUSED, void *context)
{
	struct tunnel *tunnel = context;
	char data[4 * KIB], failure[64];
	ssize_t got = recv(fd, data, sizeof(data), MSG_PEEK);
	llhttp_errno_t error =
		got > 0 ? llhttp_execute(&tunnel->parser, data, (size_t)got) : HPE_USER;
	unsigned status = tunnel->parser.status_code;

	if (error == HPE_PAUSED)
		got = llhttp_get_error_pos(&tunnel->parser) - data;
	if ((error != HPE_OK && error != HPE_PAUSED) || recv(fd, data, (size_t)got, 0) != got ||
	    (tunnel->size += (size_t)got) > ANSWER_LIMIT) {
		finish(tunnel, "it gave no HTTP answer");
	} else if (error == HPE_OK) {
		await_answer(tunnel);
	} else {
		snprintf(failure, sizeof(failure), "it answered %u%s", status,
			 status == 407 || status == 401 ? ", and wants a valid user and password"
							: "");
		finish(tunnel, status / 100 == 2 ? NULL : failure);
	}
}

void tunnel_open(struct event_base *events, int fd, const struct proxy *proxy, const char *endpoint,
		 void (*done)(int fd, const char *failure, void *context), void *context)
{
	bool signs_in = *proxy->authorization;
	AUTO_FREE char *request = xformat("CONNECT %s HTTP/1.1\r\nHost: %s\r\n%s%s%s\r\n", endpoint,
					  endpoint, signs_in ? "Proxy-Authorization: " : "",
					  proxy->authorization, signs_in ? "\r\n" : "");
	struct tunnel *tunnel = xalloc(sizeof(*tunnel));

	*tunnel = (struct tunnel){ .events = events, .fd = fd, .done = done, .context = context };
	llhttp_init(&tunnel->parser, HTTP_RESPONSE, &callbacks);
	/* A new socket has room for this much. */
	if (write(fd, request, strlen(request)) == (ssize_t)strlen(request))
		await_answer(tunnel);
	else
		finish(tunnel, "it hung up");
}
