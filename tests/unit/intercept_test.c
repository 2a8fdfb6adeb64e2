#include "tests/unit/interception.h"

#define HOST "Host: a.test\r\n"
#define SIGNED "Authorization: Bearer " SHOWN "\r\n"

/* In pieces of that size, or whole. */
static void feed(struct bench *bench, struct wire *wire, const char *text, size_t piece)
{
	for (size_t left = strlen(text), size; left > 0; left -= size, text += size) {
		size = piece ? MIN(piece, left) : left;
		buffer_append(&wire->in, text, size);
		bench_run(bench);
	}
}

#define guest_says(text) feed(bench, &bench->session.guest, text, 0)
#define server_says(text) feed(bench, &bench->session.server, text, 0)

static void an_ambiguous_request_never_reaches_the_server(void **state UNUSED)
{
	static const char *const requests[] = {
		"POST / HTTP/1.1\r\n" HOST
		"Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
		"POST / HTTP/1.1\r\n" HOST "Content-Length: 1\r\nContent-Length: 1\r\n\r\n",
		"POST / HTTP/1.1\r\n" HOST "Content-Length: +1\r\n\r\n",
		"POST / HTTP/1.1\r\n" HOST "Content_Length: 1\r\n\r\n",
		"POST / HTTP/1.1\r\n" HOST "Transfer-Encoding: gzip, chunked\r\n\r\n",
		"POST / HTTP/1.1\r\n" HOST "Transfer-Encoding : chunked\r\n\r\n",
		"POST / HTTP/1.1\r\n" HOST "Transfer_Encoding: chunked\r\n\r\n",
		"POST / HTTP/1.0\r\n" HOST "Transfer-Encoding: chunked\r\n\r\n",
		"GET / HTTP/1.1\r\n" HOST "A: b\r\n Host: b.test\r\n\r\n",
		"GET / HTTP/1.1\r\n" HOST "A: b\nHost: b.test\r\n\r\n",
		"GET / HTTP/1.1\r\n" HOST HOST "\r\n",
		"GET / HTTP/1.1\r\n\r\n",
		"GET /\r\n\r\n",
		"GET https://b.test/ HTTP/1.1\r\n" HOST "\r\n",
		"GET https://a.test@b.test/ HTTP/1.1\r\n" HOST "\r\n",
		"CONNECT b.test:443 HTTP/1.1\r\n" HOST "\r\n",
		"GET / HTTP/2.0\r\n" HOST "\r\n",
	};

	FOR_EACH(request, requests) {
		BENCH(&http1_protocol);

		guest_says(*request);
		assert_string_equal(bench->to_server.data, "");
		assert_contains(bench->to_guest.data, "HTTP/1.1 40");
	}
}

static void a_head_past_the_limit_gets_431(void **state UNUSED)
{
	AUTO_FREE char *request = xformat("GET / HTTP/1.1\r\n" HOST "A: %070000d", 0);
	BENCH(&http1_protocol);

	guest_says(request);
	assert_contains(bench->to_guest.data, "HTTP/1.1 431");
	assert_int_equal(bench->session.phase, SESSION_CLOSING);
}

static void pipelined_requests_are_each_decided_and_bodies_left_alone(void **state UNUSED)
{
	for (size_t piece = 0; piece < 8; piece++) {
		BENCH(&http1_protocol);

		feed(bench, &bench->session.guest,
		     "POST /a HTTP/1.1\r\n" HOST SIGNED "Content-Length: 17\r\n\r\n" SHOWN
		     "GET /denied HTTP/1.1\r\n" HOST "\r\nHEAD /b HTTP/1.1\r\n" HOST "\r\n",
		     piece);
		assert_contains(bench->to_server.data, "Authorization: Bearer " REAL "\r\n");
		assert_true(ends_with(bench->to_server.data, "\r\n\r\n" SHOWN));
		feed(bench, &bench->session.server,
		     "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 204 Done\r\n\r\n", piece);
		feed(bench, &bench->session.server, "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n",
		     piece);
		assert_null(strstr(bench->to_server.data, "denied"));
		assert_contains(strstr(strstr(bench->to_guest.data, " 204 "), " 403 "),
				"Content-Length: 5\r\n");
		assert_int_equal(bench->session.phase, SESSION_SERVING);
	}
}

