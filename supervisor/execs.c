#include "supervisor/execs.h"

#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>

#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "supervisor/guest_preferences.h"
#include "supervisor/request_policy.h"
#include "supervisor/supervisor.h"

enum {
	START_MS = 120000
};

#define FOR_EACH_EXEC(exec, execs)     \
	FOR_EACH(exec, (execs)->items) \
		if ((exec)->id)

void exec_forget(struct exec *exec)
{
	channel_flush(&exec->task.control);
	channel_close(&exec->task.control);
	close_fd(&exec->client_fd);
	exec->id = 0;
}

/* A free place, or else that of the oldest task that has ended. */
static struct exec *find_place(struct execs *execs)
{
	struct exec *place = NULL;

	FOR_EACH(exec, execs->items)
		if ((!exec->id || (exec->waits && exec->client_fd < 0)) &&
		    (!place || exec->id < place->id))
			place = exec;
	return place;
}

static void put_settings(struct exec *exec, const struct control_request *request,
			 const char *workspace)
{
	const struct strings *command = &request->command;
	struct channel *guest = &exec->task.control;

	for (size_t i = 0; i < request->environment.count; i++)
		channel_put_text(guest, GUEST_VARIABLE, request->environment.items[i]);
	for (size_t i = 0; i < command->count; i++) {
		size_t used = strlen(exec->command);

		snprintf(exec->command + used, sizeof(exec->command) - used, i > 0 ? " %s" : "%s",
			 command->items[i]);
		channel_put_text(guest, GUEST_ARGUMENT, command->items[i]);
	}
	if (request->folder.count > 0 && path_beneath(workspace, request->folder.items[0]))
		channel_put_text(guest, GUEST_FOLDER, request->folder.items[0]);
}

char *execs_launch(struct supervisor *supervisor, const struct control_request *request,
		   const struct policy *policy, struct exec **launched, int streams[3])
{
	const struct policy *vm = &supervisor->boot->policy;
	const struct control_header *header = &request->header;
	struct exec *exec = find_place(&supervisor->execs);
	struct guest_exec order;
	int all[GUEST_PORT_COUNT];

	if (!exec)
		return xformat("it has %d tasks running, which is the limit", EXEC_LIMIT);
	if (!services_offer_streams(&supervisor->dispatch.services, GUEST_PORT_COUNT, all,
				    &order.first_stream))
		return xformat("cannot make the task's streams: %m");
	if (exec->id)
		exec_forget(exec);
	*exec = (struct exec){ .id = ++supervisor->execs.last_id,
			       .start = guest_config_user(),
			       .window = header->window,
			       .is_held = true,
			       .client_fd = -1 };
	exec->start.terminals = header->terminals;
	exec->start.detached = header->detached;
	exec->start.as_root = policy_find_entry(policy, "root") ? policy->root : vm->root;
	task_open(&exec->task, all[GUEST_PORT_CONTROL], START_MS, 0);
	put_settings(exec, request, vm->workspace);
	guest_preferences_describe(&exec->task.control, &request->preferences, &vm->writable);
	task_tell(&supervisor->task, GUEST_EXEC, &order, sizeof(order));

	AUTO_FREE char *id = xformat("%u", exec->id);

	audit_note(&supervisor->dispatch.audit, REPORT_EXEC, exec->command, id);
	memcpy(streams, all, 3 * sizeof(*streams));
	*launched = exec;
	return NULL;
}

/* Closes the streams here. */
static void hand_over(struct exec *exec, const struct control_request *request, int *client_fd,
		      const int streams[3])
{
	exec->is_held = exec->told_started = exec->told_exited = false;
	exec->client_fd = take_fd(client_fd);
	exec->device = request->header.device;
	control_send_reply(exec->client_fd,
			   &(struct control_reply){ REPLY_DONE, exec->id, exec->start.terminals });
	for (size_t i = 0; i < 3; i++) {
		send_with_fd(exec->client_fd, "", 1, streams[i]);
		close(streams[i]);
	}
}

