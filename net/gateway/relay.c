/*
 * Each direction has one buffer, and reading stops while it is full, so a slow reader slows the
 * writer. The guest's bytes leave the buffer only when the inspector has cleared them.
 *
 * On the web ports nothing is resolved or connected until it has. Elsewhere the server may be the
 * one to speak first, so the connection is made at once.
 */
#include "net/gateway/relay.h"

#include <fcntl.h>

#include "base/io.h"
#include "base/log.h"
#include "net/gateway/dial.h"
#include "net/gateway/inspect.h"

enum {
	BUFFER_SIZE = 64 * KIB
};

/* A socket, and the bytes that came from it: sent <= cleared <= size. */
struct side {
	int fd;
	struct event *event;
	char *data;
	size_t sent, cleared, size;
	bool ended;    /* it has sent its last byte */
	bool finished; /* and the other side has been told */
	bool is_cut;   /* it was reset, or lost */
};

struct relay {
	struct connection *connection;
	struct inspector inspector;
	struct side guest, server;
};

static void end_relay(struct relay *relay)
{
	event_free(relay->guest.event);
	event_free(relay->server.event);
	free(relay->guest.data);
	free(relay->server.data);
	close_fd(&relay->server.fd);
	inspector_free(&relay->inspector);
	connection_end(relay->connection);
	free(relay);
}

static bool can_read(const struct side *side)
{
	return !side->ended && side->size < BUFFER_SIZE;
}

static bool read_side(struct side *side)
{
	if (!can_read(side))
		return true;

	ssize_t got = read(side->fd, side->data + side->size, BUFFER_SIZE - side->size);

	if (got > 0)
		side->size += (size_t)got;
	side->ended = got == 0;
	return got >= 0 || errno == EAGAIN;
}

static void pass_on(struct side *from, struct side *to, uint64_t *count)
{
	if (from->sent < from->cleared) {
		ssize_t sent = write(to->fd, from->data + from->sent, from->cleared - from->sent);

		if (sent >= 0) {
			from->sent += (size_t)sent;
			*count += (size_t)sent;
		}
		/* The other side takes no more, but what it has sent may still be on its way. */
		if (sent < 0 && errno != EAGAIN) {
			from->sent = from->cleared = from->size;
			from->ended = true;
			/* Only one call hears of a reset. After a proper end it is EPIPE. */
			to->is_cut |= errno != EPIPE;
		}
	}
	if (from->sent == from->cleared && from->sent > 0) {
		from->size -= from->sent;
		memmove(from->data, from->data + from->sent, from->size);
		from->sent = from->cleared = 0;
	}
}

static bool is_spent(const struct side *side)
{
	return side->ended && side->size == 0;
}

static void finish(struct side *from, const struct side *to)
{
	if (is_spent(from) && !from->finished) {
		shutdown(to->fd, SHUT_WR);
		from->finished = true;
	}
}

static bool inspect(struct relay *relay)
{
	struct side *guest = &relay->guest;
	size_t held = guest->size - guest->cleared;
	ssize_t passed = inspector_check(&relay->inspector, guest->data + guest->cleared, held,
					 guest->ended || held == BUFFER_SIZE);

	if (passed < 0)
		connection_report(relay->connection, REPORT_MISMATCH, relay->inspector.problem);
	else
		guest->cleared += (size_t)passed;
	return passed >= 0;
}

static void on_ready(int fd, short events, void *context);

static void watch(struct relay *relay, struct side *side, const struct side *other)
{
	short wanted = (short)((can_read(side) ? EV_READ : 0) |
			       (other->sent < other->cleared ? EV_WRITE : 0));
	bool lingering = relay->guest.finished && side == &relay->server && can_read(side);

	if (!lingering &&
	    wanted == event_pending(side->event, EV_READ | EV_WRITE | EV_TIMEOUT, NULL))
		return;
	event_del(side->event);
	event_assign(side->event, relay->connection->gateway->events, side->fd,
		     (short)(wanted | EV_PERSIST), on_ready, relay);
	if (wanted)
		event_add(side->event,
			  lingering ? &(struct timeval){ .tv_sec = HALF_CLOSED_SECONDS } : NULL);
}