static void only_a_lone_placeholder_passes_for_a_credential(void **state UNUSED)
{
	static const char *const cases[][2] = {
		{ "Authorization: " SHOWN, "Authorization: " REAL "\r" },
		{ "authorization: Token token=\"" SHOWN "\"", "token=\"" REAL "\"" },
		{ "Authorization: basic aHV0Y2hfcGxhY2Vob2xkZXI6", "Basic c2stMDEyMzQ1Njc4OTo=" },
		{ "X-Api-Key: " SHOWN, "X-Api-Key: " SHOWN },
		{ "Authorization: Bearer theirs" },
		{ "Authorization: Bearer theirs, Bearer " SHOWN },
		{ "Authorization: Bearer " SHOWN "x" },
		{ SIGNED "Authorization: Bearer theirs" },
		{ SIGNED "x_api_key: theirs" },
		{ SIGNED "X-Own: theirs" },
		{ "Authorization: Basic dXNlcjp0aGVpcnM=" },
	};

	FOR_EACH(pair, cases) {
		AUTO_FREE char *request =
			xformat("GET / HTTP/1.1\r\n" HOST "%s\r\n\r\n", (*pair)[0]);
		BENCH(&http1_protocol);

		guest_says(request);
		assert_contains((*pair)[1] ? bench->to_server.data : bench->to_guest.data,
				(*pair)[1] ?: " 403 ");
		assert_true((*pair)[1] || bench->to_server.size == 0);
	}
}

static void a_credential_in_a_trailer_leaves_the_request_unfinished(void **state UNUSED)
{
	BENCH(&http1_protocol);

	guest_says("POST / HTTP/1.1\r\n" HOST "Transfer-Encoding: chunked\r\n\r\n1;x=y\r\na\r\n"
		   "0\r\nX-Api-Key: theirs\r\n\r\n");
	assert_true(ends_with(bench->to_server.data, "\r\n\r\n1\r\na\r\n"));
	assert_int_equal(bench->session.phase, SESSION_CLOSING);
}

static void only_a_websocket_that_both_sides_want_becomes_a_tunnel(void **state UNUSED)
{
	static const char *const cases[][3] = {
		{ "websocket", "101", "GET /denied" },
		{ "websocket", "204", NULL },
		{ "h2c", "101", NULL },
	};

	FOR_EACH(one, cases) {
		AUTO_FREE char *request = xformat("GET / HTTP/1.1\r\n" HOST
						  "Connection: Upgrade\r\nUpgrade: %s\r\n\r\n"
						  "GET /denied HTTP/1.1\r\n" HOST "\r\n",
						  (*one)[0]);
		AUTO_FREE char *response =
			xformat("HTTP/1.1 %s X\r\nConnection: Upgrade\r\nUpgrade: %s\r\n\r\n",
				(*one)[1], (*one)[0]);
		BENCH(&http1_protocol);

		guest_says(request);
		assert_null(strstr(bench->to_server.data, "h2c")
				    ?: strstr(bench->to_server.data, "denied"));
		server_says(response);
		assert_int_equal(strstr(bench->to_server.data, "denied") != NULL,
				 (*one)[2] != NULL);
	}
}

static void an_echo_is_swapped_back_however_it_is_cut(void **state UNUSED)
{
	static const char *const responses[] = {
		"HTTP/1.1 200 " REAL "\r\nA: " REAL "\r\nContent-Length: 16\r\n\r\nsk-" REAL,
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: "
		"chunked\r\n\r\n4\r\nsk-0\r\n9\r\n123456789\r\n0\r\nA: " REAL "\r\n\r\n",
		"HTTP/1.0 200 OK\r\n\r\n" REAL "sk-",
	};

	FOR_EACH(response, responses)
		for (size_t piece = 0; piece < 20; piece++) {
			BENCH(&http1_protocol);

			guest_says("GET / HTTP/1.0\r\n" HOST SIGNED "\r\n");
			feed(bench, &bench->session.server, *response, piece);
			bench->session.server.ended = true;
			bench_run(bench);
			assert_null(strstr(bench->to_guest.data, "sk-0")
					    ?: strstr(bench->to_guest.data, "Length"));
			assert_contains(strstr(bench->to_guest.data, "\r\n\r\n"), SHOWN);
			assert_int_equal(ends_with(bench->to_guest.data, "sk-"),
					 ends_with(*response, "sk-"));
		}
}

static void a_long_response_keeps_its_length_and_a_cut_one_gets_no_end(void **state UNUSED)
{
	{
		BENCH(&http1_protocol);

		guest_says("GET / HTTP/1.1\r\n" HOST "\r\n");
		server_says("HTTP/1.1 200 OK\r\nContent-Length: 9000000\r\n\r\n" REAL "!");
		assert_contains(bench->to_guest.data, "Content-Length: 9000000\r\n");
		assert_true(ends_with(bench->to_guest.data, "\r\n\r\nhutch_placeho!"));
	}

	BENCH(&http1_protocol);

	guest_says("GET / HTTP/1.1\r\n" HOST "\r\n");
	server_says("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\npart");
	bench->session.server.ended = true;
	bench_run(bench);
	assert_true(ends_with(bench->to_guest.data, "4\r\npart\r\n"));
	assert_int_equal(bench->session.phase, SESSION_CUTTING);
}

