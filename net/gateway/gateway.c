/*
 * The gateway is the only process with the host's network. It trusts the stack no more than the
 * guest, so it decides each connection again.
 */
#include <linux/netlink.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/io.h"
#include "base/jail/jail.h"
#include "base/jail/spawn.h"
#include "base/log.h"
#include "net/gateway/session.h"

enum {
	CONNECTION_LIMIT = 1024,
	SPARE_DESCRIPTORS = 64,
};

/*
 * No AF_UNIX: the host's abstract sockets belong to its network, and the jail does not hide them.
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
	JAIL_ALLOW(splice),
	JAIL_ALLOW(epoll_ctl),
	JAIL_ALLOW(epoll_wait),
	JAIL_ALLOW(epoll_pwait),
	JAIL_ALLOW(epoll_pwait2),
	JAIL_END,
};

static void on_link(int link, short events UNUSED, void *gateway)
{
	struct net_destination destination;
	int fds[PASSED_FD_LIMIT];
	ssize_t size = receive_with_fds(link, &destination, sizeof(destination), fds);

	if (size <= 0) {
		connections_report_open(gateway);
		_exit(EXIT_SUCCESS); /* the stack has ended */
	}
	if (size == sizeof(destination) && fds[0] >= 0)
		connection_start(gateway, &destination, take_fd(&fds[0]));
	close_passed_fds(fds);
}

static void on_answers(int fd UNUSED, short events UNUSED, void *context)
{
	struct gateway *gateway = context;
	struct message message;
	struct report answer;

	channel_fill(&gateway->answers);
	while (channel_next(&gateway->answers, &message)) {
		if (net_change_rule(&gateway->policy, &message)) {
			connections_decide_again(gateway);
		} else if (!report_read(&message, &answer)) {
			continue;
		} else if (answer.kind == ANSWER_YES || answer.kind == ANSWER_NO) {
			connections_take_answer(gateway, answer.fields[0],
						answer.kind == ANSWER_YES);
		} else {
			vault_take_answer(&gateway->vault, &answer);
			sessions_wake(gateway);
		}
	}
	if (gateway->answers.closed)
		die("the supervisor is gone");
}

static void watch(struct gateway *gateway, int fd, event_callback_fn ready)
{
	struct event *event = event_new(gateway->events, fd, EV_READ | EV_PERSIST, ready, gateway);

	if (!event || event_add(event, NULL) < 0)
		die("cannot watch a socket: %m");
}

/* libevent would print a line for each slow name server; the task's report says enough. */
static void discard_log(int severity UNUSED, const char *message UNUSED)
{
}

/* Reads /etc/resolv.conf and /etc/hosts now, so that the jail needs no files. */
static struct evdns_base *create_resolver(struct event_base *events,
					  const struct gateway_terms *terms)
{
	struct evdns_base *resolver = evdns_base_new(events, 0);

	if (!resolver)
		die("cannot start the resolver");
	/* Some company resolvers do not echo the case of a name. */
	evdns_base_set_option(resolver, "randomize-case:", "0");
	if (terms->resolver_count == 0)
		evdns_base_resolv_conf_parse(resolver, DNS_OPTIONS_ALL, "/etc/resolv.conf");
	else
		evdns_base_load_hosts(resolver, "/etc/hosts");
	for (size_t i = 0; i < terms->resolver_count; i++) {
		const struct endpoint *server = &terms->resolvers[i];
		struct sockaddr_storage address;
		socklen_t size = address_to_socket(&server->address, server->port, &address);

		if (evdns_base_nameserver_sockaddr_add(resolver, (struct sockaddr *)&address, size,
						       0) &&
		    evdns_base_count_nameservers(resolver) == 0)
			die("cannot use the first name server that --resolver gives");
	}
	return resolver;
}

static size_t connection_limit(void)
{
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files) < 0 || files.rlim_max <= SPARE_DESCRIPTORS)
		die("the hard limit on open files is too low; raise 'ulimit -Hn' to 1024");
	return MIN((files.rlim_max - SPARE_DESCRIPTORS) / 2, CONNECTION_LIMIT);
}

static const struct gateway_terms *read_terms(int fd)
{
	struct buffer terms = {};

	if (!read_to_end(fd, 64 * MIB, &terms) || terms.size < sizeof(struct gateway_terms))
		die("cannot read the gateway's settings");
	close(fd);
	return (const struct gateway_terms *)terms.data;
}

/* Whether or not a rule needs it yet: the guest has to trust it from the start. */
static void make_authority(struct gateway *gateway)
{
	AUTO_FREE char *authority = tls_create(&gateway->tls, gateway->terms->authorities);

	report_send(CHILD_REPORT_FD, REPORT_AUTHORITY, authority);
}

void gateway_main(void)
{
	struct gateway gateway = {
		.events = event_base_new(),
		.answers = { .fd = CHILD_REPORT_FD, .limit = REPORT_SIZE_LIMIT },
		.connection_limit = connection_limit(),
	};
	const struct net_settings *settings = net_read_settings(&gateway.policy);
	struct jail jail;

	signal(SIGPIPE, SIG_IGN);
	alloc_keep_freed();
	event_set_log_callback(discard_log);
	if (!gateway.events || !OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG, NULL))
		die("cannot start libevent and OpenSSL");
	gateway.terms = read_terms(settings->terms_fd);
	/* Before the jail, since jansson reads /dev/urandom for its first object. */
	gateway.formats = json_loads(strchr(gateway.terms->authorities, '\0') + 1, 0, NULL);
	if (!gateway.formats)
		die("cannot read the formats of requests");
	/* A limit on core files does not stop a program that collects them. */
	if (*gateway.terms->secrets->name && prctl(PR_SET_DUMPABLE, 0) < 0)
		die("cannot turn off core files: %m");
	gateway.resolver = create_resolver(gateway.events, gateway.terms);
	vault_init(&gateway.vault, gateway.terms->secrets, CHILD_REPORT_FD);
	gateway.link_fd = settings->link_fd;
	make_pipe(gateway.pipe);
	watch(&gateway, gateway.link_fd, on_link);
	watch(&gateway, CHILD_REPORT_FD, on_answers);
	jail_begin(&jail);
	jail_enter(&jail);
	jail_lock(&jail, &(struct jail_privileges){
				 .calls = (const struct jail_call *const[]){ gateway_calls, NULL },
				 .memory = NET_MEMORY_LIMIT,
			 });
	make_authority(&gateway);
	event_base_dispatch(gateway.events);
	die("the event loop failed: %m");
}
