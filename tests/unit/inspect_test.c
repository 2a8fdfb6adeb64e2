#include <openssl/ssl.h>

#include "net/gateway/inspect.h"
#include "tests/unit/support.h"

#define GOOD "GET / HTTP/1.1\r\nHost: site.test\r\n\r\n"
#define UPGRADE \
	"GET / HTTP/1.1\r\nHost: site.test\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n"

/* Feeds the bytes in pieces, as the relay does. Returns whether all went; `*passed` is how many. */
static bool feed(struct inspector *inspector, const char *data, size_t size, size_t piece,
		 size_t *passed)
{
	*passed = 0;
	for (size_t end = 0; end < size;) {
		end = MIN(end + piece, size);

		ssize_t more = inspector_check(inspector, data + *passed, end - *passed, false);

		if (more < 0)
			return false;
		*passed += (size_t)more;
	}
	return *passed == size;
}

/* However the stream is split, it all goes, or nothing from `stop` onwards does. */
static void assert_stops_by(uint16_t port, const char *data, size_t size, size_t stop)
{
	static const size_t pieces[] = { 1, 2, 7, 40, 100000 };

	FOR_EACH(piece, pieces) {
		struct inspector inspector;
		size_t passed;

		inspector_init(&inspector, "site.test", port);
		assert_int_equal(feed(&inspector, data, size, *piece, &passed), stop == size);
		assert_true(passed <= stop);
		inspector_free(&inspector);
	}
}

static void assert_hello(const char *name, uint16_t port, bool passes)
{
	SSL_CTX *context = SSL_CTX_new(TLS_client_method());
	SSL *ssl = SSL_new(context);
	BIO *out = BIO_new(BIO_s_mem());
	char *data;

	SSL_set_bio(ssl, BIO_new(BIO_s_mem()), out);
	if (name)
		SSL_set_tlsext_host_name(ssl, name);
	SSL_connect(ssl);

	size_t size = (size_t)BIO_get_mem_data(out, &data);

	assert_true(size > 100);
	assert_stops_by(port, data, size, passes ? size : 0);
	SSL_free(ssl);
	SSL_CTX_free(context);
}

static void tls_passes_only_with_the_allowed_server_name(void **state UNUSED)
{
	assert_hello("site.test", 443, true);
	assert_hello("SITE.test.", 8443, true);
	assert_hello("other.test", 443, false);
	assert_hello("other.test", 8443, false);
	assert_hello("site.test.other.test", 443, false);
	assert_hello(NULL, 443, false);
}

static void requests_for_the_allowed_host_pass(void **state UNUSED)
{
	static const char *const streams[] = {
		GOOD GOOD,
		"GET http://site.test:80/ HTTP/1.1\r\nhOST:  SITE.test:80 \r\nEmpty:\r\n\r\n" GOOD,
		"POST / HTTP/1.1\r\nHost: site.test\r\nContent-Length: 18\r\n\r\nHost: "
		"other.test\r\n" GOOD,
		"POST / HTTP/1.1\r\nHost: site.test\r\nTransfer-Encoding: "
		"chunked\r\n\r\n1\r\nx\r\n0\r\n\r\n" GOOD,
		UPGRADE GOOD,
	};

	FOR_EACH(stream, streams) {
		assert_stops_by(80, *stream, strlen(*stream), strlen(*stream));
		assert_stops_by(8080, *stream, strlen(*stream), strlen(*stream));
	}
}

static void a_request_for_another_host_is_stopped_wherever_it_comes(void **state UNUSED)
{
	static const char *const requests[] = {
		"GET / HTTP/1.1\r\nHost: other.test\r\n\r\n",
		"GET / HTTP/1.1\r\nHost: site.test\r\nHost: other.test\r\n\r\n",
		"GET / HTTP/1.1\r\nHost: site.test@other.test\r\n\r\n",
		"GET / HTTP/1.1\r\nHost: site.test\r\n other.test\r\n\r\n",
		"GET / HTTP/1.1\r\nEmpty:\r\nHost: other.test\r\nHost: site.test\r\n\r\n",
		"GET / HTTP/1.0\r\n\r\n",
		"GET http://other.test/ HTTP/1.1\r\nHost: site.test\r\n\r\n",
		"GET http://site.test:80@other.test/ HTTP/1.1\r\nHost: site.test\r\n\r\n",
		"CONNECT other.test:443 HTTP/1.1\r\nHost: site.test\r\n\r\n",
		"POST / HTTP/1.1\r\nHost: site.test\r\nContent-Length: 1\r\nTransfer-Encoding: "
		"chunked\r\n\r\n",
	};

	FOR_EACH(request, requests) {
		AUTO_FREE char *second = xformat(GOOD "%s", *request);
		AUTO_FREE char *not_upgraded = xformat(UPGRADE "%s", *request);
		size_t method = strcspn(*request, " ") + 1;

		assert_stops_by(80, *request, strlen(*request), 0);
		assert_stops_by(8080, *request, strlen(*request), 0);
		assert_stops_by(80, second, strlen(second), strlen(GOOD) + method);
		assert_stops_by(80, not_upgraded, strlen(not_upgraded), strlen(UPGRADE) + method);
	}
}

static bool passes_after(const char *request, const char *reply)
{
	struct inspector inspector;
	size_t passed;

	inspector_init(&inspector, "site.test", 80);
	assert_true(feed(&inspector, request, strlen(request), 1000, &passed));
	inspector_see_reply(&inspector, reply, strlen(reply));
	return feed(&inspector, "\x81\x02hi", 4, 1000, &passed);
}

static void only_an_upgrade_that_the_server_accepts_ends_the_checks(void **state UNUSED)
{
	assert_true(passes_after(UPGRADE, "HTTP/1.1 101 Switching Protocols\r\n\r\n"));
	assert_false(passes_after(UPGRADE, "HTTP/1.1 200 OK\r\n\r\nHTTP/1.1 101"));
	assert_false(passes_after(GOOD, "HTTP/1.1 101 Switching Protocols\r\n\r\n"));
}

static void other_protocols_pass_but_not_on_the_web_ports(void **state UNUSED)
{
	static const char *const openings[] = { "SSH-2.0-x\r\n", "EHLO a.test\r\n",
						"*1\r\n$4\r\nPING\r\n", "\x01\x02" };

	FOR_EACH(opening, openings) {
		assert_stops_by(2222, *opening, strlen(*opening), strlen(*opening));
		assert_stops_by(443, *opening, strlen(*opening), 0);
	}
}

static void an_opening_that_never_ends_is_refused(void **state UNUSED)
{
	struct inspector inspector;

	inspector_init(&inspector, "site.test", 80);
	assert_int_equal(inspector_check(&inspector, GOOD, 20, false), 0);
	assert_int_equal(inspector_check(&inspector, GOOD, 20, true), -1);
	assert_contains(inspector.problem, "64 KiB");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(tls_passes_only_with_the_allowed_server_name),
		TEST(requests_for_the_allowed_host_pass),
		TEST(a_request_for_another_host_is_stopped_wherever_it_comes),
		TEST(only_an_upgrade_that_the_server_accepts_ends_the_checks),
		TEST(other_protocols_pass_but_not_on_the_web_ports),
		TEST(an_opening_that_never_ends_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
