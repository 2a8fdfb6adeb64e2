/* Any frames for the filter, the name server and libslirp, and a gateway that does anything. */
#include <fcntl.h>
#include <netinet/if_ether.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <sanitizer/lsan_interface.h>
#include <sys/socket.h>

#include "net/stack/tcp.h"
#include "protocol/guest.h"
#include "tests/fuzz/fuzz.h"

enum {
	FIRST_PORT = 1000,
	FLOW_COUNT = 4,
	SEGMENT_LIMIT = 60000,
};

struct PACKED segment {
	struct ether_header ethernet;
	struct iphdr ip;
	struct tcphdr tcp;
	uint8_t data[SEGMENT_LIMIT];
};

/* A connection, as the guest and the gateway know it. */
struct flow {
	uint32_t sent, received;
	int stream;
	uint64_t ticket;
};

struct network {
	struct dns dns;
	struct tcp *tcp;
	int null, frames[2], link[2];
	struct flow flows[FLOW_COUNT], *last;
	struct segment segment;
	struct input data; /* the last frame, with which a segment's bytes start */
};

static void take_frame(struct network *network, struct input piece)
{
	AUTO_FREE uint8_t *data = memcpy(xalloc(piece.size), piece.data, piece.size);
	struct frame frame = frame_classify(data, piece.size);
	uint8_t reply[FRAME_UDP_HEADERS + DNS_REPLY_LIMIT];

	if (frame.kind == FRAME_DROP)
		return;
	assert_between(frame.size, 14, piece.size);
	/* IPv4 without options, not a fragment, TCP, and not urgent. */
	if (frame.kind == FRAME_TCP)
		assert_true(data[14] == 0x45 && !(data[20] & 0x3f) && !data[21] && data[23] == 6 &&
			    !(data[47] & 0x20));
	if (frame.kind != FRAME_DNS) {
		__lsan_disable(); /* libslirp never frees a rule's path */
		tcp_take_frame(network->tcp, data, &frame);
		__lsan_enable();
		return;
	}

	size_t size = dns_answer(&network->dns, frame.payload, frame.payload_size,
				 reply + FRAME_UDP_HEADERS);

	if (size > 0)
		frame_write_reply(reply, data, size);
}

static uint16_t checksum(const uint8_t *data, size_t size, uint32_t sum)
{
	for (size_t i = 0; i < size; i += 2)
		sum += (uint32_t)(data[i] << 8 | data[i + 1]);
	return htons((uint16_t) ~(1 + (sum - 1) % UINT16_MAX));
}

/* One with the right sums, and with numbers near those that libslirp expects. */
static void send_segment(struct network *network, struct flow *flow, struct input *input)
{
	static const uint32_t places[][2] = { { 0xc0000201, 22 },	{ GUEST_NAMES_BASE, 443 },
					      { GUEST_NAMES_BASE, 22 }, { 0xc0000202, 22 },
					      { GUEST_ROUTER, 80 },	{ 0x7f000001, 22 },
					      { GUEST_ROUTER, 53 } };
	const uint32_t *place = INPUT_CHOICE(input, places);
	uint8_t flags = (uint8_t)input_number(input, 1);
	uint32_t size = (uint32_t)input_number(input, 2) % SEGMENT_LIMIT;
	struct segment *segment = &network->segment;
	const uint8_t *ip = (const uint8_t *)segment + ETH_HLEN;

	memset(segment->data, 0, size + 1);
	memcpy(segment->data, network->data.data, MIN(size, network->data.size));
	segment->ethernet = (struct ether_header){ .ether_type = htons(ETHERTYPE_IP) };
	segment->ip = (struct iphdr){ 5,
				      4,
				      .tot_len = htons((uint16_t)(40 + size)),
				      .ttl = 1,
				      .protocol = IPPROTO_TCP,
				      .saddr = htonl(GUEST_ADDRESS),
				      .daddr = htonl(place[0]) };
	segment->tcp = (struct tcphdr){
		.th_sport = htons((uint16_t)(FIRST_PORT + (flow - network->flows))),
		.th_dport = htons((uint16_t)place[1]),
		.th_ack = htonl(flow->received),
		.th_off = 5,
		.th_flags = flags,
	};
	segment->tcp.th_win = (uint16_t)~input_number(input, 2);
	segment->tcp.th_seq =
		htonl((uint32_t)(flow->sent + (int64_t)(int8_t)input_number(input, 1)));
	segment->ip.check = checksum(ip, 20, 0);
	segment->tcp.th_sum = checksum(ip + 12, 28 + size, IPPROTO_TCP + 20 + size);
	flow->sent += size + !!(flags & (TH_SYN | TH_FIN));
	network->last = flow;
	take_frame(network, (struct input){ (const uint8_t *)segment, ETH_HLEN + 40 + size });
}

