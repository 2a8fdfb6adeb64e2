/*
 * HTTP/2, with an nghttp2 session towards each side and one stream in each for a request.
 *
 * A sender's window opens only as its bytes are passed on, so a slow reader slows the writer, and
 * a connection holds no more than its two windows. All connections together have a limit too.
 */
#include <nghttp2/nghttp2.h>
#include <stdio.h>

#include "base/log.h"
#include "base/text.h"
#include "net/gateway/exchange.h"

enum party {
	GUEST,
	SERVER,
};

enum {
	STREAM_LIMIT = 128, /* at once, on one connection */
	STREAM_BYTES_LIMIT = 256 * MIB,
};

/* The guest is near. The server may be far, and then its window is what bounds the speed. */
static const struct {
	int32_t stream, connection;
} windows[] = {
	[GUEST] = { 256 * KIB, 4 * MIB },
	[SERVER] = { 2 * MIB, 16 * MIB },
};

/* A stream with one party, and what that party has sent on it. */
struct half {
	int32_t id;	  /* 0 while there is no stream */
	struct head head; /* that is being read, and in the end the trailers */
	bool has_head;	  /* the request's, or the final response's */
	bool too_long;
	struct buffer body;
	size_t taken; /* of the body */
	size_t owed;  /* to the party's window */
	bool ended;
};

struct stream {
	LIST_ENTRY(stream) link;
	struct exchange exchange;
	struct half halves[2];
	bool undecided;
	size_t charged; /* to the gateway's stream_bytes */
};

struct side {
	struct http2 *http;
	enum party party;
	struct wire *wire;
	nghttp2_session *session;
};

struct http2 {
	struct session *session;
	struct side sides[2];
	LIST_HEAD(, stream) streams;
	bool server_gone;
};

static struct stream *find_stream(const struct side *side, int32_t id)
{
	return nghttp2_session_get_stream_user_data(side->session, id);
}

static void reset(struct http2 *http, const struct stream *stream, enum party party, uint32_t code)
{
	if (stream->halves[party].id)
		nghttp2_submit_rst_stream(http->sides[party].session, NGHTTP2_FLAG_NONE,
					  stream->halves[party].id, code);
}

/* Brings the gateway's count up to date. False if this stream has taken it past its limit. */
static bool charge(struct http2 *http, struct stream *stream)
{
	const struct connection *connection = http->session->connection;
	size_t *total = &connection->gateway->stream_bytes, before = stream->charged;

	/* nghttp2 has a copy of the request while it waits for its turn. */
	stream->charged = sizeof(*stream) + 2 * stream->exchange.request.size;
	FOR_EACH(half, stream->halves)
		stream->charged += half->head.size + half->body.capacity;
	*total = *total - before + stream->charged;
	if (*total <= STREAM_BYTES_LIMIT || stream->charged <= before)
		return true;
	connection_report(connection, REPORT_UNREACHABLE,
			  "the task's HTTP/2 streams hold 256 MiB that has not been read");
	return false;
}

static void repay(struct side *side, struct half *half, size_t size)
{
	if (half->id)
		nghttp2_session_consume(side->session, half->id, size);
	else
		nghttp2_session_consume_connection(side->session, size);
	half->owed -= size;
}

static void drop_body(struct side *side, struct half *half)
{
	buffer_free(&half->body);
	half->taken = 0;
	repay(side, half, half->owed);
}

static void free_stream(struct http2 *http, struct stream *stream)
{
	FOR_EACH(side, http->sides) {
		drop_body(side, &stream->halves[side->party]);
		head_free(&stream->halves[side->party].head);
	}
	http->session->connection->gateway->stream_bytes -= stream->charged;
	exchange_free(&stream->exchange);
	LIST_REMOVE(stream, link);
	free(stream);
}

static nghttp2_nv make_pair(const char *name, const char *value, bool secret)
{
	/* An indexed secret could be guessed at by the size of what follows it. */
	return (nghttp2_nv){ (uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value),
			     secret ? NGHTTP2_NV_FLAG_NO_INDEX : NGHTTP2_NV_FLAG_NONE };
}

