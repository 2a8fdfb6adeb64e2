#include "cli/doctor/site.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include "base/log.h"
#include "base/thread.h"

enum {
	REQUESTS_LIMIT = 64 * KIB
};

static void note(struct site *site, const char *data, size_t size)
{
	pthread_mutex_lock(&site->lock);
	site->was_reached = true;
	if (site->requests.size < REQUESTS_LIMIT)
		buffer_append(&site->requests, data, size);
	pthread_mutex_unlock(&site->lock);
}

static void answer(struct site *site, int fd)
{
	AUTO_FREE char *response =
		xformat("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %zu\r\n\r\n%s",
			strlen(site->name), site->name);
	SSL *ssl = tls_accept(site->tls, fd);
	char head[8 * KIB] = {};
	size_t size = 0, more;

	tls_present(site->tls, ssl, site->name);
	while (!strstr(head, "\r\n\r\n") &&
	       SSL_read_ex(ssl, head + size, sizeof(head) - size - 1, &more))
		size += more;
	note(site, head, strlen(head));
	if (size > 0 && SSL_write_ex(ssl, response, strlen(response), &more))
		SSL_shutdown(ssl);
	SSL_free(ssl);
}

static void *serve(void *argument)
{
	struct site *site = argument;

	for (int fd; (fd = accept4(site->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0; close(fd)) {
		note(site, "", 0);
		answer(site, fd);
	}
	return NULL;
}

struct site *site_start(const struct tls *tls, const char *name)
{
	struct sockaddr_in address = { AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	struct site *site = xalloc(sizeof(*site));
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	socklen_t size = sizeof(address);

	if (fd < 0 || bind(fd, (struct sockaddr *)&address, size) < 0 || listen(fd, 4) < 0 ||
	    getsockname(fd, (struct sockaddr *)&address, &size) < 0)
		die("cannot listen on loopback: %m; check that the interface lo is up");
	*site = (struct site){ name, tls, fd, ntohs(address.sin_port), PTHREAD_MUTEX_INITIALIZER };
	thread_start(serve, site);
	return site;
}

bool site_was_reached(struct site *site)
{
	pthread_mutex_lock(&site->lock);

	bool reached = site->was_reached;

	pthread_mutex_unlock(&site->lock);
	return reached;
}

bool site_has_received(struct site *site, const char *text)
{
	pthread_mutex_lock(&site->lock);

	bool found = strstr(site->requests.data ?: "", text);

	pthread_mutex_unlock(&site->lock);
	return found;
}
