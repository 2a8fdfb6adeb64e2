/* JSON-RPC on standard input and output, a message to a line. */
#pragma once

#include <jansson.h>

#include "base/alloc.h"

enum rpc_error {
	RPC_PARSE_ERROR = -32700,
	RPC_INVALID_REQUEST = -32600,
	RPC_NO_METHOD = -32601,
	RPC_INVALID_PARAMETERS = -32602,
	RPC_UNKNOWN_VERSION = -32022, /* MCP's own */
};

struct rpc {
	int signal_fd; /* once it is readable, a client that does not read is not waited for */
	struct buffer input;
	size_t scanned; /* of the input, without a line's end */
	bool skipping;	/* the rest of a line that is too long */
	bool closed;	/* in either direction */
};

/* One read, for when standard input is ready. */
void rpc_fill(struct rpc *rpc);

/*
 * The next request or notification, which the caller frees, or NULL. It has a "method", and a
 * request has a valid "id". Any other line gets its error here.
 */
json_t *rpc_next(struct rpc *rpc);

/* Takes over `result`. */
void rpc_answer(struct rpc *rpc, json_t *id, json_t *result);

/* `id` is NULL if it is not known. */
void rpc_fail(struct rpc *rpc, json_t *id, enum rpc_error code, const char *message);

/* The same, with details. Takes over `data`. */
void rpc_fail_with(struct rpc *rpc, json_t *id, enum rpc_error code, const char *message,
		   json_t *data);