/* `pseudo` has names and values in turn, and ends with NULL. The caller frees the result. */
static nghttp2_nv *list_pairs(const char *const *pseudo, const struct head *head, size_t *count)
{
	nghttp2_nv *pairs = xresize(NULL, head->count + 4, sizeof(*pairs));

	for (*count = 0; *pseudo; pseudo += 2)
		pairs[(*count)++] = make_pair(pseudo[0], pseudo[1], false);
	FOR_EACH_FIELD(field, head)
		pairs[(*count)++] = make_pair(field->name, field->value, field->secret);
	return pairs;
}

/* Gives `side` the next bytes of what the other party has sent. */
static ssize_t read_body(nghttp2_session *session, int32_t id, uint8_t *data, size_t room,
			 uint32_t *flags, nghttp2_data_source *source, void *context)
{
	const struct side *side = context;
	struct side *other = &side->http->sides[!side->party];
	struct stream *stream = source->ptr;
	struct half *half = &stream->halves[other->party];
	size_t size = MIN(room, half->body.size - half->taken), count;

	memcpy(data, (half->body.data ?: "") + half->taken, size);
	half->taken += size;
	repay(other, half, MIN(size, half->owed));
	if (half->taken == half->body.size) {
		drop_body(other, half);
	} else if (half->taken > half->body.size / 2) {
		buffer_consume(&half->body, half->taken);
		half->taken = 0;
	}
	charge(side->http, stream);
	if (half->body.size > 0 || !half->ended)
		return size > 0 ? (ssize_t)size : NGHTTP2_ERR_DEFERRED;
	*flags |= NGHTTP2_DATA_FLAG_EOF;

	AUTO_FREE nghttp2_nv *trailers = list_pairs((const char *[]){ NULL }, &half->head, &count);

	if (count > 0 && nghttp2_submit_trailer(session, id, trailers, count) == 0)
		*flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
	return (ssize_t)size;
}

static ssize_t read_checked_body(nghttp2_session *session UNUSED, int32_t id UNUSED, uint8_t *data,
				 size_t room, uint32_t *flags, nghttp2_data_source *source,
				 void *context UNUSED)
{
	struct api_request *api = &((struct stream *)source->ptr)->exchange.api;
	size_t size = api_take(api, data, room);

	if (api->body.size == 0)
		*flags |= NGHTTP2_DATA_FLAG_EOF;
	return (ssize_t)size;
}

/* Hands on the head that the server's half holds, and empties it. */
static void send_response(struct http2 *http, struct stream *stream, bool has_body)
{
	const nghttp2_data_provider body = { { .ptr = stream }, read_body };
	nghttp2_session *session = http->sides[GUEST].session;
	struct half *half = &stream->halves[SERVER];
	int32_t id = stream->halves[GUEST].id;
	AUTO_FREE char *status = xformat("%u", half->head.status);
	size_t count;
	AUTO_FREE nghttp2_nv *pairs =
		list_pairs((const char *[]){ ":status", status, NULL }, &half->head, &count);

	half->has_head = half->head.status >= 200;
	if (id && half->has_head)
		nghttp2_submit_response(session, id, pairs, count, has_body ? &body : NULL);
	else if (id)
		nghttp2_submit_headers(session, NGHTTP2_FLAG_NONE, id, NULL, pairs, count, NULL);
	head_free(&half->head);
}

static void send_refusal(struct http2 *http, struct stream *stream)
{
	const struct exchange *exchange = &stream->exchange;
	struct half *half = &stream->halves[SERVER];

	half->head.status = exchange->status;
	half->ended = true;
	head_add(&half->head, "content-type", "text/plain");
	buffer_append(&half->body, exchange->explanation, strlen(exchange->explanation));
	send_response(http, stream, !equal(exchange->request.method ?: "", "HEAD"));
	drop_body(&http->sides[GUEST], &stream->halves[GUEST]);
	api_free(&stream->exchange.api);
}

