/* The gateway's HTTP, driven through a session's buffers with no socket. */
#pragma once

#include <nghttp2/nghttp2.h>

#include "net/gateway/exchange.h"
#include "tests/unit/support.h"

/* The connection is to a.test, whose secret this is. The other is b.test's. */
#define REAL "sk-0123456789"
#define SHOWN "hutch_placeholder"
#define OTHER_REAL "other-0123456789"
#define OTHER_SHOWN "hutch_for_another"

struct bench {
	struct policy policy;
	struct secret_terms terms[SECRET_LIMIT];
	struct gateway gateway;
	struct connection connection;
	struct session session;
	struct buffer to_server, to_guest;
};

/* `as_model`: a.test takes only GET /no-body, and POST /NAME in the built-in format of that name.
 */
struct bench *bench_create(const struct http_protocol *protocol, bool as_model);
void bench_free(struct bench **pointer);

#define BENCH(protocol) CLEANUP(bench_free) struct bench *bench = bench_create(protocol, false)
#define MODEL_BENCH(protocol) CLEANUP(bench_free) struct bench *bench = bench_create(protocol, true)

/* Until nothing moves. What the gateway has sent is added to `to_server` and `to_guest`. */
void bench_run(struct bench *bench);

/* One end of HTTP/2, which does what it is told and nothing by itself. */
nghttp2_session *bench_make_peer(bool server);

/* The peer takes what it has `heard`, and writes to `wire`. */
void bench_talk(struct bench *bench, nghttp2_session *peer, struct wire *wire,
		struct buffer *heard);

#define PAIR(name, value)                                                          \
	{                                                                          \
		(uint8_t *)(name), (uint8_t *)(value), strlen(name), strlen(value) \
	}
