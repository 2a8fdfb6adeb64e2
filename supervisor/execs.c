#include "supervisor/execs.h"

#include <stdio.h>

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
	attachment_close(&exec->attachment);
	exec->id = 0;
}

/* A free place, or else that of the oldest task that has ended. */
static struct exec *find_place(struct execs *execs)
{
	struct exec *place = NULL;

	FOR_EACH(exec, execs->items)
		if ((!exec->id || (exec->is_over && exec->attachment.client_fd < 0)) &&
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
			       .started = time(NULL),
			       .refusals = supervisor->dispatch.audit.refusals,
			       .is_held = true };
	exec->attachment = (struct attachment){
		.task = exec->id,
		.has_terminal = header->terminals,
		.window = header->detached ? ATTACHMENT_FIRST_WINDOW : header->window,
		.client_fd = -1,
	};
	exec->start.terminals = header->terminals;
	exec->start.as_root = policy_find_entry(policy, "root") ? policy->root : vm->root;
	task_open(&exec->task, all[GUEST_PORT_CONTROL], START_MS, 0);
	put_settings(exec, request, vm->workspace);
	guest_config_put_start(&exec->task.control, policy, NULL);
	guest_preferences_describe(&exec->task.control, &request->preferences, &vm->writable);
	task_tell(&supervisor->task, GUEST_EXEC, &order, sizeof(order));

	AUTO_FREE char *id = xformat("%u", exec->id);

	audit_note(&supervisor->dispatch.audit, REPORT_EXEC, exec->command, id);
	memcpy(streams, all, 3 * sizeof(*streams));
	*launched = exec;
	return NULL;
}

/* From now on the supervisor has the task's streams. False, with errno, if it cannot store them. */
static bool keep_streams(const struct supervisor *supervisor, struct exec *exec,
			 const int streams[3])
{
	struct attachment *attachment = &exec->attachment;

	relay_open(&attachment->relay, streams);
	return output_create(&attachment->relay.output,
			     detached_describe(supervisor, attachment, exec->started));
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
	const struct request_terms terms = { (const char *const[]){ "root", "user", "workdir",
								    "timeout", NULL } };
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
	if (request->header.detached && !keep_streams(supervisor, exec, streams)) {
		problem = xformat(
			"cannot keep the task's output: %m; make room in hutch's state folder");
		exec_forget(exec);
		return problem;
	}
	exec->is_held = false;
	exec->task.outcome.timeout_ms = choose_timeout_ms(&policy, vm, request->header.detached);
	/* A VM that ends with its first task has one point for all that happens in it. */
	if (supervisor->task.idle)
		recorder_begin_task(&supervisor->dispatch.recorder, exec->id, exec->command);
	attachment_begin(&exec->attachment, &request->header, client_fd,
			 request->header.detached ? NULL : streams);
	return NULL;
}

/* The client that started the task had the guest's own streams, so the guest needs new ones. */
static bool take_streams_back(struct supervisor *supervisor, struct exec *exec)
{
	struct guest_attach order;
	int streams[3];

	if (exec->attachment.relay.is_open)
		return true;
	if (!services_offer_streams(&supervisor->dispatch.services, 3, streams,
				    &order.first_stream))
		return false;
	keep_streams(supervisor, exec, streams);
	exec->awaits_streams = true;
	exec->task.outcome.status = -1;
	task_tell(&exec->task, GUEST_ATTACH, &order, sizeof(order));
	return true;
}

static bool is_running(const struct exec *exec)
{
	return !exec->is_held && !exec->is_over &&
	       (exec->attachment.relay.is_open || exec->task.outcome.status < 0);
}

char *execs_kill(struct execs *execs, uint32_t *id)
{
	struct exec *found = NULL;

	FOR_EACH_EXEC(exec, execs) {
		if (!is_running(exec) || (*id && exec->id != *id))
			continue;
		if (found)
			return xstrdup(
				"it runs several tasks; add the number of one, from 'hutch ls'");
		found = exec;
	}
	if (!found)
		return xstrdup("it runs no such task; see 'hutch ls'");
	task_stop(&found->task, TASK_STOP_MS);
	*id = found->id;
	return NULL;
}

