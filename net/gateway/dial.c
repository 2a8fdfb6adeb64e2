#include "net/gateway/dial.h"

#include <ifaddrs.h>
#include <netinet/tcp.h>

#include "net/gateway/tunnel.h"

enum {
	ADDRESS_LIMIT = 8,
	CONNECT_SECONDS = 10, /* for each address */
	CHECK_SECONDS = 2,    /* to resolve a name that the proxy will resolve anyway */
};

struct attempt {
	struct connection *connection;
	bool tunnel;
	void (*done)(const struct dialed *result, void *context);
	void *context;
	const struct proxy *proxy;
	struct evdns_getaddrinfo_request *lookup;
	struct event *timer;
	struct in6_addr addresses[ADDRESS_LIMIT]; /* that passed */
	size_t count, next;
	bool refused; /* some address did not */
	uint16_t port;
	int error;
};

static void finish(struct attempt *attempt, int fd, const char *failure)
{
	attempt->done(&(struct dialed){ fd, failure, attempt->tunnel ? NULL : attempt->proxy },
		      attempt->context);
	free(attempt);
}

static void give_up(struct attempt *attempt, const char *reason)
{
	AUTO_FREE char *whole =
		attempt->proxy ? xformat("through the proxy %s: %s (see NO_PROXY and --proxy)",
					 attempt->proxy->host, reason)
			       : xstrdup(reason);

	connection_report(attempt->connection, REPORT_UNREACHABLE, whole);
	finish(attempt, -1, whole);
}

static void format_address(const struct in6_addr *address, uint16_t port,
			   char endpoint[ENDPOINT_TEXT_SIZE])
{
	char text[INET6_ADDRSTRLEN];

	address_format(address, text);
	endpoint_format(text, port, endpoint);
}

static void on_established(int fd, const char *failure, void *context)
{
	struct attempt *attempt = context;
	struct connection *connection = attempt->connection;
	const struct net_policy *policy = &connection->gateway->policy;
	struct rule_reference rule = net_refer(policy, connection->decision.rule);
	char peer[ENDPOINT_TEXT_SIZE];

	if (fd < 0) {
		give_up(attempt, failure);
		return;
	}
	format_address(&attempt->addresses[attempt->next - 1], attempt->port, peer);
	report_send(policy->report_fd, REPORT_CONNECTED, connection->endpoint, peer, rule.text);
	connection->connected = true;
	if (!attempt->proxy)
		connection->peer =
			(struct endpoint){ attempt->addresses[attempt->next - 1], attempt->port };
	finish(attempt, fd, NULL);
}

static void try_next(struct attempt *attempt);

/* A rule may have come since the address was kept. Any later one finds it as the connection's peer.
 */
static bool is_denied_by_now(struct attempt *attempt)
{
	const struct connection *connection = attempt->connection;
	const struct net_policy *policy = &connection->gateway->policy;
	const struct in6_addr *address = &attempt->addresses[attempt->next - 1];
	struct decision decision =
		rules_decide_connect(&policy->rules, connection->decision.verdict, address,
				     attempt->port, ADDRESS_PUBLIC);
	char endpoint[ENDPOINT_TEXT_SIZE];

	if (attempt->proxy || decision.verdict != VERDICT_DENIED)
		return false;
	format_address(address, attempt->port, endpoint);
	report_send(policy->report_fd, REPORT_DENIED, endpoint, connection->destination.host,
		    net_refer(policy, decision.rule).text);
	return true;
}

static void on_connected(int fd, short events, void *context)
{
	struct attempt *attempt = context;
	const struct connection *connection = attempt->connection;

	attempt->error = ETIMEDOUT;
	if (events & EV_WRITE)
		getsockopt(fd, SOL_SOCKET, SO_ERROR, &attempt->error, &(socklen_t){ sizeof(int) });
	if (!attempt->error && is_denied_by_now(attempt))
		attempt->error = EACCES;
	if (attempt->error) {
		close(fd);
		try_next(attempt);
		return;
	}
	/* The guest's own TCP has already chosen when to send. */
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	/* A router on the way forgets a stream that is idle for some minutes. */
	setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){ 1 }, sizeof(int));
	setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){ 120 }, sizeof(int));
	if (attempt->proxy && attempt->tunnel)
		tunnel_open(connection->gateway->events, fd, attempt->proxy, connection->endpoint,
			    on_established, attempt);
	else
		on_established(fd, NULL, attempt);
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
		    event_base_once(attempt->connection->gateway->events, fd, EV_WRITE,
				    on_connected, attempt,
				    &(struct timeval){ .tv_sec = CONNECT_SECONDS }) == 0) {
			take_fd(&fd);
			return;
		}
		attempt->error = attempt->error ?: errno;
	}
	give_up(attempt,
		attempt->error ? strerror(attempt->error) : "the host cannot resolve the name");
}

