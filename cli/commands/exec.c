/* hutch exec and hutch attach. */
#include "cli/commands/exec.h"

#include <stdio.h>
#include <sys/socket.h>

#include "base/io.h"
#include "base/jail/spawn.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "policy/settings.h"
#include "supervisor/guest_config.h"
#include "supervisor/lifecycle.h"
#include "supervisor/secrets/secrets.h"

enum {
	START_MS = 120000
};

static const struct usage exec_usage = {
	"usage: hutch exec [OPTION...] NAME [OPTION...] [--] COMMAND [ARG...]\n\n"
	"Runs COMMAND in a VM, and starts that first if it is a long-lived one. On a terminal,\n"
	"Ctrl-] and then d detaches; so does losing the terminal.\n\n"
	"  -d, --detach              leave it running, with a terminal, and print its number\n"
	"  -e, --env NAME[=VALUE]    set a variable, or pass on the host's\n"
	"      --root                run it as root\n"
	"      --timeout DURATION    send it SIGTERM after this long, and then SIGKILL\n"
	"      --no-agent-flags      leave out the agent's flags for unattended work\n"
	"  -q, --quiet               print only hutch's own errors\n\n"
	"  hutch exec dev -- bash\n"
	"  hutch exec -d dev -- npm start\n",
	NULL,
	(const char *const[]){ "-d", "--detach", NULL },
	.leading_operands = 1,
};

static const struct usage attach_usage = { "usage: hutch attach NAME [TASK]\n\n"
					   "Attaches to a task that 'hutch exec' started; by "
					   "default the newest. 'hutch ls' lists them.\n\n"
					   "  hutch attach dev\n" };

static void receive_streams(const struct exec_client *client, int streams[GUEST_PORT_COUNT])
{
	for (size_t i = 0; i < GUEST_PORT_COUNT; i++) {
		int fds[PASSED_FD_LIMIT];

		poll(&(struct pollfd){ client->control_fd, POLLIN }, 1, -1);
		if (receive_with_fds(client->control_fd, &(char){ 0 }, 1, fds) != 1 || fds[0] < 0)
			die("%s has ended, or has run out of descriptors", client->name);
		streams[i] = fds[0];
	}
}

static void put_task(struct exec_client *client)
{
	struct channel *guest = &client->task.control;
	AUTO_FREE char *here = getcwd(NULL, 0);

	if (client->command.count == 0)
		return;
	guest_config_put_terminal(guest);
	for (size_t i = 0; i < client->environment.count; i++)
		channel_put_text(guest, GUEST_VARIABLE, client->environment.items[i]);
	for (size_t i = 0; i < client->command.count; i++)
		channel_put_text(guest, GUEST_ARGUMENT, client->command.items[i]);
	if (here && path_beneath(json_get_text(client->status, "workspace"), here))
		channel_put_text(guest, GUEST_FOLDER, here);
}

void exec_begin(struct exec_client *client)
{
	struct control_request request = { .kind = client->command.count ? CONTROL_EXEC
									 : CONTROL_ATTACH,
					   .task = client->reply.task };
	struct terminal *terminal = &client->task.terminal;
	int streams[GUEST_PORT_COUNT];

	for (size_t i = 0, used = 0; i < client->command.count; i++, used = strlen(request.command))
		snprintf(request.command + used, sizeof(request.command) - used, i ? " %s" : "%s",
			 client->command.items[i]);
	if (!client->task.idle)
		terminal_init(terminal);
	request.terminal = client->start.detached || terminal->descriptors;
	client->control_fd = control_demand(client->name, request, &client->reply);
	receive_streams(client, streams);
	task_open(&client->task, streams, START_MS);
	if (!client->reply.terminal)
		terminal->descriptors = 0;
	if (client->start.detached)
		client->start.terminals =
			BIT(STDIN_FILENO) | BIT(STDOUT_FILENO) | BIT(STDERR_FILENO);
	put_task(client);
}

static void take_notice(struct exec_client *client)
{
	struct control_reply notice;

	if (recv(client->control_fd, &notice, sizeof(notice), 0) == sizeof(notice))
		say("%.500s", notice.text);
	else
		close_fd(&client->control_fd);
}

static void turn(struct exec_client *client)
{
	struct task *task = &client->task;
	struct loop loop = {};
	struct message message;

	task_watch(task, &loop);
	loop_watch(&loop, client->control_fd);
	loop_wait(&loop);
	if (loop_is_ready(&loop, client->control_fd))
		take_notice(client);
	while (task_next(task, &loop, &message))
		task_take(task, &message);
	if (task->phase == PHASE_BOOTED)
		task_start(task, client->start);
	task_turn(task, &loop);
	if (client->start.detached && task->phase == PHASE_RUNNING)
		task->ending = task->notice ? ENDING_EXITED : ENDING_DETACHED;
	else if (task->control.closed && task->status < 0 &&
		 (task->phase < PHASE_RUNNING || task->outputs_ended == 2))
		task->ending = ENDING_STOPPED;
}

