#include "supervisor/ssh/agent.h"

#include <poll.h>
#include <sys/socket.h>

#include "base/io.h"
#include "protocol/report.h"
#include "supervisor/ssh/signature.h"

enum {
	AGENT_FAILURE = 5,
	AGENT_SUCCESS = 6,
	AGENT_LIST = 11,
	AGENT_KEYS = 12,
	AGENT_SIGN = 13,
	AGENT_SIGNATURE = 14,
	AGENT_EXTENSION = 27,
	USERAUTH_REQUEST = 50,
	MESSAGE_LIMIT = 256 * KIB, /* as OpenSSH's */
};

struct client {
	const struct ssh_grant *grant;
	int agent_fd, report_fd;
	struct buffer request, reply;
	const struct ssh_key *host; /* that the session is bound to, or NULL */
	struct buffer session;
};

/* Either stream may be one that does not block. */
static bool read_exactly(int fd, struct buffer *out, size_t size)
{
	char data[4 * KIB];

	buffer_free(out);
	while (out->size < size) {
		poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, -1);

		ssize_t got = recv(fd, data, MIN(sizeof(data), size - out->size), 0);

		if (got > 0)
			buffer_append(out, data, (size_t)got);
		else if (got == 0 || (errno != EAGAIN && errno != EINTR))
			return false;
	}
	return true;
}

static bool read_message(int fd, struct buffer *message)
{
	if (!read_exactly(fd, message, 4))
		return false;

	struct bytes start = bytes_of(message);
	uint32_t size = bytes_take_number(&start, 4);

	return size > 0 && size <= MESSAGE_LIMIT && read_exactly(fd, message, size);
}

static bool write_message(int fd, const struct buffer *message)
{
	AUTO_BUFFER struct buffer framed = {};

	bytes_put_string(&framed, bytes_of(message));
	return write_all(fd, framed.data, framed.size);
}

static void reply_with(struct client *client, char type)
{
	buffer_free(&client->reply);
	buffer_append(&client->reply, &type, 1);
}

/* Passes the request on, and says whether the agent's reply is of that type. */
static bool ask_agent(struct client *client, char type)
{
	return write_message(client->agent_fd, &client->request) &&
	       read_message(client->agent_fd, &client->reply) && *client->reply.data == type;
}

static const struct ssh_key *find_key(const struct ssh_keys *keys, struct bytes blob)
{
	for (size_t i = 0; i < keys->count; i++)
		if (bytes_equal(bytes_of(&keys->items[i].blob), blob))
			return &keys->items[i];
	return NULL;
}

/* These return NULL, with the reply set, or why the request is refused. */
static const char *list_keys(struct client *client, struct bytes request UNUSED)
{
	AUTO_BUFFER struct buffer kept = {};
	uint32_t count = 0;

	if (!ask_agent(client, AGENT_KEYS))
		return "the host's agent does not answer";

	struct bytes all = bytes_of(&client->reply);

	bytes_take_number(&all, 1);
	for (uint32_t left = bytes_take_number(&all, 4); left > 0 && !all.broken; left--) {
		struct bytes blob = bytes_take_string(&all);

		bytes_take_string(&all);
		if (!find_key(&client->grant->own, blob))
			continue;
		bytes_put_string(&kept, blob);
		bytes_put_string(&kept, (struct bytes){});
		count++;
	}
	reply_with(client, AGENT_KEYS);
	bytes_put_number(&client->reply, count);
	buffer_append(&client->reply, kept.data, kept.size);
	return count > 0 ? NULL : "the host's agent holds no key that --ssh-key names; use ssh-add";
}

/*
 * The agent is told too, for keys that it limits by itself. An older one refuses, which is no
 * matter.
 */
static const char *bind_session(struct client *client, struct bytes request)
{
	struct bytes name = bytes_take_string(&request), key = bytes_take_string(&request);
	struct bytes session = bytes_take_string(&request), signature = bytes_take_string(&request);
	bool forwarding = bytes_take_number(&request, 1);
	const struct ssh_key *host = find_key(&client->grant->hosts, key);

	if (!bytes_spell(name, "session-bind@openssh.com") || !bytes_are_spent(&request))
		return "only session-bind is passed on";
	if (forwarding || client->host)
		return "the agent is not forwarded beyond the guest";
	if (!host)
		return "that host's key is not one of an --ssh-host";
	if (!signature_verify(key, signature, session))
		return "that host has not signed the session";
	client->host = host;
	buffer_append(&client->session, session.data, session.size);
	ask_agent(client, AGENT_SUCCESS);
	reply_with(client, AGENT_SUCCESS);
	return NULL;
}

static bool is_login(const struct client *client, struct bytes data, struct bytes key)
{
	bool valid = bytes_equal(bytes_take_string(&data), bytes_of(&client->session)) &&
		     bytes_take_number(&data, 1) == USERAUTH_REQUEST;

	bytes_take_string(&data); /* the user */
	valid &= bytes_spell(bytes_take_string(&data), "ssh-connection");

	struct bytes method = bytes_take_string(&data);

	valid &= bytes_take_number(&data, 1) == 1;
	bytes_take_string(&data); /* the algorithm */
	valid &= bytes_equal(bytes_take_string(&data), key);
	if (bytes_spell(method, "publickey-hostbound-v00@openssh.com"))
		valid &= bytes_equal(bytes_take_string(&data), bytes_of(&client->host->blob));
	else
		valid &= bytes_spell(method, "publickey");
	return valid && bytes_are_spent(&data);
}

static const char *sign(struct client *client, struct bytes request)
{
	struct bytes key = bytes_take_string(&request), data = bytes_take_string(&request);

	bytes_take_number(&request, 4); /* the flags */
	if (!bytes_are_spent(&request) || !find_key(&client->grant->own, key))
		return "no --ssh-key names that key";
	if (!client->host || !is_login(client, data, key))
		return "it is not a login to an --ssh-host, by OpenSSH 8.9 or later";
	if (!ask_agent(client, AGENT_SIGNATURE))
		return "the host's agent would not sign";

	AUTO_FREE char *fingerprint = signature_fingerprint(key);

	report_send(client->report_fd, REPORT_SSH_SIGNED, client->host->endpoint, fingerprint);
	return NULL;
}

static void answer(struct client *client)
{
	static const struct {
		uint32_t type;
		const char *title;
		const char *(*handle)(struct client *client, struct bytes request);
	} handlers[] = {
		{ AGENT_LIST, "list keys", list_keys },
		{ AGENT_EXTENSION, "bind a session", bind_session },
		{ AGENT_SIGN, "sign", sign },
	};
	struct bytes request = bytes_of(&client->request);
	uint32_t type = bytes_take_number(&request, 1);
	const char *title = "change its keys", *refusal = "a task only logs in";

	FOR_EACH(handler, handlers)
		if (handler->type == type) {
			title = handler->title;
			refusal = handler->handle(client, request);
		}
	if (!refusal)
		return;
	report_send(client->report_fd, REPORT_SSH_REFUSED, title, refusal);
	reply_with(client, AGENT_FAILURE);
}

void ssh_agent_serve(const struct ssh_grant *grant, int guest_fd, int agent_fd, int report_fd)
{
	struct client client = { grant, agent_fd, report_fd };

	while (read_message(guest_fd, &client.request)) {
		answer(&client);
		if (!write_message(guest_fd, &client.reply))
			break;
	}
	buffer_free(&client.request);
	buffer_free(&client.reply);
	buffer_free(&client.session);
}
