#include "supervisor/clients.h"

#include <sys/socket.h>

#include "base/io.h"
#include "base/log.h"
#include "protocol/folders.h"
#include "protocol/presence.h"
#include "supervisor/supervisor.h"
#include "supervisor/update.h"

static json_t *list_tasks(const struct supervisor *supervisor)
{
	AUTO_FREE char *command = strings_join(&supervisor->boot->command, " ");
	AUTO_FREE char *start = xstrndup(command, EXEC_COMMAND_LIMIT - 1);
	json_t *tasks = execs_describe(&supervisor->execs);

	if (supervisor->boot->detached)
		json_array_insert_new(tasks, 0,
				      json_pack("{si so sb}", "id", 0, "command",
						json_escaped(start), "ended", false));
	return tasks;
}

static void add_lists(const struct supervisor *supervisor, json_t *status)
{
	json_t *ports = json_array(), *secrets = json_array(), *writable = json_array();
	const struct strings *folders = &supervisor->boot->policy.writable;

	FOR_EACH(port, supervisor->dispatch.services.ports)
		if (port->listener >= 0)
			json_array_append_new(ports, json_pack("{si si}", "host",
							       port->publication.host_port, "guest",
							       port->publication.guest_port));
	FOR_EACH_SECRET(secret, &supervisor->boot->policy)
		if (secret->brokered)
			json_array_append_new(secrets, json_string(secret->terms.name));
	for (size_t i = 0; i < folders->count; i++)
		json_array_append_new(writable, json_string(folders->items[i]));
	json_object_set_new(status, "writable", writable);
	json_object_set_new(status, "ports", ports);
	json_object_set_new(status, "tasks", list_tasks(supervisor));
	json_object_set_new(status, "secrets", secrets);
}

static json_t *describe_status(const struct supervisor *supervisor)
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
		{ "project",
		  json_string(supervisor->project) ?: json_escaped(supervisor->project) },
		{ "worktree", json_escaped_or_null(supervisor->worktree) },
		{ "no_workspace", json_boolean(policy->no_workspace) },
		{ "image_id", json_string(boot->image.id) ?: json_null() },
		{ "undo", json_boolean(!policy->no_undo) },
		{ "copy", policy->copy ? json_string(policy->name) : json_null() },
		{ "image", json_escaped(policy->image ?: IMAGE_DEFAULT_NAME) },
		{ "born", json_integer(boot->born ?: supervisor->started) },
		{ "reset_at", json_integer(boot->reset_at) },
		{ "refusals", json_integer((json_int_t)supervisor->dispatch.audit.refusals) },
		{ "timeout_ms", json_integer((json_int_t)policy->timeout_ms) },
		{ "root", json_boolean(policy->root) },
		{ "docker", json_boolean(policy->docker) },
		{ "control_version", json_integer(CONTROL_VERSION) },
	};
	json_t *status = json_object();

	FOR_EACH(fact, facts)
		json_object_set_new(status, fact->key, fact->value);
	add_lists(supervisor, status);
	return status;
}

void clients_open(struct supervisor *supervisor, const char *name)
{
	struct clients *clients = &supervisor->clients;

	clients->name = name;
	clients->listener = control_listen(name);
	if (clients->listener < 0)
		die("cannot make the control socket of %s: %m; set %s to a local folder", name,
		    folder_variable(FOLDER_STATE));
	FOR_EACH(client, clients->items)
		client->fd = -1;

	AUTO_JSON *status = describe_status(supervisor);

	clients->presence = presence_begin(name, status);
	if (clients->presence < 0)
		die("cannot record that %s runs: %m; make room in hutch's state and data folders",
		    name);
}

void clients_close(struct clients *clients)
{
	presence_end(clients->name, &clients->presence);
	control_unlink(clients->name);
	close_fd(&clients->listener);
}

static void send_status(const struct supervisor *supervisor, int fd)
{
	AUTO_JSON *status = describe_status(supervisor);
	AUTO_FREE char *text = json_dumps(status, JSON_COMPACT);

	send(fd, text, strlen(text), MSG_DONTWAIT | MSG_NOSIGNAL);
}

static char *serve_update(struct supervisor *supervisor, const struct control_request *request,
			  struct client *client)
{
	char *problem = update_vm(supervisor, request, client->fd);

	if (!problem && supervisor->awaits_authority)
		client->state = CLIENT_AWAITS_TRUST;
	else if (!problem)
		control_send_text(client->fd, REPLY_DONE, "");
	return problem;
}

