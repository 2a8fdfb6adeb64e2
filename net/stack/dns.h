/*
 * The guest's name server. It asks nobody: a name that is allowed, or that the user could be asked
 * about, gets a made-up address that stands for it. One beneath localhost leads to the
 * guest's own loopback, and any other name does not exist.
 */
#pragma once

#include "base/alloc.h"
#include "base/table.h"
#include "net/net.h"

enum {
	DNS_REPLY_LIMIT = 512,
	DNS_NAME_LIMIT = 65000,
};

struct dns {
	const struct net_policy *policy;
	struct table by_name;
	struct dns_name **by_address;
	unsigned complaints;
};

/* Returns the size of the reply, or 0 if the bytes are not a query. */
size_t dns_answer(struct dns *dns, const uint8_t *query, size_t size,
		  uint8_t reply[DNS_REPLY_LIMIT]);

/* The name that an address (in host byte order) stands for, or NULL. */
const char *dns_name_of(const struct dns *dns, uint32_t address);

void dns_free(struct dns *dns);
