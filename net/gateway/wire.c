#include "net/gateway/wire.h"

#include <openssl/err.h>
#include <sys/socket.h>

#include "base/log.h"

void wire_open(struct wire *wire, struct event_base *events, int fd, event_callback_fn ready,
	       void *context)
{
	*wire = (struct wire){
		.fd = fd,
		.event = event_new(events, fd, EV_READ | EV_WRITE | EV_ET | EV_PERSIST, ready,
				   context),
	};
	if (!wire->event || event_add(wire->event, NULL) < 0)
		die("cannot watch a connection: %m");
}

void wire_free(struct wire *wire)
{
	if (wire->event)
		event_free(wire->event);
	SSL_free(wire->ssl);
	buffer_free(&wire->in);
	buffer_free(&wire->out);
}

void wire_wake(struct wire *wire)
{
	wire->read_waits = wire->write_waits = false;
}

/* After a call that did not succeed. */
static bool must_wait(const struct wire *wire, int result)
{
	if (!wire->ssl)
		return result < 0 && errno == EAGAIN;

	int error = SSL_get_error(wire->ssl, result);

	return error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE ||
	       error == SSL_ERROR_WANT_CLIENT_HELLO_CB;
}

enum handshake wire_handshake(struct wire *wire)
{
	ERR_clear_error();

	int result = SSL_do_handshake(wire->ssl);

	if (result == 1)
		return HANDSHAKE_DONE;
	return must_wait(wire, result) ? HANDSHAKE_WAITS : HANDSHAKE_FAILED;
}

bool wire_fill(struct wire *wire)
{
	bool changed = false;

	while (!wire->ended && !wire->read_waits && wire->in.size < WIRE_BUFFER_SIZE) {
		char data[WIRE_BUFFER_SIZE];

		ERR_clear_error();

		int got = wire->ssl ? SSL_read(wire->ssl, data, sizeof(data))
				    : (int)read(wire->fd, data, sizeof(data));

		if (got > 0) {
			buffer_append(&wire->in, data, (size_t)got);
			wire->received += (size_t)got;
		} else if (must_wait(wire, got)) {
			wire->read_waits = true;
		} else {
			wire->ended = true;
			wire->is_cut |=
				wire->ssl ? SSL_get_error(wire->ssl, got) != SSL_ERROR_ZERO_RETURN
					  : got < 0;
		}
		changed |= !wire->read_waits;
	}
	return changed;
}

bool wire_flush(struct wire *wire)
{
	size_t done = 0;

	while (done < wire->out.size && !wire->write_waits && !wire->shut) {
		const char *data = wire->out.data + done;
		size_t size = wire->out.size - done;

		ERR_clear_error();

		int sent = wire->ssl ? SSL_write(wire->ssl, data, (int)size)
				     : (int)write(wire->fd, data, size);

		if (sent > 0)
			done += (size_t)sent;
		else
			*(must_wait(wire, sent) ? &wire->write_waits : &wire->shut) = true;
		/* Only one call hears of a reset. After a proper end it is EPIPE. */
		wire->is_cut |= wire->shut && !wire->ssl && errno != EPIPE;
	}
	wire->sent += done;
	if (wire->shut)
		done = wire->out.size;
	buffer_consume(&wire->out, done);
	return done > 0;
}

bool wire_shut(struct wire *wire)
{
	if (wire->shut || wire->out.size > 0)
		return false;
	ERR_clear_error();

	int result = wire->ssl ? SSL_shutdown(wire->ssl) : 0;

	if (result < 0 && must_wait(wire, result))
		return false;
	shutdown(wire->fd, SHUT_WR);
	wire->shut = true;
	return true;
}
