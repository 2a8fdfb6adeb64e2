#include "protocol/task/streams.h"

#include <poll.h>

#include <sys/eventfd.h>
#include <sys/socket.h>

#include "base/io.h"
#include "base/thread.h"
#include "protocol/task/filter.h"

#define ESCAPE_KEY "\x1d"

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

static int copy(int from, int to, pthread_mutex_t *terminal)
{
	struct filter filter = {};
	char data[64 * KIB];
	ssize_t got;
	int error = 0;

	while (!error && (got = read_patiently(from, data, sizeof(data))) > 0) {
		AUTO_BUFFER struct buffer clean = {};

		if (!terminal) {
			error = write_all(to, data, (size_t)got) ? 0 : errno;
			continue;
		}
		filter_feed(&filter, data, (size_t)got, &clean);
		pthread_mutex_lock(terminal);
		error = write_all(to, clean.data, clean.size) ? 0 : errno;
		pthread_mutex_unlock(terminal);
	}
	return error;
}

int streams_copy(int from, int to)
{
	return copy(from, to, isatty(to) ? &(pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER : NULL);
}

/*
 * Ctrl-] waits for the next key. Twice, it stands for itself. Says whether the user has detached.
 */
static bool copy_keys(int to)
{
	bool escaped = false;
	char keys[4 * KIB];
	ssize_t got;

	while ((got = read_patiently(STDIN_FILENO, keys, sizeof(keys))) > 0) {
		AUTO_BUFFER struct buffer typed = {};
		bool detaches = false;

		for (const char *key = keys; key < keys + got && !detaches; key++) {
			detaches = escaped && *key == 'd';
			buffer_append(&typed, ESCAPE_KEY, escaped && !detaches);
			buffer_append(&typed, key, *key != *ESCAPE_KEY && !detaches);
			escaped = !escaped && *key == *ESCAPE_KEY;
		}
		if (!write_all(to, typed.data, typed.size) || detaches)
			return detaches;
	}
	return false;
}

static void *carry_input(void *argument)
{
	struct stream *stream = argument;

	if (!stream->all->detachable)
		copy(STDIN_FILENO, stream->socket, NULL);
	else if (copy_keys(stream->socket))
		eventfd_write(stream->all->done_fd, STREAM_DETACHED);
	shutdown(stream->socket, SHUT_WR);
	return NULL;
}

static void *carry_output(void *argument)
{
	struct stream *stream = argument;
	int error = copy(stream->socket, stream->number,
			 isatty(stream->number) ? &stream->all->terminal : NULL);

	/* Closing the socket gives the task SIGPIPE, as a pipe with no reader would. */
	close(stream->socket);
	stream->error = error == EPIPE ? 0 : error;
	eventfd_write(stream->all->done_fd, error && error != EIO ? 1 + STREAM_BROKEN : 1);
	return NULL;
}

bool streams_start(struct streams *streams, const int sockets[3])
{
	streams->done_fd = eventfd(0, EFD_CLOEXEC);
	pthread_mutex_init(&streams->terminal, NULL);
	for (int i = 0; i < 3; i++) {
		streams->streams[i] = (struct stream){ i, sockets[i], streams };
		if (streams->done_fd < 0 ||
		    !thread_try_start(i == STDIN_FILENO ? carry_input : carry_output,
				      &streams->streams[i]))
			return false;
	}
	return true;
}
