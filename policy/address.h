/* IP addresses. An IPv4 address is always held in its IPv4-mapped form, so it has one spelling. */
#pragma once

#include <arpa/inet.h>
#include <netinet/in.h>

#include "base/util.h"

enum {
	ADDRESS_BITS = 128,
	ADDRESS_V4_PREFIX = 96, /* the bits before an IPv4 address */
};

enum address_scope {
	ADDRESS_PUBLIC,
	ADDRESS_LAN,
	ADDRESS_HOST, /* loopback, link-local, cloud metadata, and what is no one host's address */
};

bool address_parse(const char *text, struct in6_addr *address);
void address_format(const struct in6_addr *address, char text[INET6_ADDRSTRLEN]);

/* `value` is in host byte order. */
struct in6_addr address_from_v4(uint32_t value);

/* False if the socket address is not IPv4 or IPv6. */
bool address_from_socket(const struct sockaddr *socket, struct in6_addr *address);
socklen_t address_to_socket(const struct in6_addr *address, uint16_t port,
			    struct sockaddr_storage *socket);

bool address_within(const struct in6_addr *address, const struct in6_addr *network,
		    unsigned prefix);
enum address_scope address_scope(const struct in6_addr *address);