static char *check_secrets(const struct policy *vm, const struct control_request *request)
{
	char *problem = NULL;

	FOR_EACH_SECRET(secret, vm) {
		const char *name = secret->terms.name;
		bool is_known = secret->source == SECRET_FROM_VARIABLE;

		if (secret->brokered && !problem)
			problem = secret_check_not_given(
				name, is_known ? getenv(secret->from ?: name) : NULL,
				&request->command, &request->environment);
	}
	return problem;
}

/* One that starts detached, such as a server, does not take on the VM's timeout. */
static uint64_t choose_timeout_ms(const struct policy *policy, const struct policy *vm,
				  bool detached)
{
	if (policy_find_entry(policy, "timeout"))
		return policy->timeout_ms;
	return detached ? 0 : vm->timeout_ms;
}

char *execs_start(struct supervisor *supervisor, const struct control_request *request,
		  int *client_fd)
{
	const struct request_terms terms = { (const char *const[]){ "root", "timeout", NULL } };
	const struct policy *vm = &supervisor->boot->policy;
	struct exec *exec = NULL;
	AUTO_POLICY policy;
	int streams[3];
	char *problem = request_policy_make(&policy, vm, &terms, &request->options);

	if (!problem && request->command.count == 0)
		problem = xstrdup("a task needs a command");
	if (!problem)
		problem = check_secrets(vm, request)
				  ?: execs_launch(supervisor, request, &policy, &exec, streams);
	if (!exec)
		return problem;
	exec->task.outcome.timeout_ms = choose_timeout_ms(&policy, vm, request->header.detached);
	/* A VM that ends with its first task has one point for all that happens in it. */
	if (supervisor->task.idle)
		recorder_begin_task(&supervisor->dispatch.recorder, exec->id, exec->command);
	hand_over(exec, request, client_fd, streams);
	return NULL;
}

static void tell_client(const struct exec *exec, enum control_reply_kind kind, enum ending ending)
{
	struct control_reply reply = { .kind = kind, .outcome = exec->task.outcome };

	reply.outcome.ending = ending;
	control_send_reply(exec->client_fd, &reply);
}

char *execs_attach(struct supervisor *supervisor, const struct control_request *request,
		   int *client_fd)
{
	struct guest_attach order = { .window = request->header.window };
	uint32_t id = request->header.task;
	struct exec *found = NULL;
	int streams[3];

	FOR_EACH_EXEC(exec, &supervisor->execs) {
		if (!exec->is_held && (id ? exec->id == id : !found || exec->id > found->id))
			found = exec;
	}
	if (!found)
		return xstrdup("it has no such task; see 'hutch ls'");
	if (found->task.phase < PHASE_RUNNING)
		return xstrdup("that task is still starting; try again");
	if (!services_offer_streams(&supervisor->dispatch.services, 3, streams,
				    &order.first_stream))
		return xformat("cannot make the task's streams: %m");
	tell_client(found, REPLY_EXITED, ENDING_STOPPED);
	close_fd(&found->client_fd);
	found->attaches_pending++;
	found->start.detached = false;
	found->task.outcome.status = -1;
	task_tell(&found->task, GUEST_ATTACH, &order, sizeof(order));
	hand_over(found, request, client_fd, streams);
	return NULL;
}

static void log_end(struct audit *audit, struct exec *exec, int status)
{
	AUTO_FREE char *id = xformat("%u", exec->id);
	AUTO_FREE char *text = xformat("%d", status);

	if (!exec->is_logged)
		audit_note(audit, REPORT_EXEC_ENDED, id, text);
	exec->is_logged = true;
}

/* Until the guest has answered an attach, what it says is about the streams before. */
static void take_message(struct audit *audit, struct exec *exec, const struct message *message)
{
	bool has_listener = exec->is_held || (exec->client_fd >= 0 && exec->attaches_pending == 0 &&
					      !exec->start.detached);
	uint8_t status;

	if (message->type == GUEST_TASK_ENDED && message_get(message, &status, sizeof(status)) &&
	    exec->task.phase >= PHASE_RUNNING && !has_listener) {
		log_end(audit, exec, status);
		exec->waits = true;
		exec->task.deadline = 0;
	} else if (exec->attaches_pending == 0) {
		task_take(&exec->task, message);
	} else if (message->type == GUEST_STARTED) {
		exec->attaches_pending--;
	}
}

