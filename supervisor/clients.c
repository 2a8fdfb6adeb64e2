#include "supervisor/clients.h"

#include <stdio.h>
#include <sys/socket.h>

#include "base/io.h"
#include "supervisor/supervisor.h"
#include "supervisor/update.h"

void clients_open(struct clients *clients, const char *name)
{
	clients->name = name;
	clients->listener = control_listen(name);
	FOR_EACH(client, clients->items)
		client->fd = -1;
}

void clients_close(struct clients *clients)
{
	control_unlink(clients->name);
	close_fd(&clients->listener);
}

static void send_reply(int fd, struct control_reply reply, const char *text)
{
	snprintf(reply.text, sizeof(reply.text), "%s", text);
	send(fd, &reply, sizeof(reply), MSG_DONTWAIT | MSG_NOSIGNAL);
}

void clients_notify(struct clients *clients, const char *text)
{
	FOR_EACH(client, clients->items)
		if (client->fd >= 0 && client->held)
			send_reply(client->fd, (struct control_reply){}, text);
}

static void add_lists(const struct supervisor *supervisor, json_t *status)
{
	json_t *ports = json_array(), *tasks = json_array(), *secrets = json_array();

	FOR_EACH(port, supervisor->dispatch.services.ports)
		if (port->listener >= 0)
			json_array_append_new(ports, json_pack("{si si}", "host",
							       port->publication.host_port, "guest",
							       port->publication.guest_port));
	FOR_EACH(exec, supervisor->clients.execs)
		if (exec->id)
			json_array_append_new(tasks,
					      json_pack("{si so sb}", "id", exec->id, "command",
							json_escaped(exec->command), "ended",
							exec->ended));
	FOR_EACH_SECRET(secret, &supervisor->boot->policy)
		if (secret->brokered)
			json_array_append_new(secrets, json_string(secret->terms.name));
	json_object_set_new(status, "ports", ports);
	json_object_set_new(status, "tasks", tasks);
	json_object_set_new(status, "secrets", secrets);
}

static void send_status(const struct supervisor *supervisor, int fd)
{
	const struct boot *boot = supervisor->boot;
	const struct policy *policy = &boot->policy;
	enum phase phase = supervisor->task.phase;
	const char *unready = phase < PHASE_RUNNING ? "starting" : "stopping";
	const struct {
		const char *key;
		json_t *value;
	} facts[] = {
		{ "name", json_string(supervisor->clients.name) },
		{ "state", json_string(phase == PHASE_RUNNING ? "running" : unready) },
		{ "long_lived", json_boolean(supervisor->task.idle && boot->disk) },
		{ "run", json_string(supervisor->dispatch.audit.run) },
		{ "pid", json_integer(getpid()) },
		{ "workspace", json_string(policy->workspace) ?: json_escaped(policy->workspace) },
		{ "image", json_escaped(policy->image ?: IMAGE_DEFAULT_NAME) },
		{ "born", json_integer(boot->born ?: supervisor->started) },
		{ "reset_at", json_integer(boot->reset_at) },
		{ "refusals", json_integer((json_int_t)supervisor->dispatch.audit.refusals) },
		{ "timeout_ms", json_integer((json_int_t)policy->timeout_ms) },
		{ "root", json_boolean(policy->root) },
	};
	AUTO_JSON *status = json_object();

	FOR_EACH(fact, facts)
		json_object_set_new(status, fact->key, fact->value);
	add_lists(supervisor, status);

	AUTO_FREE char *text = json_dumps(status, JSON_COMPACT);

	send(fd, text, strlen(text), MSG_DONTWAIT | MSG_NOSIGNAL);
}

void clients_take_end(struct supervisor *supervisor, const struct guest_task_end *end)
{
	AUTO_FREE char *id = xformat("%u", end->id), *status = xformat("%u", end->status);

	FOR_EACH(exec, supervisor->clients.execs) {
		if (!exec->id || exec->id != end->id)
			continue;
		if (!exec->ended)
			audit_note(&supervisor->dispatch.audit, REPORT_EXEC_ENDED, id, status);
		exec->ended = true;
		exec->id = end->waits ? exec->id : 0;
	}
}

/* If all places are taken, the oldest task that has ended is forgotten. */
static struct exec *add_exec(struct supervisor *supervisor, const struct control_request *request)
{
	struct exec *place = NULL;

	FOR_EACH(exec, supervisor->clients.execs)
		if ((!exec->id || exec->ended) && (!place || exec->id < place->id))
			place = exec;
	if (!place)
		return NULL;
	if (place->id)
		task_tell(&supervisor->task, GUEST_ATTACH, &(struct guest_exec){ place->id },
			  sizeof(struct guest_exec));
	*place = (struct exec){ ++supervisor->clients.last_id, request->terminal };
	memcpy(place->command, request->command, sizeof(place->command) - 1);

