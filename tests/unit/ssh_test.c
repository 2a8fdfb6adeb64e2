/* A guest that speaks the agent's protocol by itself, before an agent that would sign anything. */
#include <fcntl.h>
#include <openssl/evp.h>
#include <pthread.h>
#include <sys/socket.h>

#include "supervisor/ssh/agent.h"
#include "supervisor/ssh/signature.h"
#include "tests/unit/support.h"

enum {
	FAILURE = 5,
	SUCCESS = 6,
	SIGNATURE = 14,
};

#define TEXT(text) ((struct bytes){ (const uint8_t *)(text), strlen(text) })

struct pair {
	EVP_PKEY *key;
	struct ssh_key public;
};

static struct pair make_pair(void)
{
	struct pair pair = { EVP_PKEY_Q_keygen(NULL, NULL, "ED25519"),
			     .public.endpoint = "ssh.test:22" };
	uint8_t point[32];

	EVP_PKEY_get_raw_public_key(pair.key, point, &(size_t){ sizeof(point) });
	bytes_put_string(&pair.public.blob, TEXT("ssh-ed25519"));
	bytes_put_string(&pair.public.blob, (struct bytes){ point, sizeof(point) });
	return pair;
}

static void free_pair(struct pair *pair)
{
	EVP_PKEY_free(pair->key);
	buffer_free(&pair->public.blob);
}

#define PAIR(name) CLEANUP(free_pair) struct pair name = make_pair()

static void put_bind(struct buffer *out, const struct pair *host, const struct pair *signer,
		     char forwarding)
{
	AUTO_BUFFER struct buffer message = {}, signature = {};
	EVP_MD_CTX *context = EVP_MD_CTX_new();
	uint8_t value[64];

	EVP_DigestSignInit(context, NULL, NULL, NULL, signer->key);
	EVP_DigestSign(context, value, &(size_t){ sizeof(value) }, (const uint8_t *)"session", 7);
	EVP_MD_CTX_free(context);
	bytes_put_string(&signature, TEXT("ssh-ed25519"));
	bytes_put_string(&signature, (struct bytes){ value, sizeof(value) });
	buffer_append(&message, "\x1b", 1);
	bytes_put_string(&message, TEXT("session-bind@openssh.com"));
	bytes_put_string(&message, bytes_of(&host->public.blob));
	bytes_put_string(&message, TEXT("session"));
	bytes_put_string(&message, bytes_of(&signature));
	buffer_append(&message, &forwarding, 1);
	bytes_put_string(out, bytes_of(&message));
}

static void put_login(struct buffer *out, const struct pair *user, const char *session)
{
	AUTO_BUFFER struct buffer message = {}, data = {};

	bytes_put_string(&data, TEXT(session));
	buffer_append(&data, "\x32", 1);
	bytes_put_string(&data, TEXT("git"));
	bytes_put_string(&data, TEXT("ssh-connection"));
	bytes_put_string(&data, TEXT("publickey"));
	buffer_append(&data, "\x01", 1);
	bytes_put_string(&data, TEXT("ssh-ed25519"));
	bytes_put_string(&data, bytes_of(&user->public.blob));
	buffer_append(&message, "\x0d", 1);
	bytes_put_string(&message, bytes_of(&user->public.blob));
	bytes_put_string(&message, bytes_of(&data));
	bytes_put_number(&message, 0);
	bytes_put_string(out, bytes_of(&message));
}

static void *sign_anything(void *link)
{
	static const char reply[] = { 0, 0, 0, 1, SIGNATURE };
	AUTO_CLOSE int fd = *(int *)link;
	char request[4 * KIB];

	while (read(fd, request, sizeof(request)) > 0)
		write_all(fd, reply, sizeof(reply));
	return NULL;
}

/* Sends the requests and empties them. Returns the type of the last reply, or 0. */
static int last_reply(struct pair *host, struct pair *user, struct buffer *requests)
{
	const struct ssh_grant grant = { "agent", { &user->public, 1 }, { &host->public, 1 } };
	AUTO_CLOSE int null = open("/dev/null", O_WRONLY);
	AUTO_BUFFER struct buffer replies = {};
	pthread_t agent;
	int pair[2], link[2];

	make_socket_pair(SOCK_STREAM, link);
	assert_int_equal(pthread_create(&agent, NULL, sign_anything, &link[1]), 0);
	make_socket_pair(SOCK_STREAM, pair);
	write_all(pair[0], requests->data, requests->size);
	shutdown(pair[0], SHUT_WR);
	ssh_agent_serve(&grant, pair[1], link[0], null);
	close(link[0]);
	close(pair[1]);
	read_to_end(pair[0], MIB, &replies);
	close(pair[0]);
	pthread_join(agent, NULL);
	buffer_free(requests);
	return replies.size ? replies.data[replies.size - 1] : 0;
}

static void a_login_is_signed_only_for_a_session_that_a_named_host_has_signed(void **state UNUSED)
{
	struct buffer requests = {};
	PAIR(host);
	PAIR(user);
	PAIR(other);
	const struct {
		const struct pair *host, *signer;
		char forwarding;
		const struct pair *user;
		const char *session;
		int reply;
	} cases[] = {
		{ &host, &host, 0, &user, "session", SIGNATURE },
		{ NULL, NULL, 0, &user, "session", FAILURE },
		{ &host, &other, 0, &user, "session", FAILURE },
		{ &other, &other, 0, &user, "session", FAILURE },
		{ &host, &host, 1, &user, "session", FAILURE },
		{ &host, &host, 0, &other, "session", FAILURE },
		{ &host, &host, 0, &user, "another", FAILURE },
	};

	FOR_EACH(one, cases) {
		if (one->host)
			put_bind(&requests, one->host, one->signer, one->forwarding);
		put_login(&requests, one->user, one->session);
		assert_int_equal(last_reply(&host, &user, &requests), one->reply);
	}
}

static void no_changed_byte_of_a_bind_gets_a_signature(void **state UNUSED)
{
	struct buffer requests = {};
	PAIR(host);
	PAIR(user);

	put_bind(&requests, &host, &host, 0);

	size_t size = requests.size;

	assert_int_equal(last_reply(&host, &user, &requests), SUCCESS);
	for (size_t i = 0; i < size; i++) {
		put_bind(&requests, &host, &host, 0);
		requests.data[i] ^= 0x41;
		put_login(&requests, &user, "session");
		assert_int_not_equal(last_reply(&host, &user, &requests), SIGNATURE);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST_IN_FOLDER(a_login_is_signed_only_for_a_session_that_a_named_host_has_signed),
		TEST_IN_FOLDER(no_changed_byte_of_a_bind_gets_a_signature),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
