/*
 * Passing a request on to a port of the guest's. The server's tokens are taken out of it. The head
 * of the answer is written anew, and says that the connection closes, so that the client sends no
 * further request on it. All else passes as it is, a WebSocket's frames too.
 */
#include <poll.h>

#include "base/io.h"
#include "cli/serve/job.h"
#include "cli/serve/server.h"
#include "policy/limits.h"
#include "protocol/guest.h"

struct passage {
	struct link *client;
	struct job *job;
	bool upgrades, has_head;
};

static bool send_head(const struct link *link, const char *start, struct head *head, bool upgrades)
{
	AUTO_BUFFER struct buffer text = {};

	head_remove(head, "keep-alive");
	head_replace(head, "Connection", upgrades ? "upgrade" : "close");
	buffer_append_text(&text, start);
	FOR_EACH_FIELD(field, head) {
		AUTO_FREE char *line = xformat("%s: %s\r\n", field->name, field->value);

		buffer_append_text(&text, line);
	}
	buffer_append_text(&text, "\r\n");
	return link_write(link, text.data, text.size);
}

static bool send_request(const struct passage *passage, struct head *head)
{
	static const char *const own[] = { "x-api-key", "x-access-token",
					   "e2b-traffic-access-token" };
	AUTO_FREE char *start = xformat("%s %s HTTP/1.1\r\n", head->method, head->target);

	FOR_EACH(name, own)
		head_remove(head, *name);
	return send_head(&passage->job->input, start, head, passage->upgrades);
}

static bool pass_head(struct passage *passage)
{
	AUTO_INCOMING answer;

	if (!incoming_read_head(&answer, &passage->job->output, HTTP_RESPONSE,
				now_ms() + LINK_PATIENCE_SECONDS * INT64_C(1000)))
		return false;

	unsigned status = answer.head.status;
	bool switches = status == 101;
	AUTO_FREE char *start = xformat("HTTP/1.1 %03u \r\n", status);

	passage->has_head = status >= 200 || switches;
	if (!passage->has_head)
		return status != 100 ||
		       link_print(passage->client, "HTTP/1.1 100 Continue\r\n\r\n");
	return (!switches || passage->upgrades) &&
	       send_head(passage->client, start, &answer.head, switches);
}

static bool pass_input(struct link *from, const struct link *to)
{
	bool is_sent = from->input.size == 0 || link_write(to, from->input.data, from->input.size);

	buffer_consume(&from->input, from->input.size);
	return is_sent;
}

/* A server that reads no more may still answer. */
static bool turn(struct passage *passage)
{
	struct link *client = passage->client, *guest = &passage->job->output;
	struct pollfd polls[] = { { client->fd, POLLIN }, { guest->fd, POLLIN } };
	bool is_pending = link_has_pending(client);

	pass_input(client, &passage->job->input);
	if (guest->input.size > 0)
		return passage->has_head ? pass_input(guest, client) : pass_head(passage);
	poll(polls, ARRAY_SIZE(polls), is_pending ? 0 : -1);
	if (polls[1].revents)
		return link_fill(guest) > 0;
	return !(polls[0].revents || is_pending) || link_fill(client) > 0;
}

static void pass(struct call *call, const char *name, uint16_t port)
{
	AUTO_FREE char *number = xformat("%u", port);
	AUTO_JOB job;
	struct passage passage = { &call->link, &job, call->request.parser.upgrade };

	if (!job_start_tool(&job, call, name, "", GUEST_PORT_COMMAND,
			    (const char *const[]){ number, NULL }) ||
	    !job_is_accepted(&job, call))
		return;
	send_request(&passage, &call->request.head);
	while (turn(&passage))
		;
	if (!passage.has_head)
		call_fail(call, 502, "port %u of the sandbox gave no answer in HTTP", port);
}

void ports_answer(struct call *call, const char *name, uint16_t port)
{
	const struct entry *ban = limits_find_ban(call->server->policy, "publish");

	if (ban)
		call_fail(call, 403, "the administrator forbids reaching a guest's ports, at %s",
			  ban->place);
	else
		pass(call, name, port);
}
