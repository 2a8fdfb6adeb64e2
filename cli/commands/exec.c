/* hutch exec and hutch attach. */
#include "base/jail/spawn.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/detached.h"
#include "cli/flags.h"
#include "cli/follow.h"
#include "cli/task_report.h"
#include "client/detached.h"
#include "client/names.h"
#include "client/vm.h"
#include "protocol/task/preferences.h"
#include "protocol/task/terminal.h"
#include "supervisor/command_advice.h"

static const struct usage exec_usage = {
	"usage: hutch exec [OPTION...] NAME [OPTION...] [--] COMMAND [ARG...]\n"
	"       hutch exec [OPTION...] -- COMMAND [ARG...]\n\n"
	"Runs COMMAND in a VM, and starts that first if it is a long-lived one. On a terminal,\n"
	"Ctrl-] and then d detaches; so does losing the terminal. NAME may be the start of a\n"
	"name; without it, this folder's VM.\n\n"
	"  -d, --detach              leave it running, with a terminal, and print its number\n"
	"  -e, --env NAME[=VALUE]    set a variable, or pass on the host's\n"
	"      --root                run it as root\n"
	"      --user USER[:GROUP]   or as this user of the guest's, by name or number\n"
	"      --workdir DIR         start it in this folder of the guest's\n"
	"      --timeout DURATION    send it SIGTERM after this long, and then SIGKILL\n"
	"      --no-agent-flags      leave out the agent's flags for unattended work\n"
	"      --report FILE         write the exit report there, as JSON\n"
	"  -q, --quiet               print only hutch's own errors\n\n"
	"  hutch exec dev -- bash\n"
	"  hutch exec -d dev -- npm start\n",
	NULL,
	(const char *const[]){ "-d", "--detach", NULL },
	.leading_operands = 1,
};

static const struct usage attach_usage = { "usage: hutch attach NAME [TASK]\n\n"
					   "Attaches to the task of 'hutch run -d', or to one of "
					   "'hutch exec'; by default the newest.\n"
					   "'hutch ls' lists them. Ctrl-] and then d detaches, and "
					   "so does a signal that ends hutch.\n\n"
					   "  hutch attach dev\n" };

/* Variables are taken from this process's environment, and the rest is left to the supervisor. */
static void read_options(const struct strings *options, struct policy *policy,
			 struct control_request *request)
{
	static const char *const passed[] = { "root", "user", "workdir", "timeout", NULL };
	const char *other = options_find_other(
		options, (const char *const[]){ "env", "root", "user", "workdir", "timeout",
						"quiet", "report", "no-agent-flags", NULL });

	if (other)
		die("--%.*s is the VM's and not one task's; see 'hutch update', and 'hutch create'",
		    (int)strcspn(other, "="), other);
	insist(options_apply(options, policy, false));
	for (size_t i = 0; i < options->count; i++)
		if (!options_find_other(&(struct strings){ &options->items[i], 1 }, passed))
			strings_add(&request->options, options->items[i]);
	preferences_collect(&request->preferences);
	terminal_add_variables(&request->environment);
	strings_add_all(&request->environment, &policy->environment);
}

/* The supervisor checks the values that it knows. This shell may have newer ones. */
static void check_secrets(const json_t *status, const struct control_request *request)
{
	const json_t *secret;
	size_t i;

	json_array_foreach(json_object_get(status, "secrets"), i, secret) {
		const char *name = json_string_value(secret) ?: "";

		insist(secret_check_not_given(name, getenv(name), &request->command,
					      &request->environment));
	}
}

/* Whether the first operand stands after "--". A VM's whole name may stand there too. */
static bool lacks_name(char **arguments, const struct strings *operands)
{
	size_t first = 0, after = 0;

	while (first < operands->count && *operands->items[first] == '-')
		first++;
	while (*arguments && !equal(*arguments, "--"))
		arguments++;
	while (*arguments && arguments[after + 1])
		after++;
	if (after == 0 || after < operands->count - first)
		return false;

	AUTO_STRINGS struct strings names = {};

	client_list_names(&names);
	return operands->count - first < 2 || !strings_have(&names, operands->items[first]);
}

