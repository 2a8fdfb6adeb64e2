#include "net/gateway/session.h"

#include "base/log.h"
#include "net/gateway/dial.h"
#include "net/gateway/hello.h"
#include "protocol/guest.h"

#define ALPN_HTTP2 "\x02h2"
#define ALPN_HTTP1 "\x08http/1.1"

enum {
	GREETING_SECONDS = 60, /* of the server's silence */
	ROUND_LIMIT = 16,      /* before other connections get a turn */
};

static void refuse(struct session *session, const char *what, const char *name)
{
	AUTO_FREE char *detail = xformat("%s%s", what, name);

	connection_report(session->connection, REPORT_MISMATCH, detail);
	session->phase = SESSION_OVER;
}

static bool offers(const unsigned char *list, size_t size, const char *protocol)
{
	for (size_t at = 2; at < size; at += 1U + list[at])
		if (size - at >= strlen(protocol) &&
		    memcmp(list + at, protocol, strlen(protocol)) == 0)
			return true;
	return false;
}

static int on_hello(SSL *ssl, int *alert, void *context UNUSED)
{
	struct session *session = SSL_get_app_data(ssl);
	const unsigned char *list;
	char name[HOST_NAME_SIZE];
	size_t size;

	hello_read_name(ssl, name);
	if (!equal(name, session->connection->destination.host)) {
		refuse(session, *name ? "TLS for " : "TLS without a server name", name);
		*alert = SSL_AD_UNRECOGNIZED_NAME;
		return SSL_CLIENT_HELLO_ERROR;
	}
	if (session->phase == SESSION_GREETING_GUEST)
		return SSL_CLIENT_HELLO_SUCCESS;
	if (SSL_client_hello_get0_ext(ssl, TLSEXT_TYPE_application_layer_protocol_negotiation,
				      &list, &size)) {
		session->offers_http2 = offers(list, size, ALPN_HTTP2);
		session->offers_http1 = offers(list, size, ALPN_HTTP1);
	}
	session->phase = SESSION_DIALING;
	return SSL_CLIENT_HELLO_RETRY;
}

static int on_alpn(SSL *ssl, const unsigned char **out, unsigned char *size,
		   const unsigned char *offered UNUSED, unsigned offered_size UNUSED,
		   void *context UNUSED)
{
	const struct session *session = SSL_get_app_data(ssl);
	const char *chosen = session->protocol == &http2_protocol ? ALPN_HTTP2 : ALPN_HTTP1;

	*out = (const unsigned char *)chosen + 1;
	*size = (unsigned char)*chosen;
	return session->protocol == &http2_protocol || session->offers_http1 ? SSL_TLSEXT_ERR_OK
									     : SSL_TLSEXT_ERR_NOACK;
}

static void prepare_tls(struct tls *tls)
{
	tls_prepare(tls);
	SSL_CTX_set_client_hello_cb(tls->to_guest, on_hello, NULL);
	SSL_CTX_set_alpn_select_cb(tls->to_guest, on_alpn, NULL);
}

static void serve(struct session *session)
{
	session->state = session->protocol->create(session);
	session->phase = SESSION_SERVING;
}

/* The server is ready, or has failed. */
static void turn_to_guest(struct session *session, const char *failure)
{
	const struct connection *connection = session->connection;
	const unsigned char *chosen = NULL;
	unsigned size = 0;

	if (failure) {
		session->failure = xformat("cannot reach %s: %s", connection->endpoint, failure);
		session->server.ended = session->server.shut = true;
	} else if (session->server.ssl) {
		SSL_get0_alpn_selected(session->server.ssl, &chosen, &size);
	}

	bool http2 = failure ? !session->offers_http1 : size == 2 && memcmp(chosen, "h2", 2) == 0;

	session->protocol = http2 && session->offers_http2 ? &http2_protocol : &http1_protocol;
	if (!session->guest.ssl) {
		serve(session);
		return;
	}
	tls_present(&connection->gateway->tls, session->guest.ssl, connection->destination.host);
	session->phase = SESSION_GREETING_GUEST;
}