static void send_request(struct http2 *http, struct stream *stream)
{
	bool is_checked = stream->exchange.api.body.size > 0;
	const nghttp2_data_provider body = { { .ptr = stream },
					     is_checked ? read_checked_body : read_body };
	const struct head *request = &stream->exchange.request;
	const struct half *half = &stream->halves[GUEST];
	const char *const pseudo[] = {
		":method", request->method, ":scheme",
		"https",   ":authority",    request->authority ?: head_find(request, "host"),
		":path",   request->target, NULL,
	};
	bool has_body = is_checked || !half->ended || half->body.size > 0 || half->head.count > 0;
	size_t count;
	AUTO_FREE nghttp2_nv *pairs = list_pairs(pseudo, request, &count);
	int32_t id = http->server_gone
			     ? -1
			     : nghttp2_submit_request(http->sides[SERVER].session, NULL, pairs,
						      count, has_body ? &body : NULL, stream);

	if (id > 0)
		stream->halves[SERVER].id = id;
	else
		reset(http, stream, GUEST, NGHTTP2_REFUSED_STREAM);
}

/* The server has not seen the head, so it is for the gateway to ask for the body. */
static void hold_request(struct http2 *http, struct stream *stream)
{
	const struct half *half = &stream->halves[GUEST];

	if (half->ended) {
		api_end(&stream->exchange.api, &half->head);
	} else if (head_find(&stream->exchange.request, "expect")) {
		stream->halves[SERVER].head.status = 100;
		send_response(http, stream, false);
	}
}

/* Says whether anything has changed. */
static bool decide(struct http2 *http, struct stream *stream)
{
	enum ruling ruling = RULING_REFUSE;

	if (stream->exchange.api.stage == API_ARRIVING)
		return false;
	if (stream->halves[GUEST].too_long)
		exchange_refuse_malformed(&stream->exchange, 431, "its head is longer than 64 KiB");
	else
		ruling = exchange_rule(&stream->exchange);
	stream->undecided = ruling == RULING_WAIT || ruling == RULING_HOLD;
	if (ruling == RULING_PASS)
		send_request(http, stream);
	else if (ruling == RULING_REFUSE)
		send_refusal(http, stream);
	else if (ruling == RULING_HOLD)
		hold_request(http, stream);
	return ruling != RULING_WAIT;
}

static int on_begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
	const struct side *side = context;

	if (frame->hd.type != NGHTTP2_HEADERS || frame->headers.cat != NGHTTP2_HCAT_REQUEST)
		return 0;

	struct stream *stream = xalloc(sizeof(*stream));

	exchange_init(&stream->exchange, side->http->session);
	stream->halves[GUEST].id = frame->hd.stream_id;
	LIST_INSERT_HEAD(&side->http->streams, stream, link);
	return nghttp2_session_set_stream_user_data(session, frame->hd.stream_id, stream);
}

/* nghttp2 has checked the characters, and that each pseudo-header comes once and in its place. */
static int on_header(nghttp2_session *session UNUSED, const nghttp2_frame *frame,
		     const uint8_t *name_bytes, size_t name_size UNUSED, const uint8_t *value_bytes,
		     size_t value_size, uint8_t flags UNUSED, void *context)
{
	const struct side *side = context;
	const char *name = (const char *)name_bytes, *value = (const char *)value_bytes;
	struct stream *stream = find_stream(side, frame->hd.stream_id);
	struct half *half = stream ? &stream->halves[side->party] : NULL;

	if (!half || half->too_long)
		return 0;
	if (equal(name, ":status"))
		half->head.status = (unsigned)strtoul(value, NULL, 10);
	else if (equal(name, ":method"))
		half->head.method = xstrdup(value);
	else if (equal(name, ":path"))
		half->head.target = xstrdup(value);
	else if (equal(name, ":authority"))
		half->head.authority = xstrdup(value);

	AUTO_FREE char *copy = xstrdup(value);

	if (*name == ':')
		half->head.size += value_size;
	else
		head_add(&half->head, name, text_trim(copy));
	half->too_long = half->head.size > HEAD_SIZE_LIMIT;
	return charge(side->http, stream) ? 0 : NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
}

static void resume(struct http2 *http, const struct stream *stream, enum party party)
{
	if (stream->halves[party].id)
		nghttp2_session_resume_data(http->sides[party].session, stream->halves[party].id);
}

