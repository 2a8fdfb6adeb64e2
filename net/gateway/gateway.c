/*
 * The gateway is the only process with the host's network. It trusts the stack no more than the
 * guest, so it decides each connection again.
 */
#include <linux/netlink.h>
#include <openssl/ssl.h>
#include <signal.h>
#include <sys/resource.h>

#include "base/io.h"
#include "base/jail.h"
#include "base/log.h"
#include "base/spawn.h"
#include "net/gateway/relay.h"

enum {
	CONNECTION_LIMIT = 1024,
	SPARE_DESCRIPTORS = 64,
};

/* No AF_UNIX: the host's abstract sockets belong to its network, and the jail does not hide them.
 */
static const struct jail_call gateway_calls[] = {
	JAIL_ALLOW_IF(socket, 0, AF_INET),
	JAIL_ALLOW_IF(socket, 0, AF_INET6),
	JAIL_ALLOW_IF(socket, 0, AF_NETLINK), /* with bind, to list the host's own addresses */
	JAIL_ALLOW(bind),
	JAIL_ALLOW(connect),
	JAIL_ALLOW(getsockname),
	JAIL_ALLOW(getsockopt),
	JAIL_ALLOW(setsockopt),
	JAIL_ALLOW(sendto),
	JAIL_ALLOW(recvfrom),
	JAIL_ALLOW(recvmsg),
	JAIL_ALLOW(shutdown),
	JAIL_ALLOW(epoll_ctl),
	JAIL_ALLOW(epoll_wait),
	JAIL_ALLOW(epoll_pwait),
	JAIL_ALLOW(epoll_pwait2),
	JAIL_END,
};

static void on_link(int link, short events UNUSED, void *relays)
{
	struct net_destination destination;
	int fds[PASSED_FD_LIMIT];
	ssize_t size = receive_with_fds(link, &destination, sizeof(destination), fds);

	if (size <= 0)
		_exit(EXIT_SUCCESS); /* the stack has ended */
	if (size == sizeof(destination) && fds[0] >= 0)
		relay_start(relays, &destination, take_fd(&fds[0]));
	close_passed_fds(fds);
}

/* libevent would print a line for each slow name server; the task's report says enough. */
static void discard_log(int severity UNUSED, const char *message UNUSED)
{
}

/* Reads /etc/resolv.conf and /etc/hosts now, so that the jail needs no files. */
static struct evdns_base *create_resolver(struct event_base *events)
{
	struct evdns_base *resolver = evdns_base_new(events, 0);

	if (!resolver)
		die("cannot start the resolver");
	/* Some company resolvers do not echo the case of a name. */
	evdns_base_set_option(resolver, "randomize-case:", "0");
	evdns_base_resolv_conf_parse(resolver, DNS_OPTIONS_ALL, "/etc/resolv.conf");
	return resolver;
}

static size_t connection_limit(void)
{
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files) < 0 || files.rlim_max <= SPARE_DESCRIPTORS)
		die("the hard limit on open files is too low; raise 'ulimit -Hn' to 1024");
	return MIN((files.rlim_max - SPARE_DESCRIPTORS) / 2, CONNECTION_LIMIT);
}

void gateway_main(void)
{
	struct relays relays = {
		.dialer = { .events = event_base_new(), .report_fd = CHILD_REPORT_FD },
		.limit = connection_limit(),
	};
	struct dialer *dialer = &relays.dialer;
	const struct net_settings *settings = net_read_settings(&dialer->rules);
	struct jail jail;

	signal(SIGPIPE, SIG_IGN);
	event_set_log_callback(discard_log);
	if (!dialer->events || !OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG, NULL))
		die("cannot start libevent and OpenSSL");
	dialer->resolver = create_resolver(dialer->events);

	struct event *link = event_new(dialer->events, settings->link_fd, EV_READ | EV_PERSIST,
				       on_link, &relays);

	if (!link || event_add(link, NULL) < 0)
		die("cannot watch the stack");
	jail_begin(&jail);
	jail_enter(&jail);
	jail_lock(&jail, &(struct jail_privileges){
				 .calls = (const struct jail_call *const[]){ gateway_calls, NULL },
			 });
	event_base_dispatch(dialer->events);
	die("the event loop failed: %m");
}
