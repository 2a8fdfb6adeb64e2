/* An HTTPS server on loopback, which remembers what it was asked. It lasts as long as the process.
 */
#pragma once

#include <pthread.h>

#include "base/alloc.h"
#include "net/gateway/tls.h"

struct site {
	const char *name;
	const struct tls *tls;
	int listener;
	unsigned port;
	pthread_mutex_t lock;
	bool was_reached;
	struct buffer requests;
};

/* It answers every request with its own name. Dies on failure. */
struct site *site_start(const struct tls *tls, const char *name);

bool site_was_reached(struct site *site);
bool site_has_received(struct site *site, const char *text);