	AUTO_FREE char *id = xformat("%u", place->id);

	audit_note(&supervisor->dispatch.audit, REPORT_EXEC, place->command, id);
	return place;
}

static struct exec *find_exec(struct clients *clients, uint32_t id)
{
	struct exec *found = NULL;

	FOR_EACH(exec, clients->execs)
		if (exec->id && (id ? exec->id == id : !found || exec->id > found->id))
			found = exec;
	return found;
}

/* Says whether the client has got its streams. */
static bool join_task(struct supervisor *supervisor, int fd, const struct control_request *request)
{
	bool starts = request->kind == CONTROL_EXEC;
	const struct exec *exec = starts ? add_exec(supervisor, request)
					 : find_exec(&supervisor->clients, request->task);
	struct guest_exec order = { exec ? exec->id : 0 };

	if (!exec) {
		send_reply(fd, (struct control_reply){},
			   starts ? "it has 64 tasks running, which is the limit"
				  : "it has no such task; see 'hutch ls'");
		return false;
	}
	send_reply(fd, (struct control_reply){ true, exec->id, exec->terminal }, "");
	order.first_stream =
		services_reserve_streams(&supervisor->dispatch.services, GUEST_PORT_COUNT);
	for (uint32_t port = 0; port < GUEST_PORT_COUNT; port++) {
		AUTO_CLOSE int stream = services_offer_stream(&supervisor->dispatch.services,
							      order.first_stream + port);

		send_with_fd(fd, "", 1, stream);
	}
	task_tell(&supervisor->task, starts ? GUEST_EXEC : GUEST_ATTACH, &order, sizeof(order));
	return true;
}

static bool has_task_on(const struct clients *clients, dev_t device)
{
	FOR_EACH(client, clients->items)
		if (client->fd >= 0 && client->held && client->device == device)
			return true;
	return false;
}

/* Says whether the connection is to be held. */
static bool serve(struct supervisor *supervisor, int *fd, const struct control_request *request,
		  int passed_fd)
{
	AUTO_FREE char *text = NULL;
	bool done = false;

	if (request->kind == CONTROL_STATUS) {
		send_status(supervisor, *fd);
		return false;
	}
	if (request->kind == CONTROL_STOP) {
		if (supervisor->boot->detaches && passed_fd >= 0)
			dup2(passed_fd, STDERR_FILENO);
		task_stop(&supervisor->task, TASK_STOP_MS);
		return true;
	}
	if (request->version != CONTROL_VERSION)
		return false;
	if (request->kind == CONTROL_PROMPT) {
		approvals_admit(&supervisor->dispatch.approvals, take_fd(fd),
				has_task_on(&supervisor->clients, request->device) ? request->device
										   : 0);
		return false;
	}
	if (supervisor->task.phase != PHASE_RUNNING)
		text = xstrdup("it is starting or stopping; try again");
	else if (request->kind == CONTROL_EXEC || request->kind == CONTROL_ATTACH)
		return join_task(supervisor, *fd, request);
	else
		done = update_vm(supervisor, request, &text);
	send_reply(*fd, (struct control_reply){ done }, text ?: "");
	return false;
}

void clients_watch(const struct clients *clients, struct loop *loop)
{
	loop_watch(loop, clients->listener);
	FOR_EACH(client, clients->items)
		loop_watch(loop, client->fd);
}

static void read_client(struct supervisor *supervisor, struct client *client)
{
	struct control_request request = {};
	int fds[PASSED_FD_LIMIT];
	ssize_t size = receive_with_fds(client->fd, &request, sizeof(request), fds);

	if (size < 0 && errno == EAGAIN)
		return;
	client->held =
		size > 0 && !client->held && serve(supervisor, &client->fd, &request, fds[0]);
	client->device = request.device;
	close_passed_fds(fds);
	if (!client->held)
		close_fd(&client->fd);
}

void clients_turn(struct supervisor *supervisor, const struct loop *loop)
{
	struct clients *clients = &supervisor->clients;
	char **news = &supervisor->dispatch.approvals.news;
	AUTO_CLOSE int fd =
		loop_is_ready(loop, clients->listener)
			? accept4(clients->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)
			: -1;

	FOR_EACH(client, clients->items) {
		if (loop_is_ready(loop, client->fd))
			read_client(supervisor, client);
		if (client->fd < 0 && fd >= 0 && control_is_own_user(fd))
			*client = (struct client){ take_fd(&fd) };
	}
	if (*news)
		clients_notify(clients, *news);
	free(*news);
	*news = NULL;
}
