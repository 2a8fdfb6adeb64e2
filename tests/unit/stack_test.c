#include <arpa/nameser.h>
#include <resolv.h>
#include <sys/socket.h>

#include "net/net.h"
#include "net/stack/dns_streams.h"
#include "net/stack/frame.h"
#include "protocol/guest.h"
#include "tests/unit/support.h"

static const uint8_t syn[] = {
	2, 0,	0,    0, 0,  1, 2, 0, 0,   0,  0,    2,	   0x08, 0x00, 0x45, 0, 0,    40,
	0, 0,	0x40, 0, 64, 6, 0, 0, 198, 18, 0,    2,	   192,	 0,    2,    1, 0x80, 0,
	1, 187, 0,    0, 0,  0, 0, 0, 0,   0,  0x50, 0x02, 0xff, 0xff, 0,    0, 0,    0,
};

static void only_plain_tcp_gets_past_the_filter(void **state UNUSED)
{
	static const struct {
		size_t offset;
		uint8_t value;
	} changes[] = {
		{ 12, 0x86 }, /* not IPv4 */
		{ 14, 0x46 }, /* IP options */
		{ 17, 41 },   /* longer than the frame */
		{ 17, 39 },   /* shorter than the headers */
		{ 20, 0x20 }, /* more fragments */
		{ 21, 1 },    /* a later fragment */
		{ 23, 1 },    /* ICMP */
		{ 23, 17 },   /* UDP, but not DNS */
		{ 29, 3 },    /* another source */
		{ 46, 0x60 }, /* TCP options beyond the end */
		{ 47, 0x22 }, /* urgent */
	};
	struct frame frame = frame_classify(syn, sizeof(syn));
	uint8_t changed[sizeof(syn)];

	assert_int_equal(frame.kind, FRAME_TCP);
	assert_int_equal(frame.address, 0xc0000201);
	assert_int_equal(frame.port, 443);
	assert_true(frame.opens);
	FOR_EACH(change, changes) {
		memcpy(changed, syn, sizeof(syn));
		changed[change->offset] = change->value;
		assert_int_equal(frame_classify(changed, sizeof(changed)).kind, FRAME_DROP);
	}
	for (size_t size = 1; size < sizeof(syn); size++) {
		AUTO_FREE uint8_t *cut = memcpy(xalloc(size), syn, size);

		assert_int_equal(frame_classify(cut, size).kind, FRAME_DROP);
	}
}

struct server {
	struct rule rule;
	struct net_policy policy;
	struct reports reports;
	struct dns dns;
};

static int start_server(void **state)
{
	struct server *server = *state = xalloc(sizeof(*server));

	assert_null(rule_parse("*.allowed.test", RULE_ALLOW, &server->rule));
	reports_open(&server->reports);
	server->policy =
		(struct net_policy){ { &server->rule, 1 }, .report_fd = server->reports.fd };
	server->dns = (struct dns){ &server->policy };
	return 0;
}

static int stop_server(void **state)
{
	AUTO_FREE struct server *server = *state;

	dns_free(&server->dns);
	reports_close(&server->reports);
	return 0;
}

/* Returns the address in the answer, or 0. */
static uint32_t ask(struct server *server, const char *name, int type, int code)
{
	uint8_t query[NS_PACKETSZ], reply[DNS_REPLY_LIMIT];
	int size =
		res_mkquery(ns_o_query, name, ns_c_in, type, NULL, 0, NULL, query, sizeof(query));

	reports_discard(&server->reports);

	size_t reply_size = dns_answer(&server->dns, query, (size_t)size, reply);
	uint32_t address;

	assert_true(reply_size >= (size_t)size);
	assert_memory_equal(reply, query, 2);
	assert_int_equal(reply[3] & 0xf, code);
	memcpy(&address, reply + reply_size - sizeof(address), sizeof(address));
	return reply[7] ? ntohl(address) : 0;
}