/*
 * The interfaces are read each time, since they come and go. If they cannot be, it is the host's.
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

static void keep(struct attempt *attempt, const struct in6_addr *address)
{
	if (attempt->count < ADDRESS_LIMIT)
		attempt->addresses[attempt->count++] = *address;
}

/* Keeps the address if the rules let it be reached, and otherwise reports it. */
static void consider_in(struct attempt *attempt, const struct in6_addr *address,
			enum address_scope scope)
{
	const struct connection *connection = attempt->connection;
	const struct net_policy *policy = &connection->gateway->policy;
	struct decision decision = rules_decide_connect(
		&policy->rules, connection->decision.verdict, address, attempt->port, scope);
	struct rule_reference rule = net_refer(policy, decision.rule);
	char endpoint[ENDPOINT_TEXT_SIZE];

	if (verdict_allows(decision.verdict)) {
		keep(attempt, address);
		return;
	}
	attempt->refused = true;
	format_address(address, attempt->port, endpoint);
	report_send(policy->report_fd,
		    decision.verdict == VERDICT_DENIED ? REPORT_DENIED : REPORT_ADDRESS, endpoint,
		    connection->destination.host, rule.text);
}

static void consider(struct attempt *attempt, const struct in6_addr *address)
{
	consider_in(attempt, address, scope_here(address));
}

static void take_results(struct attempt *attempt, struct evutil_addrinfo *results,
			 void (*take)(struct attempt *, const struct in6_addr *))
{
	/* IPv4 first: a route for IPv6 that leads nowhere is common, and costs a timeout. */
	static const int families[] = { AF_INET, AF_INET6 };
	struct in6_addr address;

	FOR_EACH(family, families)
		for (const struct evutil_addrinfo *result = results; result;
		     result = result->ai_next)
			if (result->ai_family == *family &&
			    address_from_socket(result->ai_addr, &address))
				take(attempt, &address);
	if (results)
		evutil_freeaddrinfo(results);
}

/* NULL if `done` has been called already. It takes an address for a name too. */
static struct evdns_getaddrinfo_request *resolve(struct attempt *attempt, const char *host,
						 evdns_getaddrinfo_cb done)
{
	const struct evutil_addrinfo hints = { .ai_socktype = SOCK_STREAM,
					       .ai_protocol = IPPROTO_TCP };

	return evdns_getaddrinfo(attempt->connection->gateway->resolver, host, NULL, &hints, done,
				 attempt);
}

static void on_proxy_resolved(int error UNUSED, struct evutil_addrinfo *results, void *attempt)
{
	take_results(attempt, results, keep);
	try_next(attempt);
}

/*
 * A proxy chooses among the addresses itself, so all must pass. It may know a name that we do not.
 */
static void connect_if_allowed(struct attempt *attempt)
{
	if (attempt->refused && (attempt->proxy || attempt->count == 0)) {
		finish(attempt, -1, "the rules do not allow the address that it leads to");
	} else if (attempt->proxy) {
		attempt->count = 0;
		attempt->port = attempt->proxy->port;
		resolve(attempt, attempt->proxy->host, on_proxy_resolved);
	} else {
		try_next(attempt);
	}
}

static void on_resolved(int error UNUSED, struct evutil_addrinfo *results, void *context)
{
	struct attempt *attempt = context;

	if (attempt->timer)
		event_free(attempt->timer);
	take_results(attempt, results, consider);
	connect_if_allowed(attempt);
}

static void on_slow_lookup(int fd UNUSED, short events UNUSED, void *attempt)
{
	evdns_getaddrinfo_cancel(((struct attempt *)attempt)->lookup);
}

static void look_up(struct attempt *attempt)
{
	struct evdns_getaddrinfo_request *lookup =
		resolve(attempt, attempt->connection->destination.host, on_resolved);

	if (!lookup || !attempt->proxy)
		return;
	attempt->lookup = lookup;
	attempt->timer = evtimer_new(attempt->connection->gateway->events, on_slow_lookup, attempt);
	if (attempt->timer)
		evtimer_add(attempt->timer, &(struct timeval){ .tv_sec = CHECK_SECONDS });
}

void dial(struct connection *connection, bool tunnel,
	  void (*done)(const struct dialed *result, void *context), void *context)
{
	const struct gateway *gateway = connection->gateway;
	const char *host = connection->destination.host;
	uint16_t port = connection->destination.port;
	const struct rule *fixed = rules_find_resolve(&gateway->policy.rules, host, port);
	struct attempt *attempt = xalloc(sizeof(*attempt));

	*attempt = (struct attempt){
		.connection = connection,
		.tunnel = tunnel,
		.done = done,
		.context = context,
		.proxy = fixed ? NULL : proxies_choose(&gateway->terms->proxies, host, port),
		.port = fixed ? fixed->resolved_port : port,
	};
	if (!fixed && connection->question.name) {
		look_up(attempt);
		return;
	}
	/* The user chose a fixed address, so only a deny rule can stand against it. */
	if (fixed)
		consider_in(attempt, &fixed->address, ADDRESS_PUBLIC);
	else
		consider(attempt, &connection->question.address);
	connect_if_allowed(attempt);
}