static void take_request(struct exec *exec)
{
	struct control_header header;
	ssize_t size = recv(exec->client_fd, &header, sizeof(header), 0);
	struct task *task = &exec->task;

	if (size < 0 && errno == EAGAIN)
		return;
	if (size != sizeof(header)) {
		close_fd(&exec->client_fd);
		if (task->phase < PHASE_RUNNING)
			task_stop(task, 0);
		else
			task_tell(task, GUEST_DETACH, NULL, 0);
	} else if (header.kind == CONTROL_SIGNAL && header.signal > 0 && header.signal < NSIG) {
		task_signal(task, header.signal);
	} else if (header.kind == CONTROL_RESIZE) {
		exec->window = header.window;
		if (task->phase >= PHASE_PREPARING)
			task_tell(task, GUEST_RESIZE, &header.window, sizeof(header.window));
	}
}

/* A task with a status keeps its deadline until its client has all the output, and hangs up. */
static void follow_up(struct audit *audit, struct exec *exec)
{
	const struct task_outcome *outcome = &exec->task.outcome;

	if (exec->task.phase >= PHASE_RUNNING && exec->attaches_pending == 0 &&
	    !exec->told_started) {
		tell_client(exec, REPLY_STARTED, ENDING_NONE);
		exec->told_started = true;
	}
	if (outcome->status >= 0 && !exec->told_exited) {
		log_end(audit, exec, outcome->status);
		tell_client(exec, REPLY_EXITED,
			    exec->is_lost ? ENDING_STOPPED : task_own_ending(&exec->task));
		exec->told_exited = true;
	}
	if (outcome->ending != ENDING_NONE) {
		log_end(audit, exec, exec->task.timed_out ? EXIT_TIMEOUT : EXIT_HUTCH);
		tell_client(exec, REPLY_ENDED, outcome->ending);
	}
	if (!exec->is_held &&
	    (outcome->ending != ENDING_NONE || (outcome->status >= 0 && exec->client_fd < 0)))
		exec_forget(exec);
}

static void turn_exec(struct audit *audit, struct exec *exec, struct loop *loop)
{
	struct task *task = &exec->task;
	struct message message;

	if (loop_take_ready(loop, exec->client_fd))
		take_request(exec);
	while (task_next(task, loop, &message))
		take_message(audit, exec, &message);
	if (task->phase == PHASE_BOOTED && task->outcome.ending == ENDING_NONE)
		task_start(task, exec->start, exec->window);
	task_turn(task);
	if (task->control.closed && task->outcome.status < 0) {
		task->outcome.status = EXIT_HUTCH;
		exec->is_lost = true;
	}
	follow_up(audit, exec);
}

void execs_watch(const struct execs *execs, struct loop *loop)
{
	FOR_EACH_EXEC(exec, execs) {
		task_watch(&exec->task, loop);
		loop_watch(loop, exec->client_fd);
	}
}

void execs_turn(struct supervisor *supervisor, struct loop *loop)
{
	FOR_EACH_EXEC(exec, &supervisor->execs)
		turn_exec(&supervisor->dispatch.audit, exec, loop);
}

void execs_notify(const struct execs *execs, const char *text)
{
	FOR_EACH_EXEC(exec, execs)
		control_send_text(exec->client_fd, REPLY_NOTICE, text);
}

bool execs_use_terminal(const struct execs *execs, dev_t device)
{
	FOR_EACH_EXEC(exec, execs) {
		if (exec->client_fd >= 0 && exec->device == device)
			return true;
	}
	return false;
}

json_t *execs_describe(const struct execs *execs)
{
	json_t *tasks = json_array();

	FOR_EACH_EXEC(exec, execs) {
		if (!exec->told_exited)
			json_array_append_new(tasks,
					      json_pack("{si so sb}", "id", exec->id, "command",
							json_escaped(exec->command), "ended",
							exec->waits));
	}
	return tasks;
}

void execs_close(struct supervisor *supervisor)
{
	struct loop loop = {};

	execs_watch(&supervisor->execs, &loop);
	loop_wake_at(&loop, now_ms());
	loop_wait(&loop);
	execs_turn(supervisor, &loop);
	FOR_EACH_EXEC(exec, &supervisor->execs)
		close_fd(&exec->client_fd);
}