static int on_data(nghttp2_session *session, uint8_t flags UNUSED, int32_t id, const uint8_t *data,
		   size_t size, void *context)
{
	struct side *side = context;
	struct stream *stream = find_stream(side, id);

	if (!stream || (!stream->halves[!side->party].id && !stream->undecided))
		return nghttp2_session_consume(session, id, size);

	if (side->party == GUEST && stream->exchange.api.stage != API_UNSEEN) {
		api_hold(&stream->exchange.api, data, size);
		return nghttp2_session_consume(session, id, size);
	}

	struct half *half = &stream->halves[side->party];

	half->owed += size;
	if (side->party == SERVER)
		scrubber_feed(&stream->exchange.scrubber, (const char *)data, size, &half->body);
	else
		buffer_append(&half->body, data, size);
	resume(side->http, stream, !side->party);
	/*
	 * The connection goes, since its other streams would otherwise go on to fill their windows.
	 */
	return charge(side->http, stream) ? 0 : NGHTTP2_ERR_CALLBACK_FAILURE;
}

/* False if the stream cannot go on. */
static bool take_headers(struct http2 *http, struct stream *stream, enum party party, bool ends)
{
	struct exchange *exchange = &stream->exchange;
	struct half *half = &stream->halves[party];

	if (party == GUEST && !half->has_head) {
		exchange->request = half->head;
		half->head = (struct head){};
		half->has_head = true;
		half->ended = ends;
		decide(http, stream);
		return true;
	}
	if (half->too_long)
		return false;
	if (party == GUEST)
		return exchange_admits_trailers(exchange, &half->head);
	if (half->has_head) {
		scrubber_clean_head(&exchange->scrubber, &half->head);
		return true;
	}
	exchange_take_response(exchange, &half->head,
			       !ends && !equal(exchange->request.method, "HEAD"));
	send_response(http, stream, !ends);
	return true;
}

static void send_away(struct http2 *http)
{
	nghttp2_session *session = http->sides[GUEST].session;

	nghttp2_submit_goaway(session, NGHTTP2_FLAG_NONE,
			      nghttp2_session_get_last_proc_stream_id(session), NGHTTP2_NO_ERROR,
			      NULL, 0);
}

static int on_frame(nghttp2_session *session UNUSED, const nghttp2_frame *frame, void *context)
{
	const struct side *side = context;
	struct http2 *http = side->http;
	struct stream *stream = find_stream(side, frame->hd.stream_id);
	bool ends = frame->hd.flags & NGHTTP2_FLAG_END_STREAM;

	if (frame->hd.type == NGHTTP2_GOAWAY && side->party == SERVER)
		send_away(http);
	if (!stream || (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA))
		return 0;
	if (frame->hd.type == NGHTTP2_HEADERS && !take_headers(http, stream, side->party, ends)) {
		reset(http, stream, GUEST, NGHTTP2_INTERNAL_ERROR);
		reset(http, stream, SERVER, NGHTTP2_CANCEL);
	} else if (ends) {
		if (side->party == SERVER)
			scrubber_finish(&stream->exchange.scrubber, &stream->halves[SERVER].body);
		else
			api_end(&stream->exchange.api, &stream->halves[GUEST].head);
		stream->halves[side->party].ended = true;
		resume(http, stream, !side->party);
	}
	return 0;
}

/* A response that is whole goes on to the guest, whatever becomes of the server's stream. */
static void close_half(struct http2 *http, struct stream *stream, enum party party, uint32_t code)
{
	const struct half *request = &stream->halves[GUEST], *response = &stream->halves[SERVER];

	stream->halves[party].id = 0;
	if (party == SERVER)
		api_free(&stream->exchange.api);
	drop_body(&http->sides[!party], &stream->halves[!party]);
	if (party == SERVER && !response->ended)
		reset(http, stream, GUEST, code ?: NGHTTP2_INTERNAL_ERROR);
	if (party == GUEST && !(request->ended && response->ended))
		reset(http, stream, SERVER, NGHTTP2_CANCEL);
	if (!request->id && !response->id)
		free_stream(http, stream);
}

static int on_close(nghttp2_session *session UNUSED, int32_t id, uint32_t code, void *context)
{
	const struct side *side = context;
	struct stream *stream = find_stream(side, id);

	if (stream)
		close_half(side->http, stream, side->party, code);
	return 0;
}