static void fail_greeting(struct session *session, const char *reason)
{
	AUTO_FREE char *failure = xformat(
		"TLS failed: %s%s", reason,
		SSL_get_verify_result(session->server.ssl) == X509_V_OK ? "" : " (see --ca-file)");

	connection_report(session->connection, REPORT_UNREACHABLE, failure);
	turn_to_guest(session, failure);
}

static void run_soon(struct session *session)
{
	evtimer_add(session->again, &(struct timeval){});
}

static void on_ready(int fd, short events, void *context);

static void on_dialed(const struct dialed *result, void *context)
{
	struct session *session = context;
	const struct connection *connection = session->connection;
	const char *list = session->offers_http2 ? ALPN_HTTP2 ALPN_HTTP1 : ALPN_HTTP1;

	session->proxy = result->proxy;
	if (result->fd >= 0)
		wire_open(&session->server, connection->gateway->events, result->fd, on_ready,
			  session);
	if (result->fd >= 0 && session->guest.ssl) {
		session->server.ssl = tls_connect(&connection->gateway->tls, result->fd,
						  connection->destination.host);
		SSL_set_alpn_protos(session->server.ssl, (const unsigned char *)list,
				    (unsigned)strlen(list));
		session->phase = SESSION_GREETING_SERVER;
	} else {
		turn_to_guest(session, result->failure);
	}
	run_soon(session);
}

static bool open_by_first_byte(struct session *session)
{
	const struct connection *connection = session->connection;
	unsigned char first;
	ssize_t got = recv(connection->guest_fd, &first, 1, MSG_PEEK);

	if (got < 0 && errno == EAGAIN)
		return false;
	if (got <= 0) {
		session->phase = SESSION_OVER;
	} else if (first != SSL3_RT_HANDSHAKE) {
		session->phase = SESSION_DIALING;
		dial(session->connection, false, on_dialed, session);
	} else if (!connection->decision.inspect) {
		refuse(session, "TLS, where the proxy takes plain HTTP", "");
	} else {
		session->guest.ssl = tls_accept(&connection->gateway->tls, connection->guest_fd);
		SSL_set_app_data(session->guest.ssl, session);
		session->phase = SESSION_READING_HELLO;
	}
	return true;
}

static bool read_hello(struct session *session)
{
	bool failed = wire_handshake(&session->guest) == HANDSHAKE_FAILED;

	if (failed && session->phase != SESSION_OVER)
		refuse(session, "a TLS ClientHello that is not valid", "");
	if (session->phase != SESSION_DIALING)
		return false;
	dial(session->connection, true, on_dialed, session);
	return true;
}

static bool greet_server(struct session *session)
{
	enum handshake result = wire_handshake(&session->server);

	if (result == HANDSHAKE_FAILED)
		fail_greeting(session, tls_failure(session->server.ssl));
	else if (result == HANDSHAKE_DONE)
		turn_to_guest(session, NULL);
	return result != HANDSHAKE_WAITS;
}

static bool greet_guest(struct session *session)
{
	enum handshake result = wire_handshake(&session->guest);

	if (result == HANDSHAKE_DONE)
		serve(session);
	if (result != HANDSHAKE_FAILED)
		return result == HANDSHAKE_DONE;

	AUTO_FREE char *reason =
		xformat("the task's client gave up on TLS (%s); the gateway intercepts this host, "
			"so the client has to trust the guest's " GUEST_CA_BUNDLE,
			tls_failure(session->guest.ssl));

	connection_report(session->connection, REPORT_UNREACHABLE, reason);
	session->phase = SESSION_OVER;
	return false;
}

