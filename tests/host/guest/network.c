/* The guest's end of the network: DNS, and as much of TCP as a link that loses nothing needs. */
#include <arpa/inet.h>
#include <arpa/nameser.h>
#include <netinet/if_ether.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <sys/un.h>

#include "base/log.h"
#include "base/thread.h"
#include "tests/host/guest/guest.h"

enum {
	RECEIVE,
	TRANSMIT,
	VIRTIO_HEADER_SIZE = 12,
	SEGMENT_SIZE = 8 * KIB,
	FIRST_PORT = 1024,
};

static const uint8_t own_hardware[ETH_ALEN] = { 0x52, 0x54, 0x00, 0x12, 0x34, 0x56 };

/* A TCP connection, or a DNS query. */
struct flow {
	uint32_t address; /* in network order */
	uint16_t port, own_port;
	uint32_t sent, acknowledged, received, window;
	struct buffer input;
	bool is_open, input_ended, is_reset;
};

struct network {
	struct guest *guest;
	struct ring *rings;
	uint16_t last_port;
	struct flow *flows[UINT16_MAX + 1]; /* by their own ports */
};

static void send_frame(struct network *network, uint16_t type, const struct buffer *packet)
{
	struct ring *ring = &network->rings[TRANSMIT];
	struct ether_header ethernet = { .ether_type = htons(type) };

	memset(ethernet.ether_dhost, 0xff, ETH_ALEN);
	memcpy(ethernet.ether_shost, own_hardware, ETH_ALEN);
	memcpy(mempcpy(ring->request + VIRTIO_HEADER_SIZE, &ethernet, ETH_HLEN), packet->data,
	       packet->size);
	ring_call(ring, VIRTIO_HEADER_SIZE + ETH_HLEN + packet->size, 0);
}

static uint16_t checksum(uint32_t sum, const void *data, size_t size)
{
	for (size_t i = 0; i < size; i++)
		sum += (uint32_t)((const uint8_t *)data)[i] << (i % 2 ? 0 : 8);
	while (sum > UINT16_MAX)
		sum = (sum & UINT16_MAX) + (sum >> 16);
	return htons((uint16_t)~sum);
}

static void send_packet(struct network *network, const struct flow *flow, uint8_t protocol,
			const struct buffer *payload)
{
	AUTO_BUFFER struct buffer packet = {};
	struct iphdr ip = {
		.version = IPVERSION,
		.ihl = sizeof(ip) / 4,
		.tot_len = htons((uint16_t)(sizeof(ip) + payload->size)),
		.ttl = IPDEFTTL,
		.protocol = protocol,
		.saddr = htonl(GUEST_ADDRESS),
		.daddr = flow->address,
	};

	ip.check = checksum(0, &ip, sizeof(ip));
	buffer_append(&packet, &ip, sizeof(ip));
	buffer_append(&packet, payload->data, payload->size);
	send_frame(network, ETHERTYPE_IP, &packet);
}

static void send_segment(struct network *network, struct flow *flow, uint8_t flags,
			 const void *data, size_t size)
{
	const uint32_t peer = ntohl(flow->address);
	const uint32_t pseudo_header = (GUEST_ADDRESS >> 16) + (GUEST_ADDRESS & UINT16_MAX) +
				       (peer >> 16) + (peer & UINT16_MAX) + IPPROTO_TCP;
	AUTO_BUFFER struct buffer segment = {};
	const struct tcphdr tcp = {
		.th_sport = htons(flow->own_port),
		.th_dport = htons(flow->port),
		.th_seq = htonl(flow->sent),
		.th_ack = htonl(flow->received),
		.th_off = sizeof(tcp) / 4,
		.th_flags = flags,
		.th_win = UINT16_MAX,
	};

	buffer_append(&segment, &tcp, sizeof(tcp));
	buffer_append(&segment, data, size);
	((struct tcphdr *)segment.data)->th_sum =
		checksum(pseudo_header + (uint32_t)segment.size, segment.data, segment.size);
	flow->sent += flags & TH_SYN ? 1 : (uint32_t)size;
	send_packet(network, flow, IPPROTO_TCP, &segment);
}

static void take_segment(struct network *network, struct flow *flow, const char *data, size_t size)
{
	struct tcphdr tcp;

	memcpy(&tcp, data, sizeof(tcp));
	data += (size_t)tcp.th_off * 4;
	size -= (size_t)tcp.th_off * 4;
	flow->is_reset |= tcp.rst;
	flow->acknowledged = ntohl(tcp.th_ack);
	flow->window = ntohs(tcp.th_win);
	if (tcp.syn && !flow->is_open) {
		flow->is_open = true;
		flow->received = ntohl(tcp.th_seq) + 1;
	} else if (ntohl(tcp.th_seq) == flow->received) {
		buffer_append(&flow->input, data, size);
		flow->input_ended |= tcp.fin;
		flow->received += (uint32_t)size + tcp.fin;
	}
	if (!flow->is_reset && (tcp.syn || tcp.fin || size > 0))
		send_segment(network, flow, TH_ACK, "", 0);
}

static void take_packet(struct network *network, const char *packet)
{
	const char *payload = packet + sizeof(struct iphdr);
	struct iphdr ip;
	struct udphdr udp; /* whose ports lie as TCP's do */

	memcpy(&ip, packet, sizeof(ip));
	memcpy(&udp, payload, sizeof(udp));

	struct flow *flow = network->flows[ntohs(udp.dest)];
	size_t size = ntohs(ip.tot_len) - sizeof(ip);

	if (flow && ip.protocol == IPPROTO_TCP)
		take_segment(network, flow, payload, size);
	if (flow && ip.protocol == IPPROTO_UDP)
		buffer_append(&flow->input, payload + sizeof(udp), size - sizeof(udp));
}

