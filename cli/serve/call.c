#include "cli/serve/call.h"

#include <arpa/inet.h>
#include <event2/http.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <strings.h>
#include <sys/socket.h>

#include "base/io.h"
#include "base/text.h"

#define STREAM_TYPE "application/connect+json"

enum {
	HEAD_SECONDS = 10,
	LINGER_SECONDS = 2,
	KEEPALIVE_MS = 30000,
	LINE_LIMIT = 256 * KIB,
	ENVELOPE_SIZE = 5, /* flags, and the size of the message */
	ENVELOPE_ENDS = 2,
};

/* A stream's client makes a code of a bare status. Where that would be wrong, it gets none. */
static const struct failure {
	int status;
	const char *code;
	bool is_bare;
} failures[] = {
	{ 500, "internal" },
	{ 400, "invalid_argument" },
	{ 401, "unauthenticated", true },
	{ 403, "permission_denied" },
	{ 404, "not_found" },
	{ 409, "already_exists" },
	{ 413, "resource_exhausted", true },
	{ 429, "resource_exhausted" },
	{ 431, "resource_exhausted", true },
	{ 501, "unimplemented", true },
	{ 502, "unavailable", true },
	{ 504, "deadline_exceeded" },
	{ 507, "resource_exhausted" },
};

const char *call_header(const struct call *call, const char *name)
{
	return head_find(&call->request.head, name) ?: "";
}

const char *call_parameter(const struct call *call, const char *name)
{
	return evhttp_find_header(&call->query, name) ?: "";
}

bool call_open(struct call *call)
{
	link_set_patience(&call->link, HEAD_SECONDS);
	if (!incoming_read_head(&call->request, &call->link, HTTP_REQUEST,
				now_ms() + HEAD_SECONDS * INT64_C(1000))) {
		call_fail(call, call->request.is_too_large ? 431 : 400,
			  "send one HTTP/1.1 request, with a head of at most 64 KiB, within %d s",
			  HEAD_SECONDS);
		return false;
	}

	const char *target = call->request.head.target;

	call->path = xstrndup(target, strcspn(target, "?"));
	link_set_patience(&call->link, LINK_PATIENCE_SECONDS);
	/* One that is damaged is left empty, and may be for a guest's own server. */
	evhttp_parse_query_str(strchr(target, '?') ? strchr(target, '?') + 1 : "", &call->query);
	return true;
}

/* Closing on unread input would reset the connection, and could lose the client its answer. */
void call_close(struct call *call)
{
	int64_t deadline = now_ms() + LINGER_SECONDS * INT64_C(1000);
	char unread[LINK_PIECE];

	link_set_patience(&call->link, LINGER_SECONDS);
	if (call->link.ssl)
		SSL_shutdown(call->link.ssl);
	shutdown(call->link.fd, SHUT_WR);
	while (now_ms() < deadline && read(call->link.fd, unread, sizeof(unread)) > 0)
		;
	evhttp_clear_headers(&call->query);
	incoming_free(&call->request);
	link_close(&call->link);
	free(call->path);
}

static bool send_head(struct call *call, int status, const char *type, const char *fields)
{
	AUTO_FREE char *head =
		xformat("HTTP/1.1 %d %s\r\nConnection: close\r\nContent-Type: %s\r\n"
			"X-Content-Type-Options: nosniff\r\n%s\r\n",
			status, llhttp_status_name((llhttp_status_t)status), type, fields);

	call->has_answered = true;
	return link_print(&call->link, head);
}

void call_answer_with(struct call *call, int status, const char *fields, json_t *body)
{
	AUTO_FREE char *text = body ? json_dumps(body, JSON_COMPACT) : xstrdup("");
	AUTO_FREE char *all = xformat("%sContent-Length: %zu\r\n", fields, strlen(text));

	if (send_head(call, status, "application/json", body ? all : fields))
		link_print(&call->link, text);
	json_decref(body);
}

void call_answer(struct call *call, int status, json_t *body)
{
	call_answer_with(call, status, "", body);
}

bool call_begin(struct call *call, const char *type)
{
	return send_head(call, 200, type, "Transfer-Encoding: chunked\r\n");
}

bool call_send(struct call *call, const void *data, size_t size)
{
	AUTO_FREE char *start = xformat("%zx\r\n", size);
	AUTO_BUFFER struct buffer chunk = {};

	buffer_append_text(&chunk, start);
	buffer_append(&chunk, data, size);
	buffer_append_text(&chunk, "\r\n");
	return link_write(&call->link, chunk.data, chunk.size);
}

