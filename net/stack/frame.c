#include "net/stack/frame.h"

#include <arpa/inet.h>
#include <netinet/if_ether.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>

#include "protocol/guest.h"

enum {
	DNS_PORT = 53
};

static struct frame classify_tcp(struct frame frame, const uint8_t *segment, size_t size)
{
	struct tcphdr tcp;

	if (size < sizeof(tcp))
		return frame;
	memcpy(&tcp, segment, sizeof(tcp));
	if (tcp.urg || tcp.doff < sizeof(tcp) / 4 || (size_t)tcp.doff * 4 > size)
		return frame;
	frame.kind = FRAME_TCP;
	frame.port = ntohs(tcp.dest);
	frame.opens = tcp.syn;
	return frame;
}

static struct frame classify_udp(struct frame frame, const uint8_t *datagram, size_t size)
{
	struct udphdr udp;

	if (size < sizeof(udp))
		return frame;
	memcpy(&udp, datagram, sizeof(udp));
	if (ntohs(udp.dest) != DNS_PORT || ntohs(udp.len) != size)
		return frame;
	frame.kind = FRAME_DNS;
	frame.payload = datagram + sizeof(udp);
	frame.payload_size = size - sizeof(udp);
	return frame;
}

static struct frame classify_ip(const uint8_t *packet, size_t size)
{
	struct frame frame = { .kind = FRAME_DROP };
	struct iphdr ip;

	if (size < sizeof(ip))
		return frame;
	memcpy(&ip, packet, sizeof(ip));

	size_t length = ntohs(ip.tot_len);

	if (ip.version != IPVERSION || ip.ihl != sizeof(ip) / 4 || length < sizeof(ip) ||
	    length > size || ntohs(ip.frag_off) & ~IP_DF || ntohl(ip.saddr) != GUEST_ADDRESS)
		return frame;
	frame.size = ETH_HLEN + length;
	frame.address = ntohl(ip.daddr);
	if (ip.protocol == IPPROTO_TCP)
		return classify_tcp(frame, packet + sizeof(ip), length - sizeof(ip));
	if (ip.protocol == IPPROTO_UDP)
		return classify_udp(frame, packet + sizeof(ip), length - sizeof(ip));
	return frame;
}

struct frame frame_classify(const uint8_t *data, size_t size)
{
	size_t arp_size = ETH_HLEN + sizeof(struct ether_arp);
	struct ether_header ethernet;

	if (size < sizeof(ethernet))
		return (struct frame){ .kind = FRAME_DROP };
	memcpy(&ethernet, data, sizeof(ethernet));
	if (ntohs(ethernet.ether_type) == ETHERTYPE_IP)
		return classify_ip(data + ETH_HLEN, size - ETH_HLEN);
	if (ntohs(ethernet.ether_type) == ETHERTYPE_ARP && size >= arp_size)
		return (struct frame){ .kind = FRAME_ARP, .size = arp_size };
	return (struct frame){ .kind = FRAME_DROP };
}

static uint16_t header_checksum(const struct iphdr *ip)
{
	uint16_t words[sizeof(*ip) / 2];
	uint32_t sum = 0;

	memcpy(words, ip, sizeof(words));
	FOR_EACH(word, words)
		sum += *word;
	while (sum > UINT16_MAX)
		sum = (sum & UINT16_MAX) + (sum >> 16);
	return (uint16_t)~sum;
}

void frame_write_reply(uint8_t *reply, const uint8_t *request, size_t payload_size)
{
	struct iphdr asked;
	struct udphdr udp;

	memcpy(&asked, request + ETH_HLEN, sizeof(asked));
	memcpy(&udp, request + ETH_HLEN + sizeof(asked), sizeof(udp));

	/* Over IPv4, UDP may go without a checksum. */
	struct udphdr answer = {
		.source = udp.dest,
		.dest = udp.source,
		.len = htons((uint16_t)(sizeof(udp) + payload_size)),
	};
	struct iphdr ip = {
		.version = IPVERSION,
		.ihl = sizeof(ip) / 4,
		.tot_len = htons((uint16_t)(sizeof(ip) + sizeof(udp) + payload_size)),
		.ttl = IPDEFTTL,
		.protocol = IPPROTO_UDP,
		.saddr = asked.daddr,
		.daddr = asked.saddr,
	};

	ip.check = header_checksum(&ip);
	reply = mempcpy(reply, request + ETH_ALEN, ETH_ALEN);
	reply = mempcpy(reply, request, ETH_ALEN);
	reply = mempcpy(reply, request + ETH_HLEN - 2, 2);
	reply = mempcpy(reply, &ip, sizeof(ip));
	memcpy(reply, &answer, sizeof(answer));
}
