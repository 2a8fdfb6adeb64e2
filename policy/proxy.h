/*
 * The HTTP proxies through which the host reaches the outside. No pointers, so the gateway can be
 * sent them.
 */
#pragma once

#include "policy/rule.h"

struct proxy {
	char host[HOST_NAME_SIZE]; /* empty: there is none */
	uint16_t port;
	char authorization[1400]; /* the value of Proxy-Authorization, or empty */
};

struct proxies {
	struct proxy plain; /* for port 80 */
	struct proxy other;
	char exceptions[8 * KIB]; /* NO_PROXY */
};

/* Returns NULL, or what is wrong with the URL. */
const char *proxy_parse(const char *url, struct proxy *proxy);

/*
 * From the proxy setting or, if that is NULL, the environment. Returns NULL, or a message to free.
 */
char *proxies_read(const char *setting, struct proxies *proxies);

/* The proxy for a name or address and port, or NULL to connect directly. */
const struct proxy *proxies_choose(const struct proxies *proxies, const char *host, uint16_t port);
