#include "supervisor/ssh/filter.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/io.h"
#include "base/jail/jail.h"
#include "base/text.h"
#include "base/thread.h"
#include "protocol/children.h"
#include "supervisor/ssh/agent.h"
#include "supervisor/ssh/bytes.h"

enum {
	CLIENT_LIMIT = 32
};

static const struct jail_call filter_calls[] = {
	JAIL_ALLOW(recvfrom),
	JAIL_ALLOW(recvmsg),
	JAIL_END,
};

static void put_keys(struct buffer *out, const struct ssh_keys *keys)
{
	bytes_put_number(out, (uint32_t)keys->count);
	FOR_EACH_OF(const struct ssh_key, key, keys->items, keys->count) {
		const char *endpoint = key->endpoint ?: "";

		bytes_put_string(out, bytes_of(&key->blob));
		bytes_put_string(out,
				 (struct bytes){ (const uint8_t *)endpoint, strlen(endpoint) });
	}
}

static void take_keys(struct bytes *in, struct ssh_keys *keys)
{
	keys->count = bytes_take_number(in, 4);
	keys->items = xalloc(keys->count * sizeof(*keys->items));
	FOR_EACH_OF(struct ssh_key, key, keys->items, keys->count) {
		struct bytes blob = bytes_take_string(in), endpoint = bytes_take_string(in);

		buffer_append(&key->blob, blob.data, blob.size);
		key->endpoint = xstrndup((const char *)endpoint.data, endpoint.size);
	}
}

struct filter_settings {
	int link_fd;
	size_t keys_size;
	uint8_t keys[]; /* the user's and then the hosts', in SSH's encoding */
};

struct child ssh_filter_start(const struct ssh_grant *grant, int *link_fd)
{
	AUTO_BUFFER struct buffer keys = {};
	int link[2];

	put_keys(&keys, &grant->own);
	put_keys(&keys, &grant->hosts);
	make_socket_pair(SOCK_SEQPACKET, link);
	set_nonblocking(link[0]);
	*link_fd = link[0];

	size_t size = sizeof(struct filter_settings) + keys.size;
	AUTO_FREE struct filter_settings *filter = xalloc(size);
	struct spawn spawn = child_prepare(CHILD_SSH, filter, size);

	filter->link_fd = spawn_give(&spawn, link[1]);
	filter->keys_size = keys.size;
	memcpy(filter->keys, keys.data, keys.size);
	return spawn_child(&spawn);
}

/* If the filter does not keep up, the guest finds its stream closed. */
bool ssh_filter_admit(const struct ssh_grant *grant, int link_fd, int guest_fd)
{
	AUTO_CLOSE int agent = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct sockaddr_un address = { AF_UNIX };

	if (!text_copy(address.sun_path, sizeof(address.sun_path), grant->socket) ||
	    connect(agent, (struct sockaddr *)&address, sizeof(address)) < 0)
		return false;
	send_with_fds(link_fd, "", 1, (int[]){ guest_fd, agent }, 2);
	return true;
}

struct filter {
	struct ssh_grant grant;
	_Atomic unsigned client_count;
};

struct connection {
	struct filter *filter;
	int guest_fd, agent_fd;
};

static void end_connection(struct connection *connection)
{
	close(connection->guest_fd);
	close(connection->agent_fd);
	connection->filter->client_count--;
	free(connection);
}

static void *serve(void *argument)
{
	struct connection *connection = argument;

	ssh_agent_serve(&connection->filter->grant, connection->guest_fd, connection->agent_fd,
			CHILD_REPORT_FD);
	end_connection(connection);
	return NULL;
}

void ssh_filter_main(void)
{
	const struct filter_settings *given = spawn_read_longer_settings(sizeof(*given));
	struct bytes keys = { given->keys, given->keys_size };
	struct filter filter = {};
	int fds[PASSED_FD_LIMIT];
	struct jail jail;

	signal(SIGPIPE, SIG_IGN);
	take_keys(&keys, &filter.grant.own);
	take_keys(&keys, &filter.grant.hosts);
	jail_begin(&jail);
	jail_enter(&jail);
	jail_lock(&jail,
		  &(struct jail_privileges){ .calls = (const struct jail_call *const[]){
						     filter_calls, jail_thread_calls, NULL } });
	while (receive_with_fds(given->link_fd, &(char){ 0 }, 1, fds) > 0) {
		struct connection *connection = xalloc(sizeof(*connection));

		*connection = (struct connection){ &filter, fds[0], fds[1] };
		if (++filter.client_count > CLIENT_LIMIT || !thread_try_start(serve, connection))
			end_connection(connection);
	}
	_exit(EXIT_SUCCESS);
}