static void a_reset_is_passed_on_unless_the_response_was_whole(void **state UNUSED)
{
	static const struct {
		const char *response, *end;
		bool is_cut;
		enum session_phase phase;
	} cases[] = {
		{ "HTTP/1.1 200 OK\r\n\r\npart", "part\r\n0\r\n\r\n", false, SESSION_CLOSING },
		{ "HTTP/1.1 200 OK\r\n\r\npart", "part\r\n", true, SESSION_CUTTING },
		{ "HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\npart", "part\r\n0\r\n\r\n", true,
		  SESSION_CLOSING },
		{ "HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\npart",
		  "part", true, SESSION_CUTTING },
		{ "", "", true, SESSION_CUTTING },
	};

	FOR_EACH(one, cases) {
		BENCH(&http1_protocol);

		guest_says("GET / HTTP/1.1\r\n" HOST
			   "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n");
		server_says(one->response);
		bench->session.server.ended = true;
		bench->session.server.is_cut = one->is_cut;
		bench_run(bench);
		assert_true(ends_with(bench->to_guest.data, one->end));
		assert_int_equal(bench->session.phase, one->phase);
	}
}

/* `source` counts the pieces that are left. */
static ssize_t make_body(nghttp2_session *peer UNUSED, int32_t id UNUSED, uint8_t *data,
			 size_t room, uint32_t *flags, nghttp2_data_source *source,
			 void *context UNUSED)
{
	memset(data, ' ', room);
	if (source->fd-- > 0 || room < 2)
		return (ssize_t)room;
	data[0] = '{';
	data[1] = '}';
	*flags |= NGHTTP2_DATA_FLAG_EOF;
	return (ssize_t)room;
}

static void act_at_random(struct bench *bench, nghttp2_session *guest, nghttp2_session *server,
			  uint64_t *seed)
{
	const char *path = random_below(seed, 4) ? "/anthropic" : "/denied";
	const nghttp2_nv request[] = {
		PAIR(":method", "POST"),      PAIR(":scheme", "https"),
		PAIR(":path", path),	      PAIR(":authority", "a.test"),
		PAIR("authorization", SHOWN), PAIR("content-type", "application/json")
	};
	const nghttp2_nv response[] = { PAIR(":status", "200") };
	const nghttp2_data_provider body = { { .fd = (int)random_below(seed, 8) }, make_body };
	int32_t id = 1 + 2 * (int32_t)random_below(seed, 8);
	uint32_t action = random_below(seed, 40);

	if (action < 8)
		nghttp2_submit_request(guest, NULL, request, ARRAY_SIZE(request),
				       action % 2 ? &body : NULL, NULL);
	else if (action < 14)
		nghttp2_submit_response(server, id, response, 1, action % 2 ? &body : NULL);
	else if (action < 18)
		nghttp2_submit_rst_stream(action % 2 ? guest : server, 0, id,
					  random_below(seed, 9));
	else if (action == 18)
		bench->gateway.vault.secrets[0].settled_until ^= INT64_MAX;
	else if (action == 19 && random_below(seed, 4) == 0)
		bench->session.server.ended = true;
	else if (action % 2)
		bench_talk(bench, guest, &bench->session.guest, &bench->to_guest);
	else
		bench_talk(bench, server, &bench->session.server, &bench->to_server);
}

/* The sanitizers and free_bench are the judges of what is left. */
static void http2_streams_are_freed_whichever_side_ends_them(void **state UNUSED)
{
	int32_t arrived = 0;

	for (uint64_t round = 1; round <= 450; round++) {
		nghttp2_session *guest = bench_make_peer(false), *server = bench_make_peer(true);
		uint64_t seed = round;
		CLEANUP(bench_free)
		struct bench *bench = bench_create(&http2_protocol, round > 300);

		bench->gateway.vault.secrets[0].settled_until = INT64_MAX;
		for (int i = 0; i < 100; i++) {
			bench->session.awaits_secret = false;
			act_at_random(bench, guest, server, &seed);
		}
		arrived += nghttp2_session_get_last_proc_stream_id(server) / 2;
		nghttp2_session_del(guest);
		nghttp2_session_del(server);
	}
	assert_true(arrived > 1000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(an_ambiguous_request_never_reaches_the_server),
		TEST(a_head_past_the_limit_gets_431),
		TEST(pipelined_requests_are_each_decided_and_bodies_left_alone),
		TEST(only_a_lone_placeholder_passes_for_a_credential),
		TEST(a_credential_in_a_trailer_leaves_the_request_unfinished),
		TEST(only_a_websocket_that_both_sides_want_becomes_a_tunnel),
		TEST(an_echo_is_swapped_back_however_it_is_cut),
		TEST(a_long_response_keeps_its_length_and_a_cut_one_gets_no_end),
		TEST(a_reset_is_passed_on_unless_the_response_was_whole),
		TEST(http2_streams_are_freed_whichever_side_ends_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
