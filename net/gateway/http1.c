/*
 * HTTP/1, one exchange at a time: a pipelined request waits in the buffer. Each message is parsed
 * strictly and written anew, so the server finds the same boundaries as the gateway did.
 */
#include <llhttp.h>
#include <stdio.h>
#include <strings.h>

#include "base/text.h"
#include "net/gateway/exchange.h"

enum stage {
	STAGE_HEAD,
	STAGE_DECIDING,	 /* a request's head is whole, or a body that is held */
	STAGE_HOLDING,	 /* a body comes that is checked before it goes */
	STAGE_RELEASING, /* it goes */
	STAGE_BODY,
	STAGE_DONE,
};

/* The messages that go one way. */
struct flow {
	llhttp_t parser;
	struct http1 *http;
	struct wire *from, *to;
	enum stage stage;
	struct buffer start; /* the target, or the reason phrase */
	struct buffer name, value;
	struct head head; /* and then the trailers */
	bool too_long;
	bool chunks; /* the body is written in chunks */
};

struct http1 {
	struct session *session;
	struct exchange exchange;
	struct flow request, response;
	bool sent;	/* the request's head has gone to the server */
	bool answered;	/* the head of a final response has gone to the guest */
	bool upgrading; /* to a WebSocket */
	bool tunnel;
	bool last; /* the connection ends with this exchange */
};

static void put_text(struct flow *flow, const char *text)
{
	buffer_append(&flow->to->out, text, strlen(text));
}

static void put_fields(struct flow *flow, const struct head *head)
{
	FOR_EACH_FIELD(field, head) {
		put_text(flow, field->name);
		put_text(flow, ": ");
		put_text(flow, field->value);
		put_text(flow, "\r\n");
	}
	put_text(flow, "\r\n");
}

static void put_body(struct flow *flow, const char *data, size_t size)
{
	bool chunk = flow->chunks && size > 0;
	char line[32];

	snprintf(line, sizeof(line), "%zx\r\n", size);
	put_text(flow, chunk ? line : "");
	buffer_append(&flow->to->out, data, size);
	put_text(flow, chunk ? "\r\n" : "");
}

static void put_end(struct flow *flow)
{
	if (!flow->chunks)
		return;
	put_text(flow, "0\r\n");
	put_fields(flow, &flow->head);
}

static int collect(struct flow *flow, struct buffer *text, const char *data, size_t size)
{
	buffer_append(text, data, size);
	flow->too_long = flow->head.size + flow->start.size + flow->name.size + flow->value.size >
			 HEAD_SIZE_LIMIT;
	return flow->too_long ? -1 : HPE_OK;
}

static int on_start(llhttp_t *parser, const char *data, size_t size)
{
	return collect(parser->data, &((struct flow *)parser->data)->start, data, size);
}

static int on_name(llhttp_t *parser, const char *data, size_t size)
{
	return collect(parser->data, &((struct flow *)parser->data)->name, data, size);
}

static int on_value(llhttp_t *parser, const char *data, size_t size)
{
	return collect(parser->data, &((struct flow *)parser->data)->value, data, size);
}

static int on_field(llhttp_t *parser)
{
	struct flow *flow = parser->data;
	const char *value = flow->value.data ? text_trim(flow->value.data) : "";

	flow->too_long = !head_add(&flow->head, flow->name.data ?: "", value);
	buffer_free(&flow->name);
	buffer_free(&flow->value);
	return flow->too_long ? -1 : HPE_OK;
}

/* llhttp has refused a second length, and a length beside an encoding. */
static bool has_plain_framing(const struct flow *flow)
{
	const char *encoding = head_find(&flow->head, "transfer-encoding");
	const llhttp_t *parser = &flow->parser;
	size_t lengths = parser->flags & F_CONTENT_LENGTH ? 1 : 0;

	if (parser->http_major != 1 || head_count(&flow->head, "content-length") != lengths)
		return false;
	return !encoding ||
	       (strcasecmp(encoding, "chunked") == 0 && parser->flags & F_CHUNKED &&
		parser->http_minor == 1 && head_count(&flow->head, "transfer-encoding") == 1);
}

static int on_request_head(llhttp_t *parser)
{
	struct flow *flow = parser->data;
	struct head *request = &flow->http->exchange.request;

	if (!has_plain_framing(flow)) {
		llhttp_set_error_reason(parser, "its version or its framing is ambiguous");
		return -1;
	}
	*request = flow->head;
	flow->head = (struct head){};
	request->method = xstrdup(llhttp_method_name(parser->method));
	request->target = xstrdup(flow->start.data ?: "");
	flow->chunks = parser->flags & F_CHUNKED;
	flow->stage = STAGE_DECIDING;
	flow->http->last = !llhttp_should_keep_alive(parser);
	return HPE_PAUSED;
}

