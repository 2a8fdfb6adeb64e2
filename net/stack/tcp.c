#include "net/stack/tcp.h"

#include <arpa/nameser.h>
#include <fcntl.h>
#include <libslirp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/io.h"
#include "base/log.h"
#include "base/text.h"
#include "net/stack/dns_streams.h"
#include "protocol/guest.h"

/* Nobody uses it. libslirp would forward nothing for the router, if that were its own. */
#define SLIRP_ADDRESS (GUEST_ROUTER + 4)

/* Its new name is for Windows, where a socket is no int. */
#if !SLIRP_CHECK_VERSION(4, 9, 0)
#define slirp_pollfds_fill_socket slirp_pollfds_fill
#endif

enum {
	ENDPOINT_LIMIT = 16384, /* rules stay for good, since libslirp leaks when one is removed */
	SOCKET_LIMIT = 4096,	/* in libslirp, half-open and lingering ones included */
	DESCRIPTOR_LIMIT = SOCKET_LIMIT + DNS_STREAM_LIMIT + 64,
	NO_SOCKETS_MS = 1000, /* the timeout that libslirp asks for when it has no timer at all */
	QUIET_MS = 2000,
	LINGERING_LIMIT = 100,
};

/* libslirp's end of a connection's stream. */
struct stream {
	uint64_t ticket; /* modulo DESCRIPTOR_LIMIT, its descriptor */
	bool drained;	 /* libslirp has read it to its end */
	bool is_cut;
	bool has_unsent; /* at the last census */
};

struct tcp {
	struct dns *dns;
	struct dns_streams dns_streams;
	int frames_fd;
	int link_fd;
	bool link_ended;
	int listener;
	int unconnected; /* a socket on which reading fails */
	Slirp *slirp;
	struct stream *connected; /* by libslirp, during the frame that it is taking in */
	bool has_census;	  /* since the last poll */
	struct table endpoints;
	size_t sockets_at_most;
	unsigned complaints;
	int64_t last_busy_ms;
	struct pollfd polls[TCP_OTHER_POLLS + 1 + DNS_STREAM_LIMIT + SOCKET_LIMIT];
	nfds_t poll_count;
	struct stream streams[DESCRIPTOR_LIMIT];
};

/* Waits for room and drops nothing: a guest that does not read holds up only its own network. */
static ssize_t send_to_guest(const void *data, size_t size, void *context)
{
	return write(((struct tcp *)context)->frames_fd, data, size);
}

static void note_guest_error(const char *message, void *context)
{
	say_limited(&((struct tcp *)context)->complaints, "bad packet from the guest: %s", message);
}

static int64_t read_clock(void *context UNUSED)
{
	return now_ms() * 1000000;
}

static void note_connection(int fd, void *context)
{
	struct tcp *tcp = context;

	if (fd >= DESCRIPTOR_LIMIT)
		die("libslirp has more descriptors than sockets");
	tcp->connected = &tcp->streams[fd];
	*tcp->connected =
		(struct stream){ (tcp->connected->ticket ?: (uint64_t)fd) + DESCRIPTOR_LIMIT };
}

static void ignore_fd(int fd UNUSED, void *context UNUSED)
{
}

static void ignore(void *context UNUSED)
{
}

/* Timers are used only for IPv6. */
static const SlirpCb callbacks = {
	.send_packet = send_to_guest,
	.guest_error = note_guest_error,
	.clock_get_ns = read_clock,
	.register_poll_fd = note_connection,
	.unregister_poll_fd = ignore_fd,
	.notify = ignore,
};

static struct net_destination destination_of(const struct tcp *tcp, const struct frame *frame)
{
	struct net_destination destination = { .port = frame->port };
	struct in6_addr address = address_from_v4(frame->address);
	const char *name = dns_name_of(tcp->dns, frame->address);

	if (name)
		text_copy(destination.host, sizeof(destination.host), name);
	else
		address_format(&address, destination.host);
	return destination;
}

struct census {
	size_t all;
	size_t lingering;
	size_t idle; /* open, with nothing to send */
};

/*
 * libslirp tells only as a listing. A line has a socket's state and descriptor, and last what it
 * has to send.
 */
static struct census count_sockets(struct tcp *tcp)
{
	AUTO_FREE char *listing = slirp_connection_info(tcp->slirp);
	struct census census = {};

	for (char *rest = listing, *line; (line = strsep(&rest, "\n"));) {
		const char *state = after_prefix(line + strspn(line, " "), "TCP[");

		if (!state)
			continue;

		long fd = strtol(state + strcspn(state, " "), NULL, 10);

		if (fd >= 0 && fd < DESCRIPTOR_LIMIT)
			tcp->streams[fd].has_unsent = !ends_with(state, " 0");
		census.all++;
		census.lingering += after_prefix(state, "TIME_WAIT") != NULL;
		census.idle += ends_with(state, " 0") && (after_prefix(state, "ESTABLISHED") ||
							  after_prefix(state, "CLOSE_WAIT") ||
							  after_prefix(state, "FIN_WAIT_2"));
	}
	tcp->has_census = true;
	return census;
}

