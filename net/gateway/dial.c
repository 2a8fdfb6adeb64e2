#include "net/gateway/dial.h"

#include <ifaddrs.h>
#include <netinet/tcp.h>

#include "base/alloc.h"
#include "base/report.h"

enum {
	ADDRESS_LIMIT = 8,
	CONNECT_SECONDS = 10, /* for each address */
};

struct attempt {
	const struct dialer *dialer;
	struct net_destination destination;
	enum verdict verdict;
	void (*done)(int fd, void *context);
	void *context;
	struct in6_addr addresses[ADDRESS_LIMIT]; /* that passed */
	size_t count, next;
	uint16_t port;
	int error;
};

static void finish(struct attempt *attempt, int fd)
{
	attempt->done(fd, attempt->context);
	free(attempt);
}

static void give_up(struct attempt *attempt, const char *reason)
{
	char endpoint[ENDPOINT_TEXT_SIZE];

	endpoint_format(attempt->destination.host, attempt->destination.port, endpoint);
	report_send(attempt->dialer->report_fd, REPORT_UNREACHABLE, endpoint, reason);
	finish(attempt, -1);
}

static void try_next(struct attempt *attempt);

static void on_connected(int fd, short events, void *context)
{
	struct attempt *attempt = context;

	attempt->error = ETIMEDOUT;
	if (events & EV_WRITE)
		getsockopt(fd, SOL_SOCKET, SO_ERROR, &attempt->error, &(socklen_t){ sizeof(int) });
	if (attempt->error) {
		close(fd);
		try_next(attempt);
		return;
	}
	/* The guest's own TCP has already chosen when to send. */
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	finish(attempt, fd);
}

static void try_next(struct attempt *attempt)
{
	while (attempt->next < attempt->count) {
		struct sockaddr_storage address;
		socklen_t size = address_to_socket(&attempt->addresses[attempt->next++],
						   attempt->port, &address);
		AUTO_CLOSE int fd =
			socket(address.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

		if (fd >= 0 &&
		    (connect(fd, (struct sockaddr *)&address, size) == 0 || errno == EINPROGRESS) &&
		    event_base_once(attempt->dialer->events, fd, EV_WRITE, on_connected, attempt,
				    &(struct timeval){ .tv_sec = CONNECT_SECONDS }) == 0) {
			take_fd(&fd);
			return;
		}
		attempt->error = attempt->error ?: errno;
	}
	give_up(attempt, strerror(attempt->error));
}

/* The interfaces are read each time, since they come and go. If they cannot be, it is the host's.
 */
static enum address_scope scope_here(const struct in6_addr *address)
{
	enum address_scope scope = address_scope(address);
	struct ifaddrs *interfaces;
	struct in6_addr own;

	if (getifaddrs(&interfaces) < 0)
		return ADDRESS_HOST;
	for (const struct ifaddrs *interface = interfaces; interface;
	     interface = interface->ifa_next)
		if (interface->ifa_addr && address_from_socket(interface->ifa_addr, &own) &&
		    IN6_ARE_ADDR_EQUAL(&own, address))
			scope = ADDRESS_HOST;
	freeifaddrs(interfaces);
	return scope;
}

/* Keeps the address if the rules let it be reached, and otherwise reports it. */
static void consider(struct attempt *attempt, const struct in6_addr *address,
		     enum address_scope scope)
{
	const struct dialer *dialer = attempt->dialer;
	enum verdict verdict = rules_decide_connect(&dialer->rules, attempt->verdict, address,
						    attempt->port, scope);
	char text[INET6_ADDRSTRLEN], endpoint[ENDPOINT_TEXT_SIZE];

	if (verdict_allows(verdict)) {
		attempt->addresses[attempt->count++] = *address;
		return;
	}
	address_format(address, text);
	endpoint_format(text, attempt->port, endpoint);
	report_send(dialer->report_fd, verdict == VERDICT_DENIED ? REPORT_DENIED : REPORT_ADDRESS,
		    endpoint, attempt->destination.host);
}

static void connect_if_any(struct attempt *attempt)
{
	if (attempt->count > 0)
		try_next(attempt);
	else
		finish(attempt, -1);
}

static void on_resolved(int error, struct evutil_addrinfo *results, void *context)
{
	/* IPv4 first: a route for IPv6 that leads nowhere is common, and costs a timeout. */
	static const int families[] = { AF_INET, AF_INET6 };
	struct attempt *attempt = context;
	struct in6_addr address;

	if (error) {
		give_up(attempt, "the host cannot resolve the name");
		return;
	}
	FOR_EACH(family, families)
		for (const struct evutil_addrinfo *result = results; result;
		     result = result->ai_next)
			if (result->ai_family == *family && attempt->count < ADDRESS_LIMIT &&
			    address_from_socket(result->ai_addr, &address))
				consider(attempt, &address, scope_here(&address));
	evutil_freeaddrinfo(results);
	connect_if_any(attempt);
}

void dial(const struct dialer *dialer, const struct net_destination *destination,
	  enum verdict verdict, void (*done)(int fd, void *context), void *context)
{
	const struct rule *fixed =
		rules_find_resolve(&dialer->rules, destination->host, destination->port);
	const struct evutil_addrinfo hints = { .ai_socktype = SOCK_STREAM,
					       .ai_protocol = IPPROTO_TCP };
	struct attempt *attempt = xalloc(sizeof(*attempt));
	struct in6_addr address;

	*attempt = (struct attempt){
		.dialer = dialer,
		.destination = *destination,
		.verdict = verdict,
		.done = done,
		.context = context,
		.port = fixed ? fixed->resolved_port : destination->port,
	};
	if (fixed) {
		/* The user chose this address, so only a deny rule can stand against it. */
		consider(attempt, &fixed->address, ADDRESS_PUBLIC);
		connect_if_any(attempt);
	} else if (address_parse(destination->host, &address)) {
		consider(attempt, &address, scope_here(&address));
		connect_if_any(attempt);
	} else {
		evdns_getaddrinfo(dialer->resolver, destination->host, NULL, &hints, on_resolved,
				  attempt);
	}
}
