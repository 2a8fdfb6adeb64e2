/*
 * A stack that has been taken over names any destination and sends anything, and so does the
 * server. The name server is one of this process's own, on loopback. Nothing else is connected to:
 * the linker sends connect here, where it is checked and given a socket pair.
 */
#include <arpa/inet.h>
#include <event2/dns_struct.h>
#include <fcntl.h>
#include <inttypes.h>

#include "base/text.h"
#include "net/gateway/session.h"
#include "policy/settings.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/interception.h"

#define PUBLIC "192.0.2.1"
#define PROXY "192.0.2.8"

enum {
	GUEST_TLS = 1,
	SERVER_TLS = 2,
	HTTP2 = 4,
	USES_PROXY = 8,
	ASKS = 16,
	GRANTS = 32, /* the approval, and the secret */
	LIMITS = 64,
	REVOKES = 128, /* all rules, before the last piece */
};

/* It lasts as long as the process. */
struct world {
	struct policy policy;
	struct gateway gateway;
	struct gateway_terms *terms;
	struct tls guest_tls, server_tls;
	char *authorities[2];

	/* Of one input. */
	uint64_t choice;
	struct net_destination destination;
	struct wire guest, server;
};

static struct world *world;

static bool is_allowed(const struct net_destination *to)
{
	if (equal(to->host, "denied.wild.test"))
		return false;
	if ((world->choice & ASKS && world->choice & GRANTS) ||
	    (equal(to->host, PUBLIC) && to->port == 22))
		return true;
	return port_is_web(to->port) && (equal(to->host, "a.test") || equal(to->host, "far.test") ||
					 ends_with(to->host, ".wild.test"));
}

// NOLINTBEGIN(*-reserved-identifier,cert-dcl*)
int __real_connect(int fd, const struct sockaddr *to, socklen_t size);
int __wrap_connect(int fd, const struct sockaddr *to, socklen_t size);

int __wrap_connect(int fd, const struct sockaddr *to, socklen_t size)
// NOLINTEND(*-reserved-identifier,cert-dcl*)
{
	char text[INET6_ADDRSTRLEN];
	struct in6_addr address;
	int pair[2];

	if (!address_from_socket(to, &address))
		return __real_connect(fd, to, size);
	address_format(&address, text);
	assert_true(is_allowed(&world->destination));
	assert_false(equal(text, "192.0.2.66") || after_prefix(text, "127."));
	assert_true(world->choice & ASKS || equal(text, PUBLIC) || equal(text, PROXY));
	if (after_prefix(world->destination.host, "refusing")) {
		errno = ECONNREFUSED;
		return -1;
	}
	make_socket_pair(SOCK_STREAM | SOCK_NONBLOCK, pair);
	assert_int_equal(dup2(pair[0], fd), fd);
	assert_int_equal(world->server.fd, -1);
	world->server.fd = pair[1];
	return close(pair[0]);
}

/* A name's first letter says where it leads: to the LAN, the host, a barred address or nowhere. */
static void answer_lookup(struct evdns_server_request *request, void *context UNUSED)
{
	const struct evdns_server_question *question = request->questions[0];
	char first = *question->name;
	in_addr_t address = inet_addr(first == 'l'   ? "10.0.0.9"
				      : first == 'h' ? "127.0.0.1"
				      : first == 'b' ? "192.0.2.66"
						     : PUBLIC);

	if (question->type == EVDNS_TYPE_A && first != 'n')
		evdns_server_request_add_a_reply(request, question->name, 1, &address, 0);
	evdns_server_request_respond(request, first == 'n' ? DNS_ERR_NOTEXIST : DNS_ERR_NONE);
}

static struct evdns_base *serve_names(struct event_base *events)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	struct sockaddr *place = (struct sockaddr *)&address;
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0);
	struct evdns_base *resolver = evdns_base_new(events, 0);

	assert_int_equal(bind(fd, place, sizeof(address)), 0);
	assert_int_equal(getsockname(fd, place, &(socklen_t){ sizeof(address) }), 0);
	assert_non_null(evdns_add_server_port_with_base(events, fd, 0, answer_lookup, NULL));
	evdns_base_set_option(resolver, "randomize-case:", "0");
	assert_int_equal(evdns_base_nameserver_sockaddr_add(resolver, place, sizeof(address), 0),
			 0);
	return resolver;
}

static int choose_http2(SSL *ssl UNUSED, const unsigned char **out, unsigned char *size,
			const unsigned char *offered, unsigned offered_size UNUSED,
			void *context UNUSED)
{
	*size = offered[0];
	*out = offered + 1;
	return SSL_TLSEXT_ERR_OK;
}

static void create_world(void)
{
	static const char *const rules[][2] = {
		{ "allow", "*.wild.test, far.test, " PUBLIC ":22" },
		{ "deny", "denied.wild.test, 192.0.2.66, * a.test/denied" },
		{ "secret", "KEY@a.test" },
		{ "resolve", "far.test:443=" PUBLIC ":8443" },
	};

	world = xalloc(sizeof(*world));
	world->terms = xalloc(sizeof(*world->terms));
	world->terms->secrets[0] = (struct secret_terms){ "KEY", "authorization", "", SHOWN };
	policy_init(&world->policy);
	FOR_EACH(rule, rules)
		assert_null(policy_apply(&world->policy, setting_nearest(settings, (*rule)[0]),
					 (*rule)[1], &(struct origin){ AUTHOR_USER }));

	struct gateway *gateway = &world->gateway;

	gateway->policy.report_fd = open("/dev/null", O_WRONLY);
	gateway->terms = world->terms;
	gateway->events = event_base_new();
	gateway->resolver = serve_names(gateway->events);
	gateway->connection_limit = 1;
	make_pipe(gateway->pipe);
	world->authorities[0] = tls_create(&world->server_tls, NULL);
	world->authorities[1] = tls_create(&gateway->tls, world->authorities[0]);
	free(tls_create(&world->guest_tls, world->authorities[1]));
	tls_prepare(&world->server_tls);
	tls_prepare(&world->guest_tls);
	SSL_CTX_set_alpn_select_cb(world->server_tls.to_guest, choose_http2, NULL);
}