static bool has_room_for_socket(struct tcp *tcp)
{
	if (tcp->sockets_at_most >= SOCKET_LIMIT)
		tcp->sockets_at_most = count_sockets(tcp).all;
	if (tcp->sockets_at_most < SOCKET_LIMIT) {
		tcp->sockets_at_most++;
		return true;
	}
	say_limited(&tcp->complaints, "the task has %d sockets; new connections wait",
		    SOCKET_LIMIT);
	return false;
}

/* Reversible, so equal hashes mean equal endpoints. */
static uint64_t endpoint_hash(const struct frame *frame)
{
	uint64_t key = (uint64_t)frame->address << 16 | frame->port;

	return key ^ key >> 16;
}

static void add_forwarding(struct tcp *tcp, const struct frame *frame)
{
	struct in_addr address = { htonl(frame->address) };

	if (tcp->endpoints.count > ENDPOINT_LIMIT)
		say_limited(&tcp->complaints, "the task has used %d destinations; it gets no more",
			    ENDPOINT_LIMIT);
	else if (slirp_add_unix(tcp->slirp, TCP_SOCKET_PATH, &address, frame->port) == 0)
		table_add(&tcp->endpoints, xalloc(sizeof(struct table_link)), endpoint_hash(frame));
}

static bool is_for_name_server(const struct frame *frame)
{
	return frame->address == GUEST_ROUTER && frame->port == NS_DEFAULTPORT;
}

static void hand_over(struct tcp *tcp, const struct frame *frame)
{
	struct net_destination destination = destination_of(tcp, frame);
	AUTO_CLOSE int stream = accept4(tcp->listener, NULL, NULL, SOCK_CLOEXEC);

	/* A stream left waiting would be taken for the next connection's. */
	if (stream < 0)
		die("cannot accept a connection: %m; raise 'ulimit -Hn'");
	destination.ticket = tcp->connected->ticket;
	if (is_for_name_server(frame))
		dns_streams_add(&tcp->dns_streams, take_fd(&stream));
	else if (!send_with_fd(tcp->link_fd, &destination, sizeof(destination), stream))
		say_limited(&tcp->complaints, "cannot pass a connection to the gateway: %m");
}

/* A rule in libslirp outlives an `update` that takes it back, so each SYN for it is counted. */
void tcp_take_frame(struct tcp *tcp, const uint8_t *data, const struct frame *frame)
{
	if (frame->opens) {
		struct net_destination destination = destination_of(tcp, frame);
		bool admitted = frame->address == GUEST_ROUTER
					? is_for_name_server(frame)
					: net_admits(tcp->dns->policy, &destination);
		bool forwarded = table_next(&tcp->endpoints, NULL, endpoint_hash(frame));

		if ((admitted || forwarded) && !has_room_for_socket(tcp))
			return;
		if (admitted && !forwarded)
			add_forwarding(tcp, frame);
	}
	tcp->connected = NULL;
	slirp_input(tcp->slirp, data, (int)frame->size);
	if (tcp->connected)
		hand_over(tcp, frame);
}

static void take_cuts(struct tcp *tcp)
{
	uint64_t ticket;
	ssize_t size;

	while ((size = recv(tcp->link_fd, &ticket, sizeof(ticket), MSG_DONTWAIT)) ==
	       sizeof(ticket)) {
		struct stream *stream = &tcp->streams[ticket % DESCRIPTOR_LIMIT];

		stream->is_cut |= stream->ticket == ticket;
	}
	tcp->link_ended |= size == 0;
}

/* A write that fails would have libslirp end the connection as if all were well. */
static int choose_events_of_cut(struct tcp *tcp, const struct stream *stream, int events)
{
	if (!stream->drained)
		return events & SLIRP_POLL_IN;
	if (!tcp->has_census)
		count_sockets(tcp);
	return events & SLIRP_POLL_OUT || !stream->has_unsent ? SLIRP_POLL_OUT : 0;
}

static int add_poll(int fd, int events, void *context)
{
	struct tcp *tcp = context;

	if (tcp->streams[fd].is_cut)
		events = choose_events_of_cut(tcp, &tcp->streams[fd], events);
	if (!events || tcp->poll_count == ARRAY_SIZE(tcp->polls))
		return -1;
	tcp->polls[tcp->poll_count] = (struct pollfd){
		.fd = fd,
		.events = (short)((events & SLIRP_POLL_IN ? POLLIN | POLLRDHUP : 0) |
				  (events & SLIRP_POLL_OUT ? POLLOUT : 0)),
	};
	return (int)tcp->poll_count++;
}

