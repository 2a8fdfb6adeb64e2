#include "cli/streams.h"

#include <poll.h>

#include <sys/eventfd.h>
#include <sys/socket.h>

#include "base/io.h"
#include "base/log.h"
#include "base/thread.h"
#include "cli/filter.h"

enum {
	BACKGROUND_RETRY_MS = 250
};

static ssize_t read_patiently(int fd, char *data, size_t size)
{
	for (;;) {
		ssize_t got = read(fd, data, size);

		if (got >= 0)
			return got;
		if (errno == EAGAIN)
			poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, -1);
		else if (errno == EIO && tcgetpgrp(fd) > 0 && tcgetpgrp(fd) != getpgrp())
			poll(NULL, 0, BACKGROUND_RETRY_MS); /* the input is the foreground job's */
		else if (errno != EINTR)
			return got;
	}
}

/* Returns 0 at the end of input, or the errno of a failed write. */
static int copy(int from, int to)
{
	char data[64 * KIB];
	ssize_t got;

	while ((got = read_patiently(from, data, sizeof(data))) > 0)
		if (!write_all(to, data, (size_t)got))
			return errno;
	return 0;
}

static int copy_to_terminal(struct stream *stream)
{
	struct filter filter = {};
	char data[64 * KIB];
	ssize_t got;
	int error = 0;

	while (!error && (got = read_patiently(stream->socket, data, sizeof(data))) > 0) {
		AUTO_BUFFER struct buffer clean = {};

		filter_feed(&filter, data, (size_t)got, &clean);
		pthread_mutex_lock(&stream->all->terminal);
		error = write_all(stream->number, clean.data, clean.size) ? 0 : errno;
		pthread_mutex_unlock(&stream->all->terminal);
	}
	return error;
}

static void *carry(void *argument)
{
	struct stream *stream = argument;

	if (stream->number == STDIN_FILENO) {
		copy(STDIN_FILENO, stream->socket);
		shutdown(stream->socket, SHUT_WR);
		return NULL;
	}

	int error = isatty(stream->number) ? copy_to_terminal(stream)
					   : copy(stream->socket, stream->number);

	/* Closing the socket gives the task SIGPIPE, as a pipe with no reader would. */
	close(stream->socket);
	stream->error = error == EPIPE ? 0 : error;
	eventfd_write(stream->all->done_fd, 1);
	return NULL;
}

void streams_start(struct streams *streams, const int sockets[3])
{
	streams->done_fd = eventfd(0, EFD_CLOEXEC);
	if (streams->done_fd < 0)
		die("cannot create an eventfd: %m");
	pthread_mutex_init(&streams->terminal, NULL);
	for (int i = 0; i < 3; i++) {
		streams->streams[i] = (struct stream){ i, sockets[i], streams };
		thread_start(carry, &streams->streams[i]);
	}
}
