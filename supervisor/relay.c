#include "supervisor/relay.h"

#include <sys/socket.h>

enum {
	CHUNK_SIZE = 64 * KIB, /* also what waits for the next client */
	CUT_CHUNK_LIMIT = 16,  /* more than a socket holds */
};

#define FOR_EACH_LANE(lane, relay)     \
	FOR_EACH(lane, (relay)->lanes) \
		if ((relay)->is_open)

void relay_open(struct relay *relay, const int streams[3])
{
	relay->is_open = true;
	relay->lanes[STDIN_FILENO] = (struct lane){ -1, streams[STDIN_FILENO] };
	relay->lanes[STDOUT_FILENO] = (struct lane){ streams[STDOUT_FILENO], -1 };
	relay->lanes[STDERR_FILENO] = (struct lane){ streams[STDERR_FILENO], -1 };
}

void relay_close(struct relay *relay)
{
	FOR_EACH_LANE(lane, relay) {
		close_fd(&lane->from);
		close_fd(&lane->to);
		buffer_free(&lane->waiting);
	}
	output_close(&relay->output);
	relay->is_open = false;
}

static int *client_end(struct relay *relay, struct lane *lane)
{
	return lane == relay->lanes ? &lane->from : &lane->to;
}

void relay_detach(struct relay *relay)
{
	FOR_EACH_LANE(lane, relay) {
		close_fd(client_end(relay, lane));
	}
}

/* The end of an output is passed on. That of a client's input is not: another may come. */
static void deliver(struct relay *relay, struct lane *lane)
{
	ssize_t sent = 0;

	if (lane->to >= 0 && lane->waiting.size > 0)
		sent = send(lane->to, lane->waiting.data, lane->waiting.size,
			    MSG_DONTWAIT | MSG_NOSIGNAL);
	if (sent > 0)
		buffer_consume(&lane->waiting, (size_t)sent);
	if ((sent < 0 && errno != EAGAIN) ||
	    (lane != relay->lanes && lane->from < 0 && lane->waiting.size == 0))
		close_fd(&lane->to);
	if (lane->to < 0 && lane->waiting.size > CHUNK_SIZE)
		buffer_consume(&lane->waiting, lane->waiting.size - CHUNK_SIZE);
}

bool relay_attach(struct relay *relay, int streams[3])
{
	int pairs[3][2];

	for (size_t i = 0; i < 3; i++) {
		if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pairs[i]) == 0)
			continue;
		while (i-- > 0) {
			close_fd(&pairs[i][0]);
			close_fd(&pairs[i][1]);
		}
		return false;
	}
	relay_detach(relay);
	for (size_t i = 0; i < 3; i++) {
		*client_end(relay, &relay->lanes[i]) = pairs[i][0];
		streams[i] = pairs[i][1];
		deliver(relay, &relay->lanes[i]);
	}
	return true;
}

/* Says whether anything came. */
static bool receive(struct relay *relay, struct lane *lane)
{
	char data[CHUNK_SIZE];
	ssize_t got = recv(lane->from, data, sizeof(data), MSG_DONTWAIT);

	if (got == 0 || (got < 0 && errno != EAGAIN))
		close_fd(&lane->from);
	if (got <= 0)
		return false;
	buffer_append(&lane->waiting, data, (size_t)got);
	if (lane != relay->lanes)
		output_append(&relay->output, data, (size_t)got);
	return true;
}

static bool is_full(const struct lane *lane)
{
	return lane->to >= 0 && lane->waiting.size > 0;
}

void relay_watch(const struct relay *relay, struct loop *loop)
{
	FOR_EACH_LANE(lane, relay) {
		if (is_full(lane))
			loop_watch_for_room(loop, lane->to);
		else
			loop_watch(loop, lane->from);
	}
}

void relay_turn(struct relay *relay, struct loop *loop)
{
	FOR_EACH_LANE(lane, relay) {
		if (!loop_take_ready(loop, is_full(lane) ? lane->to : lane->from))
			continue;
		if (!is_full(lane))
			receive(relay, lane);
		deliver(relay, lane);
	}
}

bool relay_has_all(const struct relay *relay)
{
	return relay->lanes[STDOUT_FILENO].from < 0 && relay->lanes[STDERR_FILENO].from < 0;
}

bool relay_is_delivering(const struct relay *relay)
{
	return is_full(&relay->lanes[STDOUT_FILENO]) || is_full(&relay->lanes[STDERR_FILENO]);
}

void relay_cut(struct relay *relay)
{
	FOR_EACH_LANE(lane, relay) {
		if (lane == relay->lanes) {
			close_fd(&lane->to);
			continue;
		}
		for (int i = 0; i < CUT_CHUNK_LIMIT && receive(relay, lane); i++)
			;
		close_fd(&lane->from);
		deliver(relay, lane);
	}
}