/*
 * libslirp reads at any hang-up or error, and aborts if its buffer is full, so it hears of those
 * only as what it asked for. When the guest still sends to a gateway that has hung up, its last
 * read is made to fail.
 */
static int get_events(int index, void *context)
{
	struct tcp *tcp = context;
	const struct pollfd *polled = &tcp->polls[index];
	struct stream *stream = &tcp->streams[polled->fd];
	bool ended = polled->revents & (POLLHUP | POLLERR);
	int ready = ended ? polled->events : polled->revents, unread;

	if (polled->revents & POLLRDHUP && ioctl(polled->fd, FIONREAD, &unread) == 0)
		stream->drained = unread == 0;
	/* poll may have looked at the link a moment before the ticket came. */
	if (ended && !stream->is_cut)
		take_cuts(tcp);
	if ((ended || stream->is_cut) && ready & POLLOUT && stream->drained &&
	    dup3(tcp->unconnected, polled->fd, O_CLOEXEC) >= 0)
		return SLIRP_POLL_IN;
	if (stream->is_cut)
		return ready & POLLIN && !stream->drained ? SLIRP_POLL_IN : 0;
	if (ended && ready & POLLIN)
		return SLIRP_POLL_IN;
	return (ready & POLLIN ? SLIRP_POLL_IN : 0) | (ready & POLLOUT ? SLIRP_POLL_OUT : 0);
}

/*
 * libslirp would tick for as long as it has a socket. Its timers count ticks, so those that only
 * clear away idle sockets can wait until something happens.
 */
static int choose_timeout(struct tcp *tcp, uint32_t wanted)
{
	if (wanted >= NO_SOCKETS_MS)
		return -1;
	if (now_ms() - tcp->last_busy_ms <= QUIET_MS)
		return (int)wanted;

	struct census sockets = count_sockets(tcp);

	if (sockets.idle + sockets.lingering == sockets.all && sockets.lingering <= LINGERING_LIMIT)
		return -1;
	return (int)wanted;
}

void tcp_poll(struct tcp *tcp, struct pollfd others[TCP_OTHER_POLLS])
{
	struct pollfd *link = &tcp->polls[TCP_OTHER_POLLS];
	uint32_t timeout = INT32_MAX;

	memcpy(tcp->polls, others, TCP_OTHER_POLLS * sizeof(*others));
	*link = (struct pollfd){ tcp->link_ended ? -1 : tcp->link_fd, POLLIN };
	tcp->poll_count = TCP_OTHER_POLLS + 1 + dns_streams_watch(&tcp->dns_streams, link + 1);
	tcp->has_census = false;
	slirp_pollfds_fill_socket(tcp->slirp, &timeout, add_poll, tcp);

	int ready = poll(tcp->polls, tcp->poll_count, choose_timeout(tcp, timeout));

	if (ready != 0)
		tcp->last_busy_ms = now_ms();
	if (link->revents)
		take_cuts(tcp);
	slirp_pollfds_poll(tcp->slirp, ready < 0, get_events, tcp);
	dns_streams_serve(&tcp->dns_streams, link + 1, tcp->dns);
	memcpy(others, tcp->polls, TCP_OTHER_POLLS * sizeof(*others));
}

struct tcp *tcp_create(struct dns *dns, int frames_fd, int link_fd)
{
	const SlirpConfig config = {
		.version = 1,
		.restricted = true,
		.in_enabled = true,
		.vhost = { htonl(SLIRP_ADDRESS) },
		.vnameserver = { htonl(SLIRP_ADDRESS) },
		.if_mtu = GUEST_MTU,
		.if_mru = GUEST_MTU,
		.disable_host_loopback = true,
	};
	const struct sockaddr_un address = { AF_UNIX, TCP_SOCKET_PATH };
	struct tcp *tcp = xalloc(sizeof(*tcp));

	tcp->dns = dns;
	tcp->frames_fd = frames_fd;
	tcp->link_fd = link_fd;
	tcp->unconnected = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	tcp->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (tcp->unconnected < 0 || tcp->listener < 0 ||
	    bind(tcp->listener, (const struct sockaddr *)&address, sizeof(address)) < 0 ||
	    listen(tcp->listener, 8) < 0)
		die("cannot listen on a socket in the jail: %m");
	tcp->slirp = slirp_new(&config, &callbacks, tcp);
	if (!tcp->slirp)
		die("cannot start libslirp");
	/* This also has libslirp answer ARP for the router. */
	add_forwarding(tcp, &(struct frame){ .address = GUEST_ROUTER, .port = NS_DEFAULTPORT });
	return tcp;
}

static void free_endpoint(struct table_link *link)
{
	free(link);
}

void tcp_destroy(struct tcp *tcp)
{
	slirp_cleanup(tcp->slirp);
	dns_streams_free(&tcp->dns_streams);
	table_clear(&tcp->endpoints, free_endpoint);
	close(tcp->unconnected);
	close(tcp->listener);
	free(tcp);
}