static void an_allowed_name_gets_an_address_that_stands_for_it(void **state)
{
	struct server *server = *state;
	uint32_t first = ask(server, "a.allowed.test", ns_t_a, ns_r_noerror);
	uint32_t second = ask(server, "b.allowed.test", ns_t_a, ns_r_noerror);

	assert_int_equal(ask(server, "A.Allowed.Test", ns_t_a, ns_r_noerror), first);
	assert_string_equal(dns_name_of(&server->dns, first), "a.allowed.test");
	assert_string_equal(dns_name_of(&server->dns, second), "b.allowed.test");
	assert_null(dns_name_of(&server->dns, second + 1));
	assert_null(dns_name_of(&server->dns, GUEST_ROUTER));
	assert_int_equal(ask(server, "a.allowed.test", ns_t_aaaa, ns_r_noerror), 0);
	assert_int_equal(ask(server, "a.allowed.test", ns_t_txt, ns_r_noerror), 0);
}

static void any_other_name_does_not_exist(void **state)
{
	struct server *server = *state;

	assert_int_equal(ask(server, "a\\.allowed.test", ns_t_a, ns_r_nxdomain), 0);
	assert_int_equal(ask(server, "a\\027b.allowed.test", ns_t_a, ns_r_nxdomain), 0);
	assert_int_equal(ask(server, "a.allowed.test\\000.evil.test", ns_t_a, ns_r_nxdomain), 0);
	assert_int_equal(ask(server, "other.test", ns_t_a, ns_r_nxdomain), 0);
	assert_reported(&server->reports, REPORT_UNLISTED, "other.test");
	assert_reported(&server->reports, REPORT_LOOKUP, "other.test");
}

static void a_name_beneath_localhost_is_the_guest_itself_unless_it_is_allowed(void **state)
{
	struct server *server = *state;

	assert_int_equal(ask(server, "localhost", ns_t_a, ns_r_noerror), INADDR_LOOPBACK);
	assert_int_equal(ask(server, "a.Shop.LocalHost", ns_t_a, ns_r_noerror), INADDR_LOOPBACK);
	assert_int_equal(ask(server, "shop.localhost", ns_t_aaaa, ns_r_noerror), 1);
	assert_int_equal(ask(server, "shop.localhost", ns_t_mx, ns_r_noerror), 0);
	assert_int_equal(ask(server, "notlocalhost", ns_t_a, ns_r_nxdomain), 0);
	assert_int_equal(ask(server, "localhost.test", ns_t_a, ns_r_nxdomain), 0);
	server->policy.ask = true;
	assert_int_equal(ask(server, "shop.localhost", ns_t_a, ns_r_noerror), INADDR_LOOPBACK);
	assert_null(rule_parse("shop.localhost", RULE_ALLOW, &server->rule));
	assert_string_equal(
		dns_name_of(&server->dns, ask(server, "shop.localhost", ns_t_a, ns_r_noerror)),
		"shop.localhost");
}

static int open_stream(struct dns_streams *streams)
{
	int pair[2];

	make_socket_pair(SOCK_STREAM | SOCK_NONBLOCK, pair);
	dns_streams_add(streams, pair[0]);
	return pair[1];
}

static void send_on_stream(struct server *server, struct dns_streams *streams, int fd,
			   const void *data, size_t size)
{
	struct pollfd polls[DNS_STREAM_LIMIT];

	assert_true(write_all(fd, data, size));
	assert_int_equal(poll(polls, dns_streams_watch(streams, polls), 0), 1);
	dns_streams_serve(streams, polls, &server->dns);
	reports_discard(&server->reports);
}

static void queries_on_a_stream_are_answered_however_they_are_cut(void **state)
{
	CLEANUP(dns_streams_free) struct dns_streams streams = {};
	AUTO_CLOSE int fd = open_stream(&streams);
	uint8_t two[2 * NS_PACKETSZ] = {}, replies[2 * NS_PACKETSZ];

	two[1] = (uint8_t)res_mkquery(ns_o_query, "a.localhost", ns_c_in, ns_t_a, NULL, 0, NULL,
				      two + 2, NS_PACKETSZ);

	size_t size = 2U + two[1], reply_size = size + 16;

	memcpy(two + size, two, size);
	for (size_t piece = 1; piece <= 2 * size; piece++) {
		for (size_t at = 0; at < 2 * size; at += piece)
			send_on_stream(*state, &streams, fd, two + at, MIN(piece, 2 * size - at));
		assert_int_equal(read(fd, replies, sizeof(replies)), 2 * reply_size);
		assert_int_equal(replies[reply_size + 1], reply_size - 2);
		assert_memory_equal(replies + 2 * reply_size - 4, "\x7f\0\0\1", 4);
	}
}

