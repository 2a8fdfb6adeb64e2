#include "policy/address.h"

/* The first match wins. */
static const struct {
	const char *network;
	unsigned prefix;
	enum address_scope scope;
} scopes[] = {
	{ "0.0.0.0", ADDRESS_V4_PREFIX + 8, ADDRESS_HOST },
	{ "127.0.0.0", ADDRESS_V4_PREFIX + 8, ADDRESS_HOST },
	{ "169.254.0.0", ADDRESS_V4_PREFIX + 16, ADDRESS_HOST },
	{ "224.0.0.0", ADDRESS_V4_PREFIX + 3, ADDRESS_HOST },
	{ "100.100.100.200", ADDRESS_BITS, ADDRESS_HOST }, /* Alibaba Cloud's metadata */
	{ "168.63.129.16", ADDRESS_BITS, ADDRESS_HOST },   /* Azure's host agent */
	{ "fd00:ec2::", 32, ADDRESS_HOST },		   /* EC2's metadata */
	{ "::", 96, ADDRESS_HOST },
	{ "fe80::", 10, ADDRESS_HOST },
	{ "ff00::", 8, ADDRESS_HOST },
	{ "10.0.0.0", ADDRESS_V4_PREFIX + 8, ADDRESS_LAN },
	{ "100.64.0.0", ADDRESS_V4_PREFIX + 10, ADDRESS_LAN },
	{ "172.16.0.0", ADDRESS_V4_PREFIX + 12, ADDRESS_LAN },
	{ "192.0.0.0", ADDRESS_V4_PREFIX + 24, ADDRESS_LAN },
	{ "192.168.0.0", ADDRESS_V4_PREFIX + 16, ADDRESS_LAN },
	{ "198.18.0.0", ADDRESS_V4_PREFIX + 15, ADDRESS_LAN },
	{ "64:ff9b:1::", 48, ADDRESS_LAN },
	{ "fc00::", 7, ADDRESS_LAN },
	{ "fec0::", 10, ADDRESS_LAN },
};

struct in6_addr address_from_v4(uint32_t value)
{
	return (struct in6_addr){ .s6_addr32 = { 0, 0, htonl(0xffff), htonl(value) } };
}

bool address_parse(const char *text, struct in6_addr *address)
{
	struct in_addr v4;

	if (inet_pton(AF_INET, text, &v4) != 1)
		return inet_pton(AF_INET6, text, address) == 1;
	*address = address_from_v4(ntohl(v4.s_addr));
	return true;
}

void address_format(const struct in6_addr *address, char text[INET6_ADDRSTRLEN])
{
	if (IN6_IS_ADDR_V4MAPPED(address))
		inet_ntop(AF_INET, &address->s6_addr32[3], text, INET6_ADDRSTRLEN);
	else
		inet_ntop(AF_INET6, address, text, INET6_ADDRSTRLEN);
}

bool address_from_socket(const struct sockaddr *socket, struct in6_addr *address)
{
	if (socket->sa_family == AF_INET)
		*address = address_from_v4(
			ntohl(((const struct sockaddr_in *)socket)->sin_addr.s_addr));
	else if (socket->sa_family == AF_INET6)
		*address = ((const struct sockaddr_in6 *)socket)->sin6_addr;
	else
		return false;
	return true;
}

socklen_t address_to_socket(const struct in6_addr *address, uint16_t port,
			    struct sockaddr_storage *socket)
{
	struct sockaddr_in v4 = {
		.sin_family = AF_INET,
		.sin_port = htons(port),
		.sin_addr.s_addr = address->s6_addr32[3],
	};
	struct sockaddr_in6 v6 = {
		.sin6_family = AF_INET6,
		.sin6_port = htons(port),
		.sin6_addr = *address,
	};

	if (IN6_IS_ADDR_V4MAPPED(address)) {
		memcpy(socket, &v4, sizeof(v4));
		return sizeof(v4);
	}
	memcpy(socket, &v6, sizeof(v6));
	return sizeof(v6);
}

bool address_within(const struct in6_addr *address, const struct in6_addr *network, unsigned prefix)
{
	unsigned whole = prefix / 8, rest = prefix % 8;

	if (memcmp(address, network, whole) != 0)
		return false;
	return rest == 0 || (address->s6_addr[whole] ^ network->s6_addr[whole]) >> (8 - rest) == 0;
}

enum address_scope address_scope(const struct in6_addr *address)
{
	struct in6_addr network, plain = *address;

	/* A NAT64 router takes these to the IPv4 address in their last four bytes. */
	if (address_parse("64:ff9b::", &network) && address_within(address, &network, 96))
		plain = address_from_v4(ntohl(address->s6_addr32[3]));
	FOR_EACH(entry, scopes)
		if (address_parse(entry->network, &network) &&
		    address_within(&plain, &network, entry->prefix))
			return entry->scope;
	return ADDRESS_PUBLIC;
}