bool execs_has_running(const struct execs *execs, uint32_t id)
{
	FOR_EACH_EXEC(exec, execs) {
		if (exec->id == id)
			return is_running(exec);
	}
	return false;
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
static void take_message(struct exec *exec, const struct message *message)
{
	if (!exec->awaits_streams)
		task_take(&exec->task, message);
	else if (message->type == GUEST_STARTED)
		exec->awaits_streams = false;
}

static void take_hang_up(struct supervisor *supervisor, struct exec *exec)
{
	if (exec->task.phase < PHASE_RUNNING)
		task_stop(&exec->task, 0);
	else if (exec->task.outcome.status < 0 && supervisor->task.phase == PHASE_RUNNING)
		take_streams_back(supervisor, exec);
}

static enum ending find_ending(const struct exec *exec)
{
	const struct task *task = &exec->task;

	if (task->outcome.ending != ENDING_NONE)
		return task->outcome.ending;
	return exec->is_lost || task->outcome.status < 0 ? ENDING_STOPPED : task_own_ending(task);
}

/* Of a task with a relay: lets the guest go, and stores the status. */
static void finish(struct supervisor *supervisor, struct exec *exec)
{
	struct attachment *attachment = &exec->attachment;
	struct task_outcome outcome = exec->task.outcome;
	AUTO_FREE char *note = NULL;

	outcome.ending = find_ending(exec);

	const struct notice_end end = { &supervisor->boot->policy.writable,
					supervisor->clients.name, exec->id,
					outcome_explain(&outcome, &note) };

	exec->is_over = true;
	exec->task.deadline = 0;
	channel_flush(&exec->task.control);
	channel_close(&exec->task.control);
	relay_cut(&attachment->relay);
	output_finish(
		&attachment->relay.output,
		json_pack("{si so sI}", "status", end.status, "note", json_escaped_or_null(note),
			  "refusals",
			  (json_int_t)(supervisor->dispatch.audit.refusals - exec->refusals)));
	if (!attachment->has_streams && supervisor->task.phase == PHASE_RUNNING &&
	    supervisor->task.outcome.ending == ENDING_NONE)
		notice_give_end(&end);
}

/*
 * A task with a status keeps its deadline until its client has all the output, and hangs up; or
 * until its relay has it.
 */
static void follow_up(struct supervisor *supervisor, struct exec *exec)
{
	const struct task_outcome *outcome = &exec->task.outcome;
	struct attachment *attachment = &exec->attachment;
	struct audit *audit = &supervisor->dispatch.audit;
	bool has_relay = attachment->relay.is_open, has_status = outcome->status >= 0;
	bool is_cut_off = outcome->ending != ENDING_NONE;

	if (exec->task.phase >= PHASE_RUNNING && !attachment->told_started) {
		attachment_tell(attachment, REPLY_STARTED, *outcome, ENDING_NONE);
		attachment->told_started = true;
	}
	if (has_status)
		log_end(audit, exec, outcome->status);
	if (has_relay && !exec->is_over &&
	    (is_cut_off || exec->is_lost || (has_status && relay_has_all(&attachment->relay))))
		finish(supervisor, exec);
	if (has_status && !attachment->told_exited && (!has_relay || attachment->has_streams)) {
		attachment_tell(attachment, REPLY_EXITED, *outcome, find_ending(exec));
		attachment->told_exited = true;
	}
	if (is_cut_off) {
		log_end(audit, exec, exec->task.timed_out ? EXIT_TIMEOUT : EXIT_HUTCH);
		attachment_tell(attachment, REPLY_ENDED, *outcome, outcome->ending);
	}
	if (!exec->is_held && (is_cut_off || (attachment->told_exited && !is_running(exec) &&
					      attachment->client_fd < 0)))
		exec_forget(exec);
}

static void turn_exec(struct supervisor *supervisor, struct exec *exec, struct loop *loop)
{
	struct task *task = &exec->task;
	struct message message;

	if (!attachment_turn(&exec->attachment, task, loop))
		take_hang_up(supervisor, exec);
	while (task_next(task, loop, &message))
		take_message(exec, &message);
	if (task->phase == PHASE_BOOTED && task->outcome.ending == ENDING_NONE)
		task_start(task, exec->start, exec->attachment.window);
	task_turn(task);
	if (task->control.closed && task->outcome.status < 0) {
		task->outcome.status = EXIT_HUTCH;
		exec->is_lost = true;
	}
	follow_up(supervisor, exec);
}

char *execs_attach(struct supervisor *supervisor, const struct control_request *request,
		   int *client_fd)
{
	uint32_t id = request->header.task;
	struct exec *found = NULL;

	FOR_EACH_EXEC(exec, &supervisor->execs) {
		if (!exec->is_held && (id ? exec->id == id : !found || exec->id > found->id))
			found = exec;
	}
	if (!found)
		return xstrdup("it has no such task; see 'hutch ls'");
	if (found->task.phase < PHASE_RUNNING)
		return xstrdup("that task is still starting; try again");
	if (!take_streams_back(supervisor, found))
		return xformat("cannot make the task's streams: %m");

	char *problem =
		attachment_replace(&found->attachment, &found->task, &request->header, client_fd);

	follow_up(supervisor, found);
	return problem;
}

void execs_watch(const struct execs *execs, struct loop *loop)
{
	FOR_EACH_EXEC(exec, execs) {
		task_watch(&exec->task, loop);
		attachment_watch(&exec->attachment, loop);
	}
}

void execs_turn(struct supervisor *supervisor, struct loop *loop)
{
	FOR_EACH_EXEC(exec, &supervisor->execs)
		turn_exec(supervisor, exec, loop);
}

void execs_notify(const struct execs *execs, const char *text)
{
	FOR_EACH_EXEC(exec, execs)
		control_send_text(exec->attachment.client_fd, REPLY_NOTICE, text);
}

bool execs_use_terminal(const struct execs *execs, dev_t device)
{
	FOR_EACH_EXEC(exec, execs) {
		if (attachment_uses_terminal(&exec->attachment, device))
			return true;
	}
	return false;
}

json_t *execs_describe(const struct execs *execs)
{
	json_t *tasks = json_array();

	FOR_EACH_EXEC(exec, execs) {
		if (!exec->attachment.told_exited)
			json_array_append_new(tasks,
					      json_pack("{si so sb}", "id", exec->id, "command",
							json_escaped(exec->command), "ended",
							exec->is_over));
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
	FOR_EACH_EXEC(exec, &supervisor->execs) {
		if (exec->attachment.relay.is_open && !exec->is_over)
			finish(supervisor, exec);
		attachment_close(&exec->attachment);
	}
}
