#include "net/gateway/connection.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/text.h"
#include "net/gateway/relay.h"
#include "net/gateway/session.h"

void connection_report(const struct connection *connection, enum report_kind kind,
		       const char *detail)
{
	report_send(connection->gateway->policy.report_fd, kind, connection->endpoint, detail);
}

bool connection_may_send(const struct connection *connection, uint64_t size)
{
	struct gateway *gateway = connection->gateway;
	uint64_t limit = gateway->terms->send_limit;

	gateway->taken += size;
	if (!limit || size == 0 || gateway->taken <= limit)
		return true;
	connection_report(connection, REPORT_UNREACHABLE, "the task has sent its --max-send");
	return false;
}

static void report_bytes(const struct connection *connection)
{
	AUTO_FREE char *sent = xformat("%" PRIu64, connection->sent);
	AUTO_FREE char *received = xformat("%" PRIu64, connection->received);

	if (connection->connected)
		report_send(connection->gateway->policy.report_fd, REPORT_CLOSED,
			    connection->endpoint, sent, received);
}

void connections_report_open(const struct gateway *gateway)
{
	const struct connection *connection;

	LIST_FOREACH(connection, &gateway->connections, link)
		report_bytes(connection);
}

/* False if the link is full. To wait for it could deadlock, since the stack waits for it too. */
static bool announce_cut(const struct connection *connection)
{
	const uint64_t *ticket = &connection->destination.ticket;

	return !connection->connected || connection->is_whole ||
	       send(connection->gateway->link_fd, ticket, sizeof(*ticket), MSG_DONTWAIT) >= 0 ||
	       errno != EAGAIN;
}

static void on_room(int fd UNUSED, short events UNUSED, void *connection)
{
	connection_end(connection);
}

void connection_end(struct connection *connection)
{
	const struct gateway *gateway = connection->gateway;

	connection->session = NULL;
	if (!announce_cut(connection) && event_base_once(gateway->events, gateway->link_fd,
							 EV_WRITE, on_room, connection, NULL) == 0)
		return;
	report_bytes(connection);
	close(connection->guest_fd);
	LIST_REMOVE(connection, link);
	connection->gateway->connection_count--;
	free(connection);
}

static void ask(struct connection *connection)
{
	connection->ticket = ++connection->gateway->last_ticket;

	AUTO_FREE char *ticket = xformat("%" PRIu64, connection->ticket);

	connection_report(connection, REPORT_ASK_CONNECTION, ticket);
}

/* Proxies tunnel few ports but 443. To use one for port 80, the requests have to be rewritten. */
static bool needs_rewriting(const struct connection *connection)
{
	const struct net_destination *destination = &connection->destination;

	return destination->port == PORT_HTTP &&
	       proxies_choose(&connection->gateway->terms->proxies, destination->host, PORT_HTTP);
}

static void proceed(struct connection *connection)
{
	connection->decision =
		rules_decide(&connection->gateway->policy.rules, &connection->question);
	if (connection->decision.verdict == VERDICT_DENIED)
		connection_end(connection); /* by a rule that came while the user was asked */
	else if (connection->decision.verdict == VERDICT_UNLISTED)
		ask(connection);
	else if (connection->decision.inspect || needs_rewriting(connection))
		session_start(connection);
	else
		relay_start(connection);
}

/* Its owner finds the guest gone, and ends it. */
void connections_decide_again(struct gateway *gateway)
{
	const struct rules *rules = &gateway->policy.rules;
	struct connection *connection;

	LIST_FOREACH(connection, &gateway->connections, link) {
		const struct endpoint *peer = &connection->peer;
		struct decision decision = rules_decide(rules, &connection->question);
		bool barred =
			peer->port && rules_decide_connect(rules, decision.verdict, &peer->address,
							   peer->port, ADDRESS_PUBLIC)
						      .verdict == VERDICT_DENIED;

		if (!connection->ticket && (barred || !verdict_allows(decision.verdict) ||
					    (decision.inspect && !connection->decision.inspect))) {
			announce_cut(connection);
			shutdown(connection->guest_fd, SHUT_RDWR);
		}
	}
}

void connections_take_answer(struct gateway *gateway, const char *ticket, bool yes)
{
	struct connection *connection;
	uint64_t number;

	if (!text_to_number(ticket, gateway->last_ticket, &number) || number == 0)
		return;
	LIST_FOREACH(connection, &gateway->connections, link)
		if (connection->ticket == number)
			break;
	if (!connection)
		return;
	connection->ticket = 0;
	connection->question.approved = yes;
	if (yes)
		proceed(connection);
	else
		connection_end(connection);
}

void connection_start(struct gateway *gateway, const struct net_destination *destination,
		      int stream)
{
	if (!net_admits(&gateway->policy, destination) || fcntl(stream, F_SETFL, O_NONBLOCK) < 0) {
		close(stream);
		return;
	}

	struct connection *connection = xalloc(sizeof(*connection));

	connection->gateway = gateway;
	connection->destination = *destination;
	connection->guest_fd = stream;
	net_make_question(&connection->destination, &connection->question);
	endpoint_format(destination->host, destination->port, connection->endpoint);
	LIST_INSERT_HEAD(&gateway->connections, connection, link);
	if (++gateway->connection_count <= gateway->connection_limit) {
		/* Its name is data too, and goes to a name server. */
		if (connection_may_send(connection, strlen(connection->endpoint)))
			proceed(connection);
		else
			connection_end(connection);
		return;
	}

	AUTO_FREE char *reason = xformat("the task has too many connections open; the limit is %zu",
					 gateway->connection_limit);

	connection_report(connection, REPORT_UNREACHABLE, reason);
	connection_end(connection);
}