static void write_stream(struct network *network, struct flow *flow, struct input *input)
{
	for (uint64_t count = input_number(input, 1) % 4; count > 0; count--)
		send(flow->stream, network->segment.data, SEGMENT_LIMIT, MSG_DONTWAIT);
}

static void end_stream(struct network *network, struct flow *flow, struct input *input)
{
	uint64_t choice = input_number(input, 1);

	if (choice & 1)
		drain(flow->stream);
	if (choice & 8)
		send(network->link[1], &(uint64_t){ flow->ticket + (choice >> 4) },
		     sizeof(flow->ticket), 0);
	if (choice & 2)
		shutdown(flow->stream, SHUT_WR);
	if (choice & 4)
		close_fd(&flow->stream);
}

static void poll_once(struct network *network, struct flow *flow UNUSED, struct input *input UNUSED)
{
	tcp_poll(network->tcp,
		 (struct pollfd[TCP_OTHER_POLLS]){ { network->null, POLLOUT }, { -1 } });
}

static void take_output(struct network *network)
{
	struct net_destination destination;
	int fds[PASSED_FD_LIMIT];
	uint8_t head[ETH_HLEN + 40];
	struct tcphdr tcp;

	for (ssize_t size; (size = recv(network->frames[1], head, sizeof(head), MSG_TRUNC)) > 0;) {
		memcpy(&tcp, head + ETH_HLEN + 20, sizeof(tcp));
		if (head[13] == (ETHERTYPE_IP & 0xff))
			network->flows[ntohs(tcp.dest) % FLOW_COUNT].received =
				ntohl(tcp.seq) + (tcp.syn | tcp.fin) +
				(uint32_t)(size - ETH_HLEN - 20 - tcp.doff * 4L);
	}
	while (receive_with_fds(network->link[1], &destination, sizeof(destination), fds) > 0) {
		assert_true(destination.port == 22
				    ? equal(destination.host, "192.0.2.1")
				    : port_is_web(destination.port) &&
					      ends_with(destination.host, ".a.test"));
		close_fd(&network->last->stream);
		network->last->stream = fds[0];
		network->last->ticket = destination.ticket;
	}
}

/* A piece that is too short for a frame names a step, and the connection that it is for. */
void fuzz_frames(struct input *input)
{
	static void (*const steps[])(struct network *, struct flow *,
				     struct input *) = { send_segment, write_stream, end_stream,
							 poll_once };
	AUTO_FREE struct network *network = xalloc(sizeof(*network));
	AUTO_CLOSE int null = network->null = open("/dev/null", O_WRONLY);
	struct rule rules[2];
	struct net_policy policy = { { rules, ARRAY_SIZE(rules) }, .report_fd = null };

	assert_null(rule_parse("*.a.test", RULE_ALLOW, &rules[0]));
	assert_null(rule_parse("192.0.2.1:22", RULE_ALLOW, &rules[1]));
	make_socket_pair(SOCK_SEQPACKET | SOCK_NONBLOCK, network->frames);
	make_socket_pair(SOCK_SEQPACKET | SOCK_NONBLOCK, network->link);
	network->dns.policy = &policy;
	network->data.data = (const uint8_t *)"";
	__lsan_disable();
	network->tcp = tcp_create(&network->dns, network->frames[0], network->link[0]);
	__lsan_enable();
	FOR_EACH(flow, network->flows)
		(network->last = flow)->stream = -1;
	for (; input->size > 0; take_output(network)) {
		struct input piece = input_piece(input);
		struct flow *flow = network->flows;

		if (piece.size >= ETH_HLEN) {
			take_frame(network, network->data = piece);
			continue;
		}
		flow += input_number(&piece, 1) % FLOW_COUNT;
		INPUT_CHOICE(&piece, steps)(network, flow, &piece);
	}
	for (uint32_t address = GUEST_NAMES_BASE; address < GUEST_NAMES_BASE + 256; address++)
		if (dns_name_of(&network->dns, address))
			assert_true(ends_with(dns_name_of(&network->dns, address), ".a.test"));
	tcp_destroy(network->tcp);
	dns_free(&network->dns);
	unlink(TCP_SOCKET_PATH);
	FOR_EACH(flow, network->flows)
		close_fd(&flow->stream);
	for (size_t i = 0; i < 2; i++) {
		close(network->frames[i]);
		close(network->link[i]);
	}
}
