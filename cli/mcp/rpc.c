#include "cli/mcp/rpc.h"

#include <limits.h>
#include <poll.h>

#include "base/io.h"
#include "base/json.h"

enum {
	LINE_LIMIT = 16 * MIB
};

/* Standard output is shared and must stay blocking, so each write is one that a pipe takes whole.
 */
static void send_message(struct rpc *rpc, json_t *id, const char *key, json_t *value)
{
	AUTO_JSON *message = json_pack("{ss sO? so}", "jsonrpc", "2.0", "id", id, key, value);
	AUTO_FREE char *text = json_dumps(message, JSON_COMPACT), *line = xformat("%s\n", text);

	for (size_t sent = 0, size = strlen(line); sent < size; sent += PIPE_BUF) {
		struct pollfd polls[] = { { STDOUT_FILENO, POLLOUT }, { rpc->signal_fd, POLLIN } };

		TEMP_FAILURE_RETRY(poll(polls, ARRAY_SIZE(polls), -1));
		if (!polls[0].revents ||
		    !write_all(STDOUT_FILENO, line + sent, MIN(size - sent, PIPE_BUF))) {
			rpc->closed = true;
			return;
		}
	}
}

void rpc_answer(struct rpc *rpc, json_t *id, json_t *result)
{
	send_message(rpc, id, "result", result);
}

void rpc_fail_with(struct rpc *rpc, json_t *id, enum rpc_error code, const char *message,
		   json_t *data)
{
	send_message(rpc, id, "error",
		     json_pack("{si so so*}", "code", code, "message", json_escaped(message),
			       "data", data));
}

void rpc_fail(struct rpc *rpc, json_t *id, enum rpc_error code, const char *message)
{
	rpc_fail_with(rpc, id, code, message, NULL);
}

void rpc_fill(struct rpc *rpc)
{
	char data[64 * KIB];
	ssize_t got = read(STDIN_FILENO, data, sizeof(data));

	if (got > 0)
		buffer_append(&rpc->input, data, (size_t)got);
	else if (got == 0 || (errno != EAGAIN && errno != EINTR))
		rpc->closed = true;
}

static json_t *parse(struct rpc *rpc, const char *line, size_t size)
{
	json_error_t error;
	AUTO_JSON *message = json_loadb(line, size, JSON_DECODE_ANY | JSON_ALLOW_NUL, &error);
	json_t *id = json_object_get(message, "id"), *method = json_object_get(message, "method");
	bool has_id = json_is_string(id) || json_is_integer(id);

	/* An answer is never answered, and this server asks nothing. */
	if (!method && (json_object_get(message, "result") || json_object_get(message, "error")))
		return NULL;
	if (!message)
		rpc_fail(rpc, NULL, RPC_PARSE_ERROR, error.text);
	else if (!json_is_object(message))
		rpc_fail(rpc, NULL, RPC_INVALID_REQUEST,
			 "send one object on each line; batches are not taken");
	else if (!equal(json_get_text(message, "jsonrpc"), "2.0") || !json_is_string(method) ||
		 (id && !has_id))
		rpc_fail(rpc, has_id ? id : NULL, RPC_INVALID_REQUEST,
			 "a request needs jsonrpc 2.0, a method, and a string or an integer as its "
			 "id");
	else
		return json_incref(message);
	return NULL;
}

json_t *rpc_next(struct rpc *rpc)
{
	struct buffer *input = &rpc->input;
	json_t *message = NULL;

	while (!message && rpc->scanned < input->size) {
		const char *end =
			memchr(input->data + rpc->scanned, '\n', input->size - rpc->scanned);
		size_t size = end ? (size_t)(end - input->data) : input->size;

		if (size > LINE_LIMIT && !rpc->skipping) {
			rpc_fail(rpc, NULL, RPC_INVALID_REQUEST,
				 "the request is larger than 16 MiB; send the content in parts");
			rpc->skipping = true;
		}
		if (end && !rpc->skipping && strspn(input->data, " \t\r") < size)
			message = parse(rpc, input->data, size);
		if (end || rpc->skipping)
			buffer_consume(input, size + !!end);
		rpc->scanned = end ? 0 : input->size;
		rpc->skipping &= !end;
	}
	return message;
}
