#include "cli/serve/link.h"

#include <sys/socket.h>

void link_set_patience(const struct link *link, int seconds)
{
	const struct timeval limit = { .tv_sec = seconds };

	setsockopt(link->fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit));
	setsockopt(link->fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit));
}

ssize_t link_fill(struct link *link)
{
	char piece[LINK_PIECE];
	ssize_t size = link->ssl ? SSL_read(link->ssl, piece, sizeof(piece))
				 : TEMP_FAILURE_RETRY(read(link->fd, piece, sizeof(piece)));

	buffer_append(&link->input, piece, (size_t)MAX(size, 0));
	return size;
}

bool link_has_pending(const struct link *link)
{
	return link->ssl && SSL_has_pending(link->ssl);
}

char *link_read_line(struct link *link, size_t limit)
{
	struct buffer *input = &link->input;
	const char *end;

	while (!(end = input->size ? memchr(input->data, '\n', input->size) : NULL))
		if (input->size > limit || link_fill(link) <= 0)
			return NULL;

	size_t length = (size_t)(end - input->data);
	char *line = xstrndup(input->data, length);

	buffer_consume(input, length + 1);
	return line;
}

bool link_write(const struct link *link, const void *data, size_t size)
{
	for (const char *rest = data, *end = rest + size; rest < end;) {
		size_t piece = MIN((size_t)(end - rest), LINK_PIECE);
		ssize_t sent =
			link->ssl ? SSL_write(link->ssl, rest, (int)piece)
				  : TEMP_FAILURE_RETRY(send(link->fd, rest, piece, MSG_NOSIGNAL));

		if (sent <= 0)
			return false;
		rest += sent;
	}
	return true;
}

bool link_print(const struct link *link, const char *text)
{
	return link_write(link, text, strlen(text));
}

void link_close(struct link *link)
{
	if (link->ssl)
		SSL_free(link->ssl);
	link->ssl = NULL;
	close_fd(&link->fd);
	buffer_free(&link->input);
}
