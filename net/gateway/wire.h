/* A socket with a buffer each way, and perhaps TLS. Its owner moves bytes until nothing moves. */
#pragma once

#include <event2/event.h>
#include <openssl/ssl.h>

#include "base/alloc.h"

enum {
	WIRE_BUFFER_SIZE = 64 * KIB
};

struct wire {
	int fd;
	SSL *ssl; /* or NULL */
	struct event *event;
	struct buffer in, out;
	uint64_t received, sent;
	bool read_waits, write_waits; /* until wire_wake */
	bool ended;		      /* nothing more comes */
	bool is_cut;		      /* by a reset, or TLS has ended without its close_notify */
	bool shut;		      /* nothing more goes; what is put out is dropped */
};

/*
 * `ready` is called when something has changed, and must call wire_wake. The descriptor stays the
 * caller's.
 */
void wire_open(struct wire *wire, struct event_base *events, int fd, event_callback_fn ready,
	       void *context);
void wire_free(struct wire *wire);
void wire_wake(struct wire *wire);

enum handshake {
	HANDSHAKE_WAITS,
	HANDSHAKE_DONE,
	HANDSHAKE_FAILED,
};

enum handshake wire_handshake(struct wire *wire);

/* These say whether anything changed. */
bool wire_fill(struct wire *wire);
bool wire_flush(struct wire *wire);

/* Ends the output if all of it has gone, and says whether that happened now. */
bool wire_shut(struct wire *wire);

static inline bool wire_has_room(const struct wire *wire)
{
	return wire->out.size < WIRE_BUFFER_SIZE;
}