static char *serve_kill(struct supervisor *supervisor, uint32_t id, struct client *client)
{
	bool is_first = id == 0 && !supervisor->task.idle;
	char *problem = is_first ? NULL : execs_kill(&supervisor->execs, &id);

	if (problem)
		return problem;
	if (is_first)
		task_stop(&supervisor->task, TASK_STOP_MS);
	client->state = is_first ? CLIENT_AWAITS_END : CLIENT_AWAITS_TASK;
	client->task = id;
	control_send_text(client->fd, REPLY_DONE, "");
	return NULL;
}

static bool uses_terminal(const struct supervisor *supervisor, dev_t device)
{
	const struct detached *detached = supervisor->boot->detached;

	return execs_use_terminal(&supervisor->execs, device) ||
	       (detached && attachment_uses_terminal(&detached->attachment, device));
}

/* Returns NULL, or why it is refused. */
static char *serve_running(struct supervisor *supervisor, struct control_request *request,
			   struct client *client, int lists_fd)
{
	if (supervisor->task.phase != PHASE_RUNNING)
		return xstrdup("it is starting or stopping; try again");
	if (!control_unpack(lists_fd, request))
		return xstrdup("cannot read the request; it takes at most 16 MiB");
	switch (request->header.kind) {
	case CONTROL_EXEC:
		return execs_start(supervisor, request, &client->fd);
	case CONTROL_ATTACH:
		if (supervisor->boot->detached && request->header.task == 0)
			return detached_attach(supervisor, request, &client->fd);
		return execs_attach(supervisor, request, &client->fd);
	case CONTROL_KILL:
		return serve_kill(supervisor, request->header.task, client);
	case CONTROL_UPDATE:
		return serve_update(supervisor, request, client);
	case CONTROL_POLICY:
		return update_send_policy(supervisor, client->fd);
	case CONTROL_COPY_IN:
	case CONTROL_COPY_OUT:
		return copies_start(supervisor, request, &client->fd);
	default:
		return xstrdup("there is no such request");
	}
}

static void serve(struct supervisor *supervisor, struct control_request *request, size_t size,
		  struct client *client, int passed_fd)
{
	const struct control_header *header = &request->header;

	if (header->kind == CONTROL_STATUS) {
		send_status(supervisor, client->fd);
	} else if (header->kind == CONTROL_STOP) {
		if (supervisor->boot->detaches && passed_fd >= 0)
			dup2(passed_fd, STDERR_FILENO);
		task_stop(&supervisor->task, TASK_STOP_MS);
		client->state = CLIENT_AWAITS_END;
	} else if (header->kind == CONTROL_PROMPT) {
		bool is_shared = uses_terminal(supervisor, header->device);

		approvals_admit(&supervisor->dispatch.approvals, take_fd(&client->fd),
				is_shared ? header->device : 0);
	} else if (header->version == CONTROL_VERSION && size == sizeof(*header)) {
		AUTO_FREE char *problem = serve_running(supervisor, request, client, passed_fd);

		if (problem)
			control_send_text(client->fd, REPLY_REFUSED, problem);
	}
}

void clients_watch(const struct clients *clients, struct loop *loop)
{
	loop_watch(loop, clients->listener);
	FOR_EACH(client, clients->items)
		loop_watch(loop, client->fd);
}

static void read_client(struct supervisor *supervisor, struct client *client)
{
	AUTO_CONTROL_REQUEST request = {};
	int fds[PASSED_FD_LIMIT];
	ssize_t size = receive_with_fds(client->fd, &request.header, sizeof(request.header), fds);
	bool is_request = size > 0 && client->state == CLIENT_IS_NEW;

	if (size < 0 && errno == EAGAIN)
		return;
	if (is_request)
		serve(supervisor, &request, (size_t)size, client, fds[0]);
	close_passed_fds(fds);
	if (!is_request || client->state == CLIENT_IS_NEW)
		close_fd(&client->fd);
}

void clients_turn(struct supervisor *supervisor, struct loop *loop)
{
	struct clients *clients = &supervisor->clients;
	AUTO_CLOSE int fd =
		loop_is_ready(loop, clients->listener)
			? accept4(clients->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)
			: -1;

	FOR_EACH(client, clients->items) {
		if (loop_take_ready(loop, client->fd))
			read_client(supervisor, client);
		if (client->state == CLIENT_AWAITS_TRUST && !supervisor->awaits_authority) {
			control_send_text(client->fd, REPLY_DONE, "");
			close_fd(&client->fd);
		}
		if (client->state == CLIENT_AWAITS_TASK &&
		    !execs_has_running(&supervisor->execs, client->task))
			close_fd(&client->fd);
		if (client->fd < 0 && fd >= 0 && control_is_own_user(fd))
			*client = (struct client){ take_fd(&fd) };
	}
}