static bool send_message(struct call *call, uint8_t flags, const char *text)
{
	AUTO_BUFFER struct buffer envelope = {};

	buffer_append(&envelope, &flags, sizeof(flags));
	buffer_append(&envelope, &(uint32_t){ htonl((uint32_t)strlen(text)) }, sizeof(uint32_t));
	buffer_append_text(&envelope, text);
	return (call->has_answered || call_begin(call, STREAM_TYPE)) &&
	       call_send(call, envelope.data, envelope.size);
}

static void end_stream(struct call *call, json_t *end)
{
	AUTO_FREE char *text = json_dumps(end, JSON_COMPACT);

	if (send_message(call, ENVELOPE_ENDS, text))
		call_send(call, "", 0);
	json_decref(end);
}

void call_end_stream(struct call *call)
{
	end_stream(call, json_object());
}

void call_fail(struct call *call, int status, const char *format, ...)
{
	const struct failure *failure = failures;
	char message[KIB];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	FOR_EACH(known, failures)
		failure = known->status == status ? known : failure;

	json_t *error = json_pack("{so so}", "code",
				  call->style == CALL_REST ? json_integer(failure->status)
							   : json_string(failure->code),
				  "message", json_escaped(message));

	if (call->style == CALL_STREAM && (call->has_answered || !failure->is_bare))
		end_stream(call, json_pack("{so}", "error", error));
	else if (!call->has_answered)
		call_answer(call, failure->status, error);
	else
		json_decref(error);
}

static void refuse_size(struct call *call, uint64_t limit)
{
	call_fail(call, 413, "this request takes a body of at most %ju bytes", (uintmax_t)limit);
}

bool call_expect_body(struct call *call, uint64_t limit)
{
	const llhttp_t *parser = &call->request.parser;

	if (parser->flags & F_CONTENT_LENGTH && parser->content_length > limit) {
		refuse_size(call, limit);
		return false;
	}
	if (*call_header(call, "content-encoding")) {
		call_fail(call, 501, "hutch takes no compressed body; send it as it is");
		return false;
	}
	return strcasecmp(call_header(call, "expect"), "100-continue") != 0 ||
	       link_print(&call->link, "HTTP/1.1 100 Continue\r\n\r\n");
}

/* A stream's request is one message. */
static bool open_envelope(struct buffer *body)
{
	uint32_t size;

	if (body->size < ENVELOPE_SIZE || *body->data != 0)
		return false;
	memcpy(&size, body->data + 1, sizeof(size));
	buffer_consume(body, ENVELOPE_SIZE);
	return ntohl(size) == body->size;
}

json_t *call_read_json(struct call *call)
{
	struct incoming *request = &call->request;
	json_error_t error = { .text = "it is cut short" };
	json_t *value = NULL;

	if (!call_expect_body(call, CALL_BODY_LIMIT))
		return NULL;
	while (!request->is_whole && request->body.size <= CALL_BODY_LIMIT &&
	       incoming_read_more(request))
		;
	if (request->body.size > CALL_BODY_LIMIT) {
		refuse_size(call, CALL_BODY_LIMIT);
		return NULL;
	}
	if (request->is_whole && (call->style != CALL_STREAM || open_envelope(&request->body)))
		value = request->body.size > 0 ? json_loadb(request->body.data, request->body.size,
							    JSON_REJECT_DUPLICATES, &error)
					       : json_object();
	buffer_free(&request->body);
	if (json_is_object(value))
		return value;
	call_fail(call, 400, "the body is not a JSON object: %s",
		  value ? "it is a list" : error.text);
	json_decref(value);
	return NULL;
}

uint64_t call_timeout_ms(const struct call *call)
{
	uint64_t limit;

	return text_to_number(call_header(call, "connect-timeout-ms"), BIT(40), &limit) ? limit : 0;
}

bool call_stream_lines(struct call *call, struct link *source, const char *keepalive)
{
	int64_t deadline =
		call_timeout_ms(call) ? now_ms() + (int64_t)call_timeout_ms(call) : INT64_MAX;

	for (int64_t left; (left = deadline - now_ms()) > 0;) {
		struct pollfd polls[] = { { source->fd, POLLIN }, { call->link.fd, POLLRDHUP } };
		int ready = poll(polls, ARRAY_SIZE(polls),
				 source->input.size > 0 ? 0 : (int)MIN(left, KEEPALIVE_MS));
		bool has_line = source->input.size > 0 || polls[0].revents;
		AUTO_FREE char *line = has_line ? link_read_line(source, LINE_LIMIT) : NULL;

		if (has_line && !line)
			return true;
		if (polls[1].revents ||
		    ((line || ready == 0) && !send_message(call, 0, line ?: keepalive)))
			return false;
	}
	call_fail(call, 504, "the request's deadline has passed");
	return false;
}
