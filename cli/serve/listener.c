/* Taking connections, until a signal. */
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include "base/library.h"
#include "base/log.h"
#include "base/thread.h"
#include "cli/serve/server.h"
#include "policy/trusted.h"

enum {
	CONNECTION_LIMIT = 1024,
	REFUSAL_LIMIT = 64, /* further ones, that are being told so */
	BUSY_MS = 100,
};

struct listener {
	struct server *server;
	SSL_CTX *tls; /* or NULL */
	_Atomic unsigned count;
};

struct connection {
	struct listener *listener;
	struct call call;
	bool is_refused;
};

static void *serve(void *argument)
{
	AUTO_FREE struct connection *connection = argument;
	struct call *call = &connection->call;

	if (!connection->is_refused)
		server_answer(call);
	else if (call_open(call))
		call_fail(call, 429, "the server has %d connections, which is the limit",
			  CONNECTION_LIMIT);
	call_close(call);
	connection->listener->count--;
	return NULL;
}

static bool take_connection(struct listener *listener, int listening_fd)
{
	struct link link = { accept4(listening_fd, NULL, NULL, SOCK_CLOEXEC) };
	struct connection *connection = xalloc(sizeof(*connection));
	unsigned count = ++listener->count;

	setsockopt(link.fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	link.ssl = listener->tls ? SSL_new(listener->tls) : NULL;
	if (link.ssl && SSL_set_fd(link.ssl, link.fd))
		SSL_set_accept_state(link.ssl);
	*connection = (struct connection){ listener,
					   { listener->server, link },
					   count > CONNECTION_LIMIT };
	if (link.fd >= 0 && !listener->tls == !link.ssl &&
	    count <= CONNECTION_LIMIT + REFUSAL_LIMIT && thread_try_start(serve, connection))
		return true;

	bool was_there = link.fd >= 0;

	listener->count--;
	link_close(&link);
	free(connection);
	return was_there;
}

static SSL_CTX *open_tls(const struct policy *policy)
{
	const struct serving *serving = &policy->serving;
	const char *key = serving->key ?: serving->certificate;

	if (!serving->certificate)
		die("--tls-key needs --tls-cert");
	if (path_touches(&policy->writable, serving->certificate) ||
	    path_touches(&policy->writable, key))
		die("the server's certificate or key is in the workspace; move it out");
	library_load(LIBRARY_SSL);

	SSL_CTX *tls = SSL_CTX_new(TLS_server_method());

	if (!tls || !SSL_CTX_set_min_proto_version(tls, TLS1_2_VERSION) ||
	    !SSL_CTX_use_certificate_chain_file(tls, serving->certificate) ||
	    !SSL_CTX_use_PrivateKey_file(tls, key, SSL_FILETYPE_PEM) ||
	    !SSL_CTX_check_private_key(tls))
		die("cannot use %s and %s: %s; name a certificate and its key, as PEM",
		    serving->certificate, key,
		    ERR_reason_error_string(ERR_peek_error()) ?: strerror(errno));
	SSL_CTX_set_options(tls, SSL_OP_NO_RENEGOTIATION);
	return tls;
}

static bool is_loopback(const struct in6_addr *address)
{
	const struct in6_addr network = address_from_v4(INADDR_LOOPBACK);

	return IN6_IS_ADDR_LOOPBACK(address) ||
	       address_within(address, &network, ADDRESS_V4_PREFIX + 8);
}

static int open_socket(struct endpoint *endpoint)
{
	struct sockaddr_storage address;
	socklen_t size = address_to_socket(&endpoint->address, endpoint->port, &address);
	int fd = socket(address.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
	    bind(fd, (struct sockaddr *)&address, size) < 0 || listen(fd, SOMAXCONN) < 0 ||
	    getsockname(fd, (struct sockaddr *)&address, &size) < 0)
		die("cannot listen on port %u: %m; choose another place with --listen",
		    endpoint->port);
	/* The port is at the same place in both families' addresses. */
	endpoint->port = ntohs(((struct sockaddr_in *)&address)->sin_port);
	return fd;
}

static void announce(const struct listener *listener, const struct endpoint *endpoint,
		     bool shows_key)
{
	char host[INET6_ADDRSTRLEN];

	address_format(&endpoint->address, host);

	AUTO_FREE char *url = xformat(strchr(host, ':') ? "%s://[%s]:%u" : "%s://%s:%u",
				      listener->tls ? "https" : "http", host, endpoint->port);

	printf("export E2B_API_URL=%s E2B_SANDBOX_URL=%s%s%s\n", url, url,
	       shows_key ? " E2B_API_KEY=" : "", shows_key ? listener->server->key : "");
	fflush(stdout);
}

static int catch_signals(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGHUP);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	signal(SIGPIPE, SIG_IGN);
	/* In a container this is PID 1, and inherits what each supervisor leaves. */
	sigaction(SIGCHLD, &(struct sigaction){ .sa_flags = SA_NOCLDWAIT }, NULL);
	return signalfd(-1, &signals, SFD_CLOEXEC);
}

int server_run(struct server *server, bool shows_key)
{
	const struct serving *serving = &server->policy->serving;
	struct listener *listener = xalloc(sizeof(*listener)); /* threads may outlive this call */
	struct endpoint endpoint = serving->endpoint;
	struct rlimit files;

	library_load(LIBRARY_CRYPTO);
	library_load(LIBRARY_EVENT);
	listener->server = server;
	listener->tls = serving->certificate || serving->key ? open_tls(server->policy) : NULL;
	if (!is_loopback(&endpoint.address) && !listener->tls && !serving->without_tls)
		die("beyond loopback, the key and all that sandboxes say would cross the network "
		    "as they are; add --tls-cert and --tls-key, or --no-tls");
	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });

	struct pollfd polls[] = { { catch_signals(), POLLIN }, { open_socket(&endpoint), POLLIN } };

	if (is_loopback(&endpoint.address))
		server->domain = xformat("localhost:%u", endpoint.port);
	announce(listener, &endpoint, shows_key);
	while (poll(polls, ARRAY_SIZE(polls), -1) < 0 || !polls[0].revents)
		if (!take_connection(listener, polls[1].fd))
			poll(polls, 1, BUSY_MS);
	close(polls[1].fd);
	sandboxes_close(&server->sandboxes);
	return EXIT_SUCCESS;
}