static void act_as_supervisor(struct gateway *gateway)
{
	AUTO_FREE char *ticket = xformat("%" PRIu64, gateway->last_ticket);
	bool grants = world->choice & GRANTS;

	connections_take_answer(gateway, ticket, grants);
	if (!gateway->vault.secrets[0].wanted)
		return;
	vault_take_answer(&gateway->vault,
			  &(struct report){ grants ? ANSWER_SECRET : ANSWER_NO_SECRET,
					    { "KEY", "3600000", REAL } });
	sessions_wake(gateway);
}

static void move(struct wire *wire)
{
	if (wire->fd < 0)
		return;
	wire_wake(wire);
	wire_flush(wire);
	wire_fill(wire);
}

static void settle(int rounds)
{
	struct wire *server = &world->server;
	uint8_t first;

	while (rounds-- > 0) {
		move(&world->guest);
		event_base_loop(world->gateway.events, EVLOOP_NONBLOCK);
		act_as_supervisor(&world->gateway);
		if (world->choice & SERVER_TLS && !server->ssl &&
		    recv(server->fd, &first, 1, MSG_PEEK) == 1 && first == SSL3_RT_HANDSHAKE) {
			server->ssl = tls_accept(&world->server_tls, server->fd);
			tls_present(&world->server_tls, server->ssl, "a.test");
		}
		move(server);
	}
}

static void choose_destination(struct net_destination *to, struct input *input)
{
	static const char *const hosts[] = {
		"a.test",	  "far.test",		"x.wild.test",
		"lan.wild.test",  "host.wild.test",	"barred.wild.test",
		"none.wild.test", "denied.wild.test",	"other.test",
		PUBLIC,		  "refusing.wild.test", NULL
	};
	static const uint16_t ports[] = { 443, 80, 22, 0 };
	const char *host = INPUT_CHOICE(input, hosts);
	uint16_t port = INPUT_CHOICE(input, ports);
	struct input own = input_piece(input);

	*to = (struct net_destination){ .port = port };
	if (host)
		text_copy(to->host, sizeof(to->host), host);
	else
		memcpy(to->host, own.data, MIN(own.size, sizeof(to->host)));
}

static void begin(struct input *input)
{
	struct gateway *gateway = &world->gateway;
	uint64_t choice = world->choice = input_number(input, 1);
	int pair[2];

	choose_destination(&world->destination, input);
	gateway->policy.rules = world->policy.rules;
	gateway->policy.ask = choice & ASKS;
	gateway->taken = 0;
	world->terms->send_limit = choice & LIMITS ? 64 : 0;
	assert_null(proxies_read(choice & USES_PROXY ? "http://user:word@" PROXY ":3128" : "none",
				 &world->terms->proxies));
	vault_init(&gateway->vault, world->terms->secrets, gateway->policy.report_fd);
	make_socket_pair(SOCK_STREAM | SOCK_NONBLOCK, pair);
	world->server = (struct wire){ -1 };
	world->guest = (struct wire){ pair[1] };
	connection_start(gateway, &world->destination, pair[0]);
	if (choice & GUEST_TLS) {
		world->guest.ssl = tls_connect(&world->guest_tls, pair[1], "a.test");
		SSL_set_alpn_protos(world->guest.ssl,
				    (const uint8_t *)"\x02h2\x08http/1.1" +
					    (choice & HTTP2 ? 0 : 3),
				    choice & HTTP2 ? 12 : 9);
	}
}

static bool has_secret(const struct wire *wire)
{
	return wire->in.size > 0 && memmem(wire->in.data, wire->in.size, REAL, strlen(REAL));
}

static void hang_up(struct wire *wire)
{
	wire_free(wire);
	if (wire->fd >= 0)
		close(wire->fd);
	*wire = (struct wire){ -1 };
}

/* After the choices, the pieces are the guest's and the server's in turn. */
void fuzz_gateway(struct input *input)
{
	bool knows_secret = memmem(input->data, input->size, "sk-", 3);

	if (!world)
		create_world();
	begin(input);
	for (size_t turn = 0; input->size > 0 && turn < 16; turn++) {
		struct input piece = input_piece(input);

		if (input->size == 0 && world->choice & REVOKES) {
			world->gateway.policy.rules.count = 0;
			connections_decide_again(&world->gateway);
		}
		buffer_append(turn % 2 ? &world->server.out : &world->guest.out, piece.data,
			      piece.size);
		settle(turn < 2 ? 8 : 3);
	}
	assert_true(knows_secret || !has_secret(&world->guest));
	assert_true(knows_secret || !has_secret(&world->server) ||
		    (world->server.ssl && equal(world->destination.host, "a.test")));
	connections_report_open(&world->gateway);
	hang_up(&world->guest);
	for (int round = 0; world->gateway.connection_count > 0; round++) {
		assert_true(round < 100);
		settle(1);
		hang_up(&world->server);
	}
	hang_up(&world->server);
	assert_int_equal(world->gateway.stream_bytes, 0);
	vault_free(&world->gateway.vault);
}