static void move_bytes(struct relay *relay)
{
	pass_on(&relay->guest, &relay->server, &relay->connection->sent);
	pass_on(&relay->server, &relay->guest, &relay->connection->received);
	if (is_spent(&relay->server) && relay->server.is_cut) {
		end_relay(relay);
		return;
	}
	finish(&relay->guest, &relay->server);
	finish(&relay->server, &relay->guest);
	relay->connection->is_whole = relay->server.finished;
	/* What is still held back after the guest's last byte will never be cleared. */
	if ((relay->guest.finished && relay->server.finished) ||
	    (relay->guest.ended && !inspect(relay))) {
		end_relay(relay);
		return;
	}
	watch(relay, &relay->guest, &relay->server);
	watch(relay, &relay->server, &relay->guest);
}

static void on_dialed(const struct dialed *result, void *context)
{
	struct relay *relay = context;

	relay->server.fd = result->fd;
	if (result->fd < 0)
		end_relay(relay);
	else
		move_bytes(relay);
}

/* With no event pending, nothing can free the relay before on_dialed. */
static void start_dialing(struct relay *relay)
{
	event_del(relay->guest.event);
	dial(relay->connection, true, on_dialed, relay);
}

static bool read_guest(struct relay *relay)
{
	size_t before = relay->guest.size;

	return read_side(&relay->guest) &&
	       connection_may_send(relay->connection, relay->guest.size - before) && inspect(relay);
}

/*
 * As read_side, for an empty buffer. That gets only what the guest's socket does not take at once,
 * and the rest is never copied. splice stops at urgent data as if at the end, so a read decides.
 */
static bool splice_server(struct relay *relay)
{
	const int *ends = relay->connection->gateway->pipe;
	struct side *server = &relay->server;
	ssize_t got = splice(server->fd, NULL, ends[1], NULL, BUFFER_SIZE, SPLICE_F_NONBLOCK);

	if (got <= 0)
		return (got == 0 || errno == EAGAIN) && read_side(server);

	ssize_t sent = splice(ends[0], NULL, relay->guest.fd, NULL, (size_t)got, SPLICE_F_NONBLOCK);

	sent = MAX(sent, 0);
	relay->connection->received += (size_t)sent;
	server->size = (size_t)(got - sent);
	if (!read_all(ends[0], server->data, server->size))
		die("cannot empty the relays' pipe: %m");
	return true;
}

static void read_server(struct relay *relay)
{
	struct side *server = &relay->server;
	bool splices =
		can_read(server) && server->size == 0 && !inspector_wants_reply(&relay->inspector);

	/* After a reset, the guest still gets what came before it. */
	if (!(splices ? splice_server(relay) : read_side(server)))
		server->ended = server->is_cut = true;
	inspector_see_reply(&relay->inspector, server->data + server->cleared,
			    server->size - server->cleared);
	server->cleared = server->size;
}

static void on_ready(int fd, short events, void *context)
{
	struct relay *relay = context;
	bool alive = !(events & EV_TIMEOUT);

	if (events & EV_READ && fd == relay->guest.fd)
		alive = read_guest(relay);
	else if (events & EV_READ)
		read_server(relay);

	if (alive && relay->server.fd >= 0)
		move_bytes(relay);
	else if (alive && relay->guest.cleared > 0)
		start_dialing(relay);
	else if (!alive || relay->guest.ended)
		end_relay(relay);
}

static void init_side(struct side *side, int fd, struct event_base *events)
{
	side->fd = fd;
	side->data = xresize(NULL, BUFFER_SIZE, 1); /* not cleared: most of it is seldom used */
	side->event = xalloc(event_get_struct_event_size());
	event_assign(side->event, events, -1, 0, on_ready, NULL);
}

void relay_start(struct connection *connection)
{
	const struct question *question = &connection->question;
	struct relay *relay = xalloc(sizeof(*relay));

	relay->connection = connection;
	inspector_init(&relay->inspector, question->name, question->port);
	init_side(&relay->guest, connection->guest_fd, connection->gateway->events);
	init_side(&relay->server, -1, connection->gateway->events);
	if (question->name && port_is_web(question->port))
		watch(relay, &relay->guest, &relay->server);
	else
		start_dialing(relay);
}
