#include "tests/unit/interception.h"

#include <fcntl.h>

#include "policy/format.h"
#include "policy/settings.h"
#include "tests/unit/model_formats.h"

void bench_free(struct bench **pointer)
{
	struct bench *bench = *pointer;

	bench->session.protocol->destroy(bench->session.state);
	assert_int_equal(bench->gateway.stream_bytes, 0);
	assert_int_equal(bench->gateway.held_bytes, 0);
	json_decref(bench->gateway.formats);
	bench->session.guest.ssl = NULL;
	wire_free(&bench->session.guest);
	wire_free(&bench->session.server);
	buffer_free(&bench->to_server);
	buffer_free(&bench->to_guest);
	vault_free(&bench->gateway.vault);
	close(bench->gateway.policy.report_fd);
	policy_free(&bench->policy);
	free(bench);
}

static void list_requests(struct bench *bench)
{
	const json_t *format;
	const char *name;

	bench->gateway.formats = model_formats_load();
	assert_null(secret_find(&bench->policy, "KEY", &bench->policy.secret));
	json_object_foreach(bench->gateway.formats, name, format) {
		AUTO_FREE char *request = xformat(
			"%s a.test/%s %s", format_takes_body(format) ? "POST" : "GET", name, name);

		assert_null(policy_apply(&bench->policy,
					 setting_nearest(secret_settings, "requests"), request,
					 &(struct origin){ AUTHOR_USER }));
	}
}

struct bench *bench_create(const struct http_protocol *protocol, bool as_model)
{
	struct bench *bench = xalloc(sizeof(*bench));
	const struct origin origin = { AUTHOR_USER };
	int null = open("/dev/null", O_WRONLY);

	policy_init(&bench->policy);
	if (as_model)
		list_requests(bench);
	else
		assert_null(policy_apply(&bench->policy, setting_nearest(settings, "secret"),
					 "KEY@a.test", &origin));
	assert_null(policy_apply(&bench->policy, setting_nearest(settings, "secret"),
				 "OTHER@b.test", &origin));
	assert_null(policy_apply(&bench->policy, setting_nearest(settings, "deny"),
				 "* a.test/denied", &origin));
	bench->terms[0] = (struct secret_terms){ "KEY", "authorization", "x-own,?own", SHOWN };
	bench->terms[1] =
		(struct secret_terms){ "OTHER", "authorization", "x-own,?own", OTHER_SHOWN };
	bench->gateway.policy = (struct net_policy){ bench->policy.rules, .report_fd = null };
	vault_init(&bench->gateway.vault, bench->terms, null);
	vault_take_answer(&bench->gateway.vault,
			  &(struct report){ ANSWER_SECRET, { "KEY", "3600000", REAL } });
	vault_take_answer(&bench->gateway.vault,
			  &(struct report){ ANSWER_SECRET, { "OTHER", "3600000", OTHER_REAL } });
	bench->connection =
		(struct connection){ .gateway = &bench->gateway, .destination = { "a.test", 443 } };
	net_make_question(&bench->connection.destination, &bench->connection.question);
	bench->connection.decision =
		rules_decide(&bench->policy.rules, &bench->connection.question);
	/* The protocols ask only whether there is TLS. */
	bench->session = (struct session){ &bench->connection, SESSION_SERVING,
					   .guest.ssl = (SSL *)bench, .protocol = protocol };
	bench->session.state = protocol->create(&bench->session);
	buffer_append(&bench->to_server, "", 0);
	buffer_append(&bench->to_guest, "", 0);
	return bench;
}

static void drain(struct wire *wire, struct buffer *into)
{
	buffer_append(into, wire->out.data, wire->out.size);
	buffer_consume(&wire->out, wire->out.size);
}

void bench_run(struct bench *bench)
{
	struct session *session = &bench->session;

	for (bool more = true; more && session->phase == SESSION_SERVING;) {
		more = session->protocol->step(session->state);
		drain(&session->server, &bench->to_server);
		drain(&session->guest, &bench->to_guest);
	}
}

nghttp2_session *bench_make_peer(bool server)
{
	nghttp2_session_callbacks *callbacks;
	nghttp2_session *peer;

	nghttp2_session_callbacks_new(&callbacks);
	(server ? nghttp2_session_server_new : nghttp2_session_client_new)(&peer, callbacks, NULL);
	nghttp2_session_callbacks_del(callbacks);
	nghttp2_submit_settings(peer, 0, NULL, 0);
	return peer;
}

void bench_talk(struct bench *bench, nghttp2_session *peer, struct wire *wire, struct buffer *heard)
{
	const uint8_t *data;

	nghttp2_session_mem_recv(peer, (uint8_t *)heard->data, heard->size);
	buffer_consume(heard, heard->size);
	for (ssize_t size; (size = nghttp2_session_mem_send(peer, &data)) > 0;)
		buffer_append(&wire->in, data, (size_t)size);
	bench_run(bench);
}
