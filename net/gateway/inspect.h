/*
 * Checks that a connection to an allowed name is really for that name. Many sites share an address,
 * and the server goes by what the client says: the TLS server name, or the HTTP Host.
 *
 * On ports 80 and 443 a connection must be one of those two. On any other port they are checked if
 * they are recognized, and the rest pass.
 */
#pragma once

#include "net/gateway/hello.h"
#include "net/gateway/host_check.h"

enum protocol {
	PROTOCOL_UNKNOWN,
	PROTOCOL_TLS,
	PROTOCOL_HTTP,
	PROTOCOL_OPAQUE, /* nothing more to check */
};

struct inspector {
	const char *name;
	uint16_t port;
	enum protocol protocol;
	size_t parsed; /* of the bytes that are held back */
	struct hello *hello;
	struct host_check http;
	char reply_start[sizeof("HTTP/1.1 101")];
	char problem[2 * HOST_NAME_SIZE];
};

/* With no name, everything passes. `name` must outlive the inspector, which must not move. */
void inspector_init(struct inspector *inspector, const char *name, uint16_t port);
void inspector_free(struct inspector *inspector);

/*
 * Looks at all of the guest's bytes that have not been let through yet. Returns how many more may
 * go, or -1 with `problem` set. `last` says that no more will come, or that no more fit.
 */
ssize_t inspector_check(struct inspector *inspector, const char *held, size_t size, bool last);

/* Shows it the server's bytes, which tell whether an HTTP upgrade took place. */
void inspector_see_reply(struct inspector *inspector, const char *data, size_t size);

/* Whether any more of those could make a difference. */
bool inspector_wants_reply(const struct inspector *inspector);
