/* A guest that says anything to the ssh agent's filter, and an agent that says anything back. */
#include <fcntl.h>
#include <pthread.h>
#include <sys/socket.h>

#include "supervisor/ssh/agent.h"
#include "supervisor/ssh/signature.h"
#include "tests/fuzz/fuzz.h"

enum {
	AGENT_LIST = 11
};

struct stand_in {
	int fd;
	struct input reply;
	struct buffer heard;
};

static void put_message(struct buffer *out, struct input piece)
{
	bytes_put_string(out, (struct bytes){ piece.data, piece.size });
}

static void *serve(void *context)
{
	struct stand_in *agent = context;
	AUTO_CLOSE int fd = agent->fd;
	AUTO_BUFFER struct buffer reply = {};
	char data[64 * KIB];

	put_message(&reply, agent->reply);
	for (ssize_t got; (got = read(fd, data, sizeof(data))) > 0;) {
		buffer_append(&agent->heard, data, (size_t)got);
		write_all(fd, reply.data, reply.size);
	}
	return NULL;
}

/* Nobody has the host's private key, so the agent may be asked for nothing but its list. */
void fuzz_ssh(struct input *input)
{
	struct ssh_key user = {}, host = { .endpoint = "a.test:22" };
	const struct ssh_grant grant = { "agent", { &user, 1 }, { &host, 1 } };
	AUTO_CLOSE int null = open("/dev/null", O_WRONLY);
	struct stand_in agent = { -1, input_piece(input) };
	struct input key = input_piece(input), signature = input_piece(input);
	AUTO_BUFFER struct buffer requests = {};
	pthread_t thread;
	int pair[2], link[2];

	signature_verify((struct bytes){ key.data, key.size },
			 (struct bytes){ signature.data, signature.size },
			 (struct bytes){ (const uint8_t *)"session", 7 });
	buffer_append(&user.blob, "user", 4);
	buffer_append(&host.blob, "\0\0\0\13ssh-ed25519\0\0\0\40Xfffffffffffffffffffffffffffffff",
		      51);
	for (int count = 0; input->size > 0 && count < 16; count++)
		put_message(&requests, input_piece(input));
	make_socket_pair(SOCK_STREAM, link);
	agent.fd = link[1];
	assert_int_equal(pthread_create(&thread, NULL, serve, &agent), 0);
	make_socket_pair(SOCK_STREAM, pair);
	write_all(pair[0], requests.data, requests.size);
	shutdown(pair[0], SHUT_WR);
	ssh_agent_serve(&grant, pair[1], link[0], null);
	close(link[0]);
	pthread_join(thread, NULL);
	for (struct bytes heard = bytes_of(&agent.heard); heard.size > 0;) {
		struct bytes request = bytes_take_string(&heard);

		assert_int_equal(bytes_take_number(&request, 1), AGENT_LIST);
	}
	close(pair[0]);
	close(pair[1]);
	buffer_free(&agent.heard);
	buffer_free(&user.blob);
	buffer_free(&host.blob);
}