NORETURN static void *receive_frames(void *argument)
{
	struct network *network = argument;
	struct ring *ring = &network->rings[RECEIVE];
	const struct ether_header *ethernet = (const void *)(ring->reply + VIRTIO_HEADER_SIZE);

	for (;;) {
		ring_call(ring, 0, sizeof(ring->reply));
		pthread_mutex_lock(&network->guest->lock);
		if (ntohs(ethernet->ether_type) == ETHERTYPE_IP)
			take_packet(network, (const char *)(ethernet + 1));
		pthread_cond_broadcast(&network->guest->changed);
		pthread_mutex_unlock(&network->guest->lock);
	}
}

/* After this the stack has no need to ask for the guest's hardware address. */
static void announce(struct network *network)
{
	const uint32_t address = htonl(GUEST_ADDRESS);
	AUTO_BUFFER struct buffer packet = {};
	struct ether_arp arp = { { htons(ARPHRD_ETHER), htons(ETHERTYPE_IP), ETH_ALEN,
				   sizeof(address), htons(ARPOP_REQUEST) } };

	memcpy(arp.arp_sha, own_hardware, ETH_ALEN);
	memcpy(arp.arp_spa, &address, sizeof(address));
	memcpy(arp.arp_tpa, &address, sizeof(address));
	buffer_append(&packet, &arp, sizeof(arp));
	send_frame(network, ETHERTYPE_ARP, &packet);
}

void network_start(struct guest *guest, const char *socket_path)
{
	struct network *network = guest->network = xalloc(sizeof(*network));
	struct sockaddr_un address = { AF_UNIX };
	int fd = socket(AF_UNIX, SOCK_STREAM, 0);

	memccpy(address.sun_path, socket_path, '\0', sizeof(address.sun_path) - 1);
	if (connect(fd, (const struct sockaddr *)&address, sizeof(address)) < 0)
		die("cannot reach the network device: %m");
	network->guest = guest;
	network->rings = rings_open(fd);
	thread_start(receive_frames, network);
	announce(network);
}

/* It lasts until its port comes round again. */
static struct flow *add_flow(struct network *network, uint32_t address, uint16_t port)
{
	struct flow *flow = xalloc(sizeof(*flow));

	network->last_port = (uint16_t)MAX((network->last_port + 1) & UINT16_MAX, FIRST_PORT);
	*flow = (struct flow){ address, port, network->last_port };
	return network->flows[flow->own_port] = flow;
}

int network_resolve(struct task *task, const char *name, uint32_t *address)
{
	if (inet_pton(AF_INET, name, address) == 1)
		return 0;

	struct flow *flow = add_flow(task->guest->network, htonl(GUEST_ROUTER), NS_DEFAULTPORT);
	const struct udphdr udp = { .source = htons(flow->own_port), .dest = htons(flow->port) };
	const HEADER header = { .qdcount = htons(1) };
	AUTO_BUFFER struct buffer query = {};
	AUTO_STRINGS struct strings labels = {};

	buffer_append(&query, &udp, sizeof(udp));
	buffer_append(&query, &header, sizeof(header));
	strings_add_split(&labels, name, ".");
	for (size_t i = 0; i < labels.count; i++) {
		buffer_append(&query, &(uint8_t){ (uint8_t)strlen(labels.items[i]) }, 1);
		buffer_append(&query, labels.items[i], strlen(labels.items[i]));
	}
	buffer_append(&query, (uint8_t[]){ 0, 0, ns_t_a, 0, ns_c_in }, 5);
	((struct udphdr *)query.data)->len = htons((uint16_t)query.size);
	send_packet(task->guest->network, flow, IPPROTO_UDP, &query);
	while (task->status < 0 && flow->input.size == 0)
		guest_wait(task->guest);
	if (flow->input.size == 0 || ((const HEADER *)flow->input.data)->ancount == 0)
		return ENOENT;
	memcpy(address, flow->input.data + flow->input.size - sizeof(*address), sizeof(*address));
	return 0;
}

static bool is_alive(const struct task *task, const struct flow *flow)
{
	return task->status < 0 && !flow->is_reset;
}

int network_call(struct task *task, const char *host, uint16_t port, const char *text,
		 struct buffer *answer)
{
	struct network *network = task->guest->network;
	uint32_t address;
	int error = network_resolve(task, host, &address);

	if (error)
		return error;

	struct flow *flow = add_flow(network, address, port);

	send_segment(network, flow, TH_SYN, "", 0);
	while (is_alive(task, flow) && !flow->is_open)
		guest_wait(task->guest);
	if (!flow->is_open)
		return ECONNREFUSED;
	while (is_alive(task, flow) && *text) {
		size_t size = strnlen(text, SEGMENT_SIZE);

		if (flow->sent - flow->acknowledged + size > flow->window) {
			guest_wait(task->guest);
			continue;
		}
		send_segment(network, flow, TH_ACK | TH_PUSH, text, size);
		text += size;
	}
	if (!answer)
		return 0;
	while (is_alive(task, flow) && !flow->input_ended)
		guest_wait(task->guest);
	send_segment(network, flow, TH_ACK | TH_FIN, "", 0);
	buffer_append(answer, flow->input.data, flow->input.size);
	return flow->input.size > 0 ? 0 : ECONNRESET;
}