static int on_request_body(llhttp_t *parser, const char *data, size_t size)
{
	struct flow *flow = parser->data;

	if (flow->stage == STAGE_HOLDING)
		api_hold(&flow->http->exchange.api, data, size);
	else
		put_body(flow, data, size);
	return HPE_OK;
}

static int on_request_end(llhttp_t *parser)
{
	struct flow *flow = parser->data;

	if (flow->stage == STAGE_HOLDING) {
		api_end(&flow->http->exchange.api, &flow->head);
		return HPE_PAUSED;
	}
	if (flow->head.count > 0 && !exchange_admits_trailers(&flow->http->exchange, &flow->head))
		return -1;
	put_end(flow);
	flow->stage = STAGE_DONE;
	return HPE_PAUSED;
}

static void frame_response(struct http1 *http, bool has_body)
{
	struct flow *flow = &http->response;
	bool unmeasured = has_body && !head_find(&flow->head, "content-length");

	/* A body that ends with the server's connection ends with the guest's too. */
	flow->chunks = unmeasured && http->request.parser.http_minor == 1;
	http->last |= (unmeasured && !flow->chunks) || !llhttp_should_keep_alive(&flow->parser);
	if (has_body)
		head_remove(&flow->head, "transfer-encoding");
	if (flow->chunks)
		head_add(&flow->head, "Transfer-Encoding", "chunked");
	head_replace(&flow->head, "Connection", http->last ? "close" : "keep-alive");
	http->answered = true;
}

static int on_response_head(llhttp_t *parser)
{
	struct flow *flow = parser->data;
	struct http1 *http = flow->http;
	unsigned status = flow->head.status = parser->status_code;
	bool has_body = status >= 200 && status != 204 && status != 304 &&
			!equal(http->exchange.request.method, "HEAD");
	AUTO_FREE char *phrase =
		scrubber_clean_text(&http->exchange.scrubber, flow->start.data ?: "");
	AUTO_FREE char *line = xformat("HTTP/1.1 %03u %s\r\n", status, phrase);

	if (!has_plain_framing(flow) || (status == 101 && (!http->upgrading || !parser->upgrade)))
		return -1;
	/* Or llhttp would wait for a body, and take the connection for one that cannot be kept. */
	if (!has_body)
		parser->flags |= F_SKIPBODY;
	exchange_take_response(&http->exchange, &flow->head, has_body);
	if (status >= 200)
		frame_response(http, has_body);
	http->tunnel = status == 101;
	put_text(flow, line);
	put_fields(flow, &flow->head);
	head_free(&flow->head);
	return !has_body;
}

static int on_response_body(llhttp_t *parser, const char *data, size_t size)
{
	struct flow *flow = parser->data;
	AUTO_BUFFER struct buffer clean = {};

	scrubber_feed(&flow->http->exchange.scrubber, data, size, &clean);
	put_body(flow, clean.data, clean.size);
	return HPE_OK;
}

static int on_response_end(llhttp_t *parser)
{
	struct flow *flow = parser->data;
	struct scrubber *scrubber = &flow->http->exchange.scrubber;
	AUTO_BUFFER struct buffer rest = {};

	scrubber_finish(scrubber, &rest);
	scrubber_clean_head(scrubber, &flow->head);
	put_body(flow, rest.data, rest.size);
	put_end(flow);
	flow->stage = STAGE_DONE;
	return HPE_PAUSED;
}

#define FIELD_CALLBACKS                                          \
	.on_header_field = on_name, .on_header_value = on_value, \
	.on_header_value_complete = on_field

static const llhttp_settings_t request_callbacks = {
	FIELD_CALLBACKS,
	.on_url = on_start,
	.on_headers_complete = on_request_head,
	.on_body = on_request_body,
	.on_message_complete = on_request_end,
};

static const llhttp_settings_t response_callbacks = {
	FIELD_CALLBACKS,
	.on_status = on_start,
	.on_headers_complete = on_response_head,
	.on_body = on_response_body,
	.on_message_complete = on_response_end,
};

static void free_flow(struct flow *flow)
{
	buffer_free(&flow->start);
	buffer_free(&flow->name);
	buffer_free(&flow->value);
	head_free(&flow->head);
}