static char *find_vm(const char *given)
{
	char *name;
	AUTO_FREE char *problem = names_find_vm(given, NAMES_GUESS, &name);

	if (problem && given)
		die("%s. For this folder's VM, put -- before the command", problem);
	insist(problem);
	return name;
}

static void mention_folder(const json_t *status, const char *here)
{
	const char *workspace = json_get_text(status, "workspace");

	if (!here || !path_beneath(workspace, here))
		say("this folder is outside the workspace of %s, so the task runs in %s",
		    json_get_text(status, "name"), workspace);
}

static void advise(const struct strings *command, const struct followed *task, const json_t *status,
		   bool quiet)
{
	AUTO_STRINGS struct strings writable = {};
	const char *name = json_get_text(status, "name");

	client_add_writable(status, &writable);
	if (task->ending == ENDING_EXITED && (!quiet || task->did_not_start))
		command_advise(&(struct failed_command){
			.words = command,
			.status = task->status,
			.did_not_start = task->did_not_start,
			.has_docker = json_is_true(json_object_get(status, "docker")),
			.writable = &writable,
			.vm = json_is_true(json_object_get(status, "long_lived")) ? name : NULL });
}

int exec_main(char **arguments)
{
	AUTO_STRINGS struct strings options = {};
	AUTO_STRINGS struct strings operands = flags_parse(&exec_usage, arguments, &options);
	AUTO_FREE char *here = getcwd(NULL, 0);
	AUTO_CONTROL_REQUEST request = {};
	AUTO_JSON *before = NULL;
	bool is_nameless = lacks_name(arguments, &operands);
	const char *given = NULL;
	AUTO_POLICY policy;

	spawn_reserve_fds();
	policy_init(&policy);
	read_options(&options, &policy, &request);
	for (size_t i = 0; i < operands.count; i++) {
		const char *word = operands.items[i];

		if (request.command.count == 0 && (equal(word, "-d") || equal(word, "--detach")))
			request.header.detached = true;
		else if (!given && !is_nameless)
			given = word;
		else
			strings_add(&request.command, word);
	}
	if (request.command.count == 0)
		die("name a VM and a command, as in 'hutch exec dev -- bash', or for this folder's "
		    "VM 'hutch exec -- bash'");
	if (request.header.detached && policy.report_file)
		die("--report is written when the task ends, so it cannot go with --detach");
	if (here)
		strings_add(&request.folder, here);

	AUTO_FREE char *name = find_vm(given);

	insist(client_reach(name, STDERR_FILENO, &before));
	check_secrets(before, &request);
	if (!policy.quiet && !policy.workdir &&
	    !json_is_true(json_object_get(before, "no_workspace")))
		mention_folder(before, here);

	struct task_report report = { name, before, policy.quiet || request.header.detached,
				      policy.report_file };

	task_report_begin(&report);

	const struct followed task = follow_task(name, &request);

	advise(&request.command, &task, before, policy.quiet);
	return task_report_end(&report, &task);
}

int attach_main(char **arguments)
{
	uint64_t id = 0;

	if (!*arguments || **arguments == '-' ||
	    (arguments[1] && (arguments[2] || !text_to_number(arguments[1], UINT32_MAX, &id))))
		flags_want_name(&attach_usage, arguments,
				"name a VM, and perhaps the number of a task; see 'hutch ls'");
	spawn_reserve_fds();

	AUTO_JSON *before = client_status(*arguments), *record = NULL;

	if (!before && client_has_ended(*arguments, (uint32_t)id))
		die("that task has ended; see 'hutch wait' and 'hutch output'");

	const struct followed task =
		follow_task(*arguments, &(struct control_request){ { .task = (uint32_t)id } });

	/* The report on a VM's first task is its supervisor's. */
	if (task.id == 0 && task.ending == ENDING_EXITED) {
		insist(client_find_detached(json_get_text(before, "run"), 0, &record));
		return detached_report(&record);
	}
	if (task.id == 0)
		return task.status;
	return task_report_end(&(struct task_report){ *arguments, before }, &task);
}