static void streams_and_their_queries_have_limits(void **state)
{
	CLEANUP(dns_streams_free) struct dns_streams streams = {};
	AUTO_CLOSE int oldest = open_stream(&streams), greedy = open_stream(&streams);
	char byte;

	send_on_stream(*state, &streams, greedy, "\xff\xff", 2);
	assert_int_equal(read(greedy, &byte, 1), 0);
	for (int i = 0; i < DNS_STREAM_LIMIT; i++) {
		assert_int_equal(read(oldest, &byte, 1), -1);
		close(open_stream(&streams));
	}
	assert_int_equal(read(oldest, &byte, 1), 0);
}

static void names_run_out_and_the_old_ones_still_work(void **state)
{
	struct server *server = *state;

	for (int i = 0; i < DNS_NAME_LIMIT; i++) {
		AUTO_FREE char *name = xformat("n%d.allowed.test", i);

		assert_int_equal(ask(server, name, ns_t_a, ns_r_noerror) >> 16,
				 GUEST_NAMES_BASE >> 16);
	}
	assert_int_equal(ask(server, "more.allowed.test", ns_t_a, ns_r_servfail), 0);
	assert_int_not_equal(ask(server, "n7.allowed.test", ns_t_a, ns_r_noerror), 0);
}

static void damaged_queries_stay_within_their_bytes(void **state)
{
	struct server *server = *state;
	uint8_t query[NS_PACKETSZ], reply[DNS_REPLY_LIMIT];
	size_t whole = (size_t)res_mkquery(ns_o_query, "a.allowed.test", ns_c_in, ns_t_a, NULL, 0,
					   NULL, query, sizeof(query));
	uint64_t seed = 1;

	for (int i = 0; i < 20000; i++) {
		size_t size = 1 + random_below(&seed, whole);
		AUTO_FREE uint8_t *copy = memcpy(xalloc(size), query, size);

		copy[random_below(&seed, size)] = (uint8_t)random_below(&seed, 256);
		assert_between(dns_answer(&server->dns, copy, size, reply), 0, size + 16);
		reports_discard(&server->reports);
	}
}

/* The gateway makes this check on whatever a stack that was taken over sends it. */
static void a_forged_destination_is_refused(void **state)
{
	struct server *server = *state;
	struct net_destination destination = { "a.allowed.test", 443 };

	assert_true(net_admits(&server->policy, &destination));
	destination = (struct net_destination){ "evil.test .allowed.test", 443 };
	assert_false(net_admits(&server->policy, &destination));
	memset(&destination, 'a', sizeof(destination));
	assert_false(net_admits(&server->policy, &destination));
}

#define TEST_WITH_SERVER(name) cmocka_unit_test_setup_teardown(name, start_server, stop_server)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(only_plain_tcp_gets_past_the_filter),
		TEST_WITH_SERVER(an_allowed_name_gets_an_address_that_stands_for_it),
		TEST_WITH_SERVER(any_other_name_does_not_exist),
		TEST_WITH_SERVER(a_name_beneath_localhost_is_the_guest_itself_unless_it_is_allowed),
		TEST_WITH_SERVER(queries_on_a_stream_are_answered_however_they_are_cut),
		TEST_WITH_SERVER(streams_and_their_queries_have_limits),
		TEST_WITH_SERVER(names_run_out_and_the_old_ones_still_work),
		TEST_WITH_SERVER(damaged_queries_stay_within_their_bytes),
		TEST_WITH_SERVER(a_forged_destination_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