static void restart_flow(struct http1 *http, struct flow *flow)
{
	struct wire *guest = &http->session->guest, *server = &http->session->server;
	bool requests = flow == &http->request;

	free_flow(flow);
	*flow = (struct flow){ .http = http,
			       .from = requests ? guest : server,
			       .to = requests ? server : guest };
	llhttp_init(&flow->parser, requests ? HTTP_REQUEST : HTTP_RESPONSE,
		    requests ? &request_callbacks : &response_callbacks);
	flow->parser.data = flow;
}

static void restart(struct http1 *http)
{
	exchange_free(&http->exchange);
	exchange_init(&http->exchange, http->session);
	restart_flow(http, &http->request);
	restart_flow(http, &http->response);
	http->sent = http->answered = http->upgrading = http->last = false;
}

/* False if the bytes are not HTTP, or a callback has refused them. */
static bool parse(struct flow *flow)
{
	struct buffer *in = &flow->from->in;
	const char *data = in->data ?: "";
	llhttp_errno_t error = llhttp_execute(&flow->parser, data, in->size);

	if (error != HPE_PAUSED) {
		buffer_consume(in, in->size);
		return error == HPE_OK;
	}
	buffer_consume(in, (size_t)(llhttp_get_error_pos(&flow->parser) - data));
	llhttp_resume(&flow->parser);
	return true;
}

/* Half a response must not look whole, and its own framing may not tell. */
static void hang_up(struct http1 *http)
{
	bool is_cut = http->sent && http->response.stage != STAGE_DONE &&
		      (http->answered || http->session->server.is_cut);

	http->session->phase = is_cut ? SESSION_CUTTING : SESSION_CLOSING;
}

static void put_refusal(struct http1 *http, bool last)
{
	const struct exchange *exchange = &http->exchange;
	bool headless = exchange->request.method && equal(exchange->request.method, "HEAD");
	AUTO_FREE char *text =
		xformat("HTTP/1.1 %u Refused By Hutch\r\nContent-Type: "
			"text/plain\r\nContent-Length: %zu\r\n"
			"Connection: %s\r\n\r\n%s",
			exchange->status, strlen(exchange->explanation),
			last ? "close" : "keep-alive", headless ? "" : exchange->explanation);

	if (!http->answered)
		put_text(&http->response, text);
	if (last)
		hang_up(http);
	else
		restart(http);
}

/* Any other upgrade, to HTTP/2 for one, would carry requests that are not decided. */
static void put_request(struct http1 *http)
{
	struct flow *flow = &http->request;
	struct head *request = &http->exchange.request;
	const struct proxy *proxy = http->session->proxy;
	const char *upgrade = head_find(request, "upgrade");
	AUTO_FREE char *line =
		xformat("%s %s%s%s HTTP/1.%u\r\n", request->method, proxy ? "http://" : "",
			proxy ? http->session->connection->endpoint : "", request->target,
			flow->parser.http_minor);

	http->upgrading = flow->parser.upgrade && upgrade && strcasecmp(upgrade, "websocket") == 0;
	head_remove(request, "upgrade");
	head_remove(request, "http2-settings");
	head_remove(request, "proxy-authorization");
	head_replace(request, "Connection",
		     http->upgrading ? "Upgrade" : (http->last ? "close" : "keep-alive"));
	if (http->upgrading)
		head_add(request, "Upgrade", "websocket");
	if (proxy && *proxy->authorization)
		head_add(request, "Proxy-Authorization", proxy->authorization);
	put_text(flow, line);
	put_fields(flow, request);
	http->sent = true;
}

static void read_request(struct http1 *http)
{
	struct flow *flow = &http->request;

	if (parse(flow)) {
		if (flow->stage == STAGE_HOLDING && http->exchange.api.stage != API_ARRIVING)
			flow->stage = STAGE_DECIDING;
		return;
	}
	exchange_refuse_malformed(&http->exchange, flow->too_long ? 431 : 400,
				  flow->too_long ? "its head is longer than 64 KiB"
						 : llhttp_get_error_reason(&flow->parser));
	put_refusal(http, true);
}

/* The server has not seen the head, so it is for the gateway to ask for the body. */
static void hold_request(struct http1 *http)
{
	if (head_find(&http->exchange.request, "expect") && http->request.parser.http_minor == 1)
		put_text(&http->response, "HTTP/1.1 100 Continue\r\n\r\n");
	http->request.stage = STAGE_HOLDING;
	read_request(http);
}