static bool move_messages(struct session *session)
{
	uint64_t before = session->guest.received;
	bool changed = wire_fill(&session->guest);

	if (!connection_may_send(session->connection, session->guest.received - before)) {
		session->phase = SESSION_OVER;
		return false;
	}
	changed |= wire_fill(&session->server);
	changed |= session->protocol->step(session->state);
	changed |= wire_flush(&session->server);
	changed |= wire_flush(&session->guest);
	session->connection->sent = session->server.sent;
	session->connection->received = session->server.received;
	return changed;
}

/* To close with bytes unread would reset the connection, and lose the guest its answer. */
static bool close_gently(struct session *session)
{
	struct wire *guest = &session->guest;
	bool changed = wire_flush(guest);

	wire_shut(guest);
	changed |= wire_fill(guest);
	buffer_consume(&guest->in, guest->in.size);
	if (guest->ended && guest->shut)
		session->phase = SESSION_OVER;
	return changed;
}

static bool cut(struct session *session)
{
	bool changed = wire_flush(&session->guest);

	if (session->guest.out.size == 0)
		session->phase = SESSION_OVER;
	return changed;
}

static bool stay(struct session *session UNUSED)
{
	return false;
}

/* Each says whether to go on at once. */
static bool (*const steps[])(struct session *) = {
	[SESSION_OPENING] = open_by_first_byte,
	[SESSION_READING_HELLO] = read_hello,
	[SESSION_DIALING] = stay,
	[SESSION_GREETING_SERVER] = greet_server,
	[SESSION_GREETING_GUEST] = greet_guest,
	[SESSION_SERVING] = move_messages,
	[SESSION_CLOSING] = close_gently,
	[SESSION_CUTTING] = cut,
	[SESSION_OVER] = stay,
};

static void end_session(struct session *session)
{
	if (session->state)
		session->protocol->destroy(session->state);
	event_free(session->again);
	event_free(session->deadline);
	wire_free(&session->guest);
	wire_free(&session->server);
	close_fd(&session->server.fd);
	session->connection->is_whole = session->guest.shut;
	connection_end(session->connection);
	free(session->failure);
	free(session);
}

/* For how many seconds the session may now be silent, or 0 for ever. */
static long patience(const struct session *session)
{
	if (session->phase == SESSION_GREETING_SERVER)
		return GREETING_SECONDS;
	return session->guest.ended || session->phase >= SESSION_CLOSING ? HALF_CLOSED_SECONDS : 0;
}

static void on_ready(int fd UNUSED, short events UNUSED, void *context)
{
	struct session *session = context;
	bool more = true;

	wire_wake(&session->guest);
	wire_wake(&session->server);
	for (int round = 0; more && round < ROUND_LIMIT; round++) {
		enum session_phase before = session->phase;

		more = steps[before](session) || session->phase != before;
	}
	evtimer_del(session->deadline);
	if (session->phase == SESSION_OVER)
		end_session(session);
	else if (more)
		run_soon(session);
	else if (patience(session))
		evtimer_add(session->deadline, &(struct timeval){ .tv_sec = patience(session) });
}

static void on_silence(int fd, short events, void *context)
{
	struct session *session = context;

	if (session->phase == SESSION_GREETING_SERVER)
		fail_greeting(session, "the server does not answer");
	else
		session->phase = SESSION_OVER;
	on_ready(fd, events, session);
}

void session_start(struct connection *connection)
{
	struct event_base *events = connection->gateway->events;
	struct session *session = xalloc(sizeof(*session));

	*session = (struct session){
		.connection = connection,
		.server.fd = -1,
		.again = evtimer_new(events, on_ready, session),
		.deadline = evtimer_new(events, on_silence, session),
	};
	if (!session->again || !session->deadline)
		die("out of memory");
	prepare_tls(&connection->gateway->tls);
	connection->session = session;
	wire_open(&session->guest, events, connection->guest_fd, on_ready, session);
}

void sessions_wake(struct gateway *gateway)
{
	const struct connection *connection;

	LIST_FOREACH(connection, &gateway->connections, link)
		if (connection->session && connection->session->awaits_secret) {
			connection->session->awaits_secret = false;
			run_soon(connection->session);
		}
}
