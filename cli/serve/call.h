/*
 * One request and its answer. A connection has only one, so nothing that a guest sends can pass for
 * the answer to another. The API is REST, and a sandbox speaks Connect's protocol with its JSON
 * codec.
 */
#pragma once

#include <event2/keyvalq_struct.h>

#include "base/json.h"
#include "cli/serve/incoming.h"

enum {
	CALL_BODY_LIMIT = 4 * MIB, /* of JSON */
};

enum call_style {
	CALL_REST,
	CALL_UNARY,
	CALL_STREAM, /* each message is in an envelope, and the last says how it ended */
};

struct call {
	struct server *server;
	struct link link;
	struct incoming request;
	char *path;
	struct evkeyvalq query;
	enum call_style style;
	bool has_answered; /* at least with a head */
};

/* Reads the head. If that fails, it answers. */
bool call_open(struct call *call);
void call_close(struct call *call);

/* These are never NULL. */
const char *call_header(const struct call *call, const char *name);
const char *call_parameter(const struct call *call, const char *name);

/* Before reading the body. False, after the answer, if it is said to be larger than `limit`. */
bool call_expect_body(struct call *call, uint64_t limit);

/* The body, which may be empty, as an object; or NULL after the answer. */
json_t *call_read_json(struct call *call);

/* Takes over `body`, which may be NULL. `fields` are further lines for the head. */
void call_answer(struct call *call, int status, json_t *body);
void call_answer_with(struct call *call, int status, const char *fields, json_t *body);

/* With an HTTP status, in whichever form the call takes. Once a body has begun, that is cut. */
void call_fail(struct call *call, int status, const char *format, ...) PRINTF(3);

/* For a body that comes in pieces. An empty one ends it. */
bool call_begin(struct call *call, const char *type);
bool call_send(struct call *call, const void *data, size_t size);

/*
 * Sends each line of `source` as a message of the stream, and `keepalive` in a silence. True when
 * the lines have ended; false if the client has gone, or its deadline has passed.
 */
bool call_stream_lines(struct call *call, struct link *source, const char *keepalive);
void call_end_stream(struct call *call);

/* The client's, or 0 for none. */
uint64_t call_timeout_ms(const struct call *call);