/* Its session is never run again, so it does not matter that it still points to the streams. */
static void lose_server(struct http2 *http)
{
	http->server_gone = true;
	for (struct stream *stream = LIST_FIRST(&http->streams), *next; stream; stream = next) {
		next = LIST_NEXT(stream, link);
		if (stream->halves[SERVER].id)
			close_half(http, stream, SERVER, NGHTTP2_INTERNAL_ERROR);
	}
	send_away(http);
}

/* False once the side is done with. */
static bool run_side(struct side *side, bool *changed)
{
	struct wire *wire = side->wire;
	const uint8_t *data;
	ssize_t size = 0;

	if (wire->in.size > 0 &&
	    nghttp2_session_mem_recv(side->session, (uint8_t *)wire->in.data, wire->in.size) < 0)
		return false;
	*changed |= wire->in.size > 0;
	buffer_consume(&wire->in, wire->in.size);
	while (wire_has_room(wire) && (size = nghttp2_session_mem_send(side->session, &data)) > 0) {
		buffer_append(&wire->out, data, (size_t)size);
		*changed = true;
	}
	return size >= 0 && !wire->ended &&
	       (nghttp2_session_want_read(side->session) ||
		nghttp2_session_want_write(side->session));
}

static bool step(void *state)
{
	struct http2 *http = state;
	struct session *session = http->session;
	bool changed = false;
	struct stream *stream;

	if (!session->awaits_secret)
		LIST_FOREACH(stream, &http->streams, link)
			changed |= stream->undecided && decide(http, stream);
	if (!http->server_gone && !run_side(&http->sides[SERVER], &changed)) {
		lose_server(http);
		changed = true;
	}
	if (!run_side(&http->sides[GUEST], &changed))
		session->phase = SESSION_CLOSING;
	return changed;
}

static void open_side(struct http2 *http, enum party party, struct wire *wire)
{
	const nghttp2_settings_entry settings[] = {
		{ NGHTTP2_SETTINGS_ENABLE_PUSH, 0 },
		{ NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, STREAM_LIMIT },
		{ NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, (uint32_t)windows[party].stream },
	};
	struct side *side = &http->sides[party];
	nghttp2_session_callbacks *callbacks;
	nghttp2_option *options;

	*side = (struct side){ http, party, wire };
	if (nghttp2_session_callbacks_new(&callbacks) || nghttp2_option_new(&options))
		die("out of memory");
	nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
	nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
	nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
	nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
	nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
	nghttp2_option_set_no_auto_window_update(options, 1);
	nghttp2_option_set_no_closed_streams(options, 1);
	nghttp2_option_set_max_send_header_block_length(options, MIB);
#if NGHTTP2_VERSION_NUM >= 0x013200
	/* Real servers leave white space around a value, and clients bear it. */
	nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(options, party == SERVER);
#endif
	if ((party == GUEST ? nghttp2_session_server_new2 : nghttp2_session_client_new2)(
		    &side->session, callbacks, side, options) ||
	    nghttp2_submit_settings(side->session, NGHTTP2_FLAG_NONE, settings,
				    ARRAY_SIZE(settings)) ||
	    nghttp2_session_set_local_window_size(side->session, NGHTTP2_FLAG_NONE, 0,
						  windows[party].connection))
		die("cannot start nghttp2");
	nghttp2_session_callbacks_del(callbacks);
	nghttp2_option_del(options);
}

static void *create(struct session *session)
{
	struct http2 *http = xalloc(sizeof(*http));

	http->session = session;
	http->server_gone = session->failure;
	open_side(http, GUEST, &session->guest);
	open_side(http, SERVER, &session->server);
	return http;
}

static void destroy(void *state)
{
	struct http2 *http = state;

	for (struct stream *stream = LIST_FIRST(&http->streams), *next; stream; stream = next) {
		next = LIST_NEXT(stream, link);
		free_stream(http, stream);
	}
	FOR_EACH(side, http->sides)
		nghttp2_session_del(side->session);
	free(http);
}

const struct http_protocol http2_protocol = { create, step, destroy };
