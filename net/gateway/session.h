/*
 * An intercepted connection: the gateway reads each request, and writes it anew to the server.
 *
 * The guest's ClientHello is held while the gateway shakes hands with the server, offering the
 * guest's versions of HTTP. The guest is then told the server's choice, so that both sides speak
 * the same one, and the two connections live and end together.
 */
#pragma once

#include "net/gateway/connection.h"
#include "net/gateway/wire.h"

enum session_phase {
	SESSION_OPENING, /* until the guest's first byte */
	SESSION_READING_HELLO,
	SESSION_DIALING,
	SESSION_GREETING_SERVER,
	SESSION_GREETING_GUEST,
	SESSION_SERVING,
	SESSION_CLOSING, /* the last bytes go to the guest, and what it still sends is dropped */
	SESSION_CUTTING, /* the last bytes go to the guest, and then a reset */
	SESSION_OVER,
};

struct session {
	struct connection *connection;
	enum session_phase phase; /* a protocol sets it to close or to end the session */
	struct wire guest, server;
	char *failure;		   /* why there is no server, for the answer to each request */
	const struct proxy *proxy; /* to which plain requests go, or NULL */
	bool offers_http2, offers_http1;
	bool awaits_secret;
	struct event *again, *deadline;
	const struct http_protocol *protocol;
	void *state;
};

struct http_protocol {
	void *(*create)(struct session *session);
	/* Moves what it can between the wires' buffers, and says whether anything changed. */
	bool (*step)(void *state);
	void (*destroy)(void *state);
};

extern const struct http_protocol http1_protocol, http2_protocol;

/* Ends the connection when it is done. */
void session_start(struct connection *connection);

/* Resumes those that wait for a secret. */
void sessions_wake(struct gateway *gateway);