static void release_body(struct http1 *http)
{
	struct flow *flow = &http->request;
	char piece[16 * KIB];
	size_t size = api_take(&http->exchange.api, piece, sizeof(piece));

	buffer_append(&flow->to->out, piece, size);
	flow->stage = http->exchange.api.body.size > 0 ? STAGE_RELEASING : STAGE_DONE;
}

static bool decide(struct http1 *http)
{
	struct flow *flow = &http->request;
	const struct api_request *api = &http->exchange.api;
	enum ruling ruling = exchange_rule(&http->exchange);
	bool is_read =
		api->stage == API_ARRIVED || api->stage == API_CHECKED ||
		(api->stage == API_UNSEEN && !flow->chunks && flow->parser.content_length == 0);

	if (ruling == RULING_REFUSE)
		put_refusal(http, !is_read || http->last || http->session->failure);
	if (ruling == RULING_HOLD)
		hold_request(http);
	if (ruling != RULING_PASS)
		return ruling != RULING_WAIT;
	put_request(http);
	if (api->stage == API_CHECKED) {
		release_body(http);
	} else {
		flow->stage = STAGE_BODY;
		read_request(http); /* one without a body ends here */
	}
	return true;
}

static bool step_request(struct http1 *http)
{
	struct flow *flow = &http->request;
	bool any = flow->from->in.size > 0;

	if (flow->stage == STAGE_DONE || !wire_has_room(flow->to) ||
	    (flow->stage == STAGE_HEAD && !wire_has_room(flow->from)))
		return false;
	if (flow->stage == STAGE_DECIDING)
		return decide(http);
	if (flow->stage == STAGE_RELEASING) {
		release_body(http);
		return true;
	}
	if (any)
		read_request(http);
	else if (flow->from->ended)
		hang_up(http);
	return any;
}

static bool step_response(struct http1 *http)
{
	struct flow *flow = &http->response;
	bool any = flow->from->in.size > 0;

	if (http->session->failure || flow->stage == STAGE_DONE || !wire_has_room(flow->to) ||
	    (!any && !flow->from->ended))
		return false;
	if (http->sent && any && !parse(flow)) {
		http->exchange.status = 502;
		http->exchange.explanation = xstrdup("hutch: the server's answer is not valid "
						     "HTTP/1, or its head is past 64 KiB\n");
		put_refusal(http, true);
		return true;
	}
	if (http->sent && !any && !flow->from->is_cut)
		llhttp_finish(&flow->parser);
	/*
	 * The server has hung up, or has spoken out of turn. The guest will try a new connection.
	 */
	if (!http->sent || !any)
		hang_up(http);
	if (flow->stage == STAGE_DONE && !http->answered)
		restart_flow(http, flow); /* that was an interim response */
	return true;
}

static bool step_tunnel(struct http1 *http, struct flow *flow)
{
	struct buffer *in = &flow->from->in;

	if (in->size == 0 && flow->from->ended && flow->from->is_cut) {
		http->session->phase = SESSION_CUTTING;
		return true;
	}
	if (in->size == 0)
		return flow->from->ended && wire_shut(flow->to);
	if (!wire_has_room(flow->to))
		return false;
	if (flow == &http->response)
		scrubber_feed(&http->exchange.scrubber, in->data, in->size, &flow->to->out);
	else
		buffer_append(&flow->to->out, in->data, in->size);
	buffer_consume(in, in->size);
	return true;
}

static bool step(void *state)
{
	struct http1 *http = state;
	struct session *session = http->session;
	bool changed;

	if (http->tunnel) {
		changed = step_tunnel(http, &http->request);
		changed |= step_tunnel(http, &http->response);
	} else {
		changed = step_request(http);
		changed |= session->phase == SESSION_SERVING && step_response(http);
	}
	/* A tunnel is shut when the server has ended, and may still carry the other way. */
	if (session->guest.shut &&
	    (!http->tunnel || !session->server.ended || session->server.shut))
		session->phase = SESSION_OVER;
	if (session->phase != SESSION_SERVING || http->response.stage != STAGE_DONE)
		return changed;
	if (http->last || session->server.ended)
		session->phase = SESSION_CLOSING;
	else if (http->request.stage == STAGE_DONE)
		restart(http);
	else
		return changed;
	return true;
}

static void *create(struct session *session)
{
	struct http1 *http = xalloc(sizeof(*http));

	http->session = session;
	restart(http);
	return http;
}

static void destroy(void *state)
{
	struct http1 *http = state;

	exchange_free(&http->exchange);
	free_flow(&http->request);
	free_flow(&http->response);
	free(http);
}

const struct http_protocol http1_protocol = { create, step, destroy };