static void tell_refusals(const struct exec_client *client)
{
	AUTO_JSON *now = control_status(client->name);
	json_int_t count = json_integer_value(json_object_get(now, "refusals")) -
			   json_integer_value(json_object_get(client->status, "refusals"));

	if (count > 0)
		say("%s was refused something meanwhile; 'hutch log %s --denied' shows what",
		    client->name, client->name);
}

static int explain(const struct exec_client *client)
{
	const struct task *task = &client->task;

	if (task->ending <= ENDING_TIMED_OUT)
		return task_explain(task);
	if (client->start.detached && task->ending == ENDING_DETACHED)
		printf("%u\n", client->reply.task);
	else if (task->ending == ENDING_DETACHED)
		say("detached; to come back: hutch attach %s %u", client->name, client->reply.task);
	else if (task->ending == ENDING_NO_BOOT)
		say("the guest of %s does not answer; try 'hutch stop %s'", client->name,
		    client->name);
	else
		say("lost the task: %s has stopped, or the task was attached elsewhere",
		    client->name);
	return task->ending == ENDING_DETACHED ? EXIT_SUCCESS : EXIT_HUTCH;
}

static int follow(struct exec_client *client, bool quiet)
{
	struct task *task = &client->task;

	task->detachable = true;
	task->idle = client->start.detached;
	task_block_signals();
	exec_begin(client);
	while (task->ending == ENDING_NONE)
		turn(client);
	task_close(task);
	task_unblock_signals(task);
	if (client->start.detached && task->notice)
		task->status = EXIT_NOT_FOUND;
	if (!quiet && !client->start.detached)
		tell_refusals(client);
	return explain(client);
}

static void check_flags(const struct policy *policy)
{
	static const char *const allowed[] = { "env", "root", "timeout", "quiet",
					       "no-agent-flags" };

	FOR_EACH_ENTRY(entry, policy) {
		bool known = false;

		FOR_EACH(name, allowed)
			known |= equal(entry->setting->name, *name);
		if (!known)
			die("%s is the VM's and not one task's; see 'hutch update', and 'hutch "
			    "create'",
			    entry->place);
	}
}

static void check_secrets(const struct exec_client *client)
{
	const json_t *secret;
	size_t i;

	json_array_foreach(json_object_get(client->status, "secrets"), i, secret) {
		const char *name = json_string_value(secret) ?: "";

		secrets_check_not_given(name, getenv(name), &client->command, &client->environment);
	}
}

int exec_main(char **arguments)
{
	struct exec_client *client = xalloc(sizeof(*client));
	struct strings options = {}, operands = flags_parse(&exec_usage, arguments, &options);
	struct policy policy;

	spawn_reserve_fds();
	client->start = guest_config_user();
	policy_init(&policy);
	insist(options_apply(&options, &policy, true) ?: options_apply(&options, &policy, false));
	check_flags(&policy);
	for (size_t i = 0; i < operands.count; i++) {
		const char *word = operands.items[i];

		if (client->command.count == 0 && (equal(word, "-d") || equal(word, "--detach")))
			client->start.detached = true;
		else if (!client->name)
			client->name = word;
		else
			strings_add(&client->command, word);
	}
	if (client->command.count == 0)
		die("name a VM and a command, as in 'hutch exec dev -- bash'");
	if (client->start.detached && policy.timeout_ms)
		die("--timeout needs a hutch that waits, and so cannot go with --detach; use "
		    "timeout(1) in the guest");
	client->status = lifecycle_reach(client->name);
	client->environment = policy.environment;
	check_secrets(client);
	client->start.as_root = policy_find_entry(&policy, "root")
					? policy.root
					: json_is_true(json_object_get(client->status, "root"));
	client->task.timeout_ms = policy_find_entry(&policy, "timeout") || client->start.detached
					  ? policy.timeout_ms
					  : (uint64_t)json_integer_value(
						    json_object_get(client->status, "timeout_ms"));
	return follow(client, policy.quiet);
}

int attach_main(char **arguments)
{
	struct exec_client *client = xalloc(sizeof(*client));
	uint64_t id = 0;

	if (!*arguments || **arguments == '-' ||
	    (arguments[1] && (arguments[2] || !text_to_number(arguments[1], UINT32_MAX, &id))))
		flags_want_name(&attach_usage, arguments,
				"name a VM, and perhaps the number of a task; see 'hutch ls'");
	spawn_reserve_fds();
	client->name = *arguments;
	client->reply.task = (uint32_t)id;
	client->status = control_status(client->name);
	return follow(client, false);
}
