/* hutch output, wait and kill. */
#include "base/jail/spawn.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/detached.h"
#include "cli/flags.h"
#include "client/detached.h"
#include "client/names.h"

static const struct usage output_usage = {
	"usage: hutch output [NAME [TASK]] [--follow]\n\n"
	"Prints the last 7 to 8 MiB that a detached task wrote, while it runs or afterwards. The\n"
	"task does not notice. By default it is that of 'hutch run -d', or else the newest.\n\n"
	"  -f, --follow     go on until the task ends\n\n"
	"  hutch output night --follow\n"
};

static const struct usage wait_usage = {
	"usage: hutch wait [NAME [TASK]]\n\n"
	"Waits until a detached task has ended, prints its report, and exits with its status.\n"
	"By default it is that of 'hutch run -d', or else the newest.\n\n"
	"  hutch wait night && hutch diff night\n"
};

static const struct usage kill_usage = {
	"usage: hutch kill NAME [TASK]\n\n"
	"Sends SIGTERM to a task, and ends it within 10 s. By default it is that of 'hutch run',\n"
	"whose VM ends with it, or else the only one. 'hutch ls' lists them.\n\n"
	"  hutch kill dev 2\n"
};

struct target {
	const char *name; /* or NULL */
	uint32_t task;	  /* or 0 */
	bool follows;
};

static struct target read_target(const struct usage *usage, char **arguments)
{
	struct target target = {};
	bool has_task = false;
	uint64_t number;

	for (char **word = arguments; *word; word++) {
		if (usage == &output_usage && (equal(*word, "--follow") || equal(*word, "-f"))) {
			target.follows = true;
		} else if (!target.name && **word != '-') {
			target.name = *word;
		} else if (!has_task && text_to_number(*word, UINT32_MAX, &number)) {
			target.task = (uint32_t)number;
			has_task = true;
		} else {
			AUTO_FREE char *mistake =
				xformat("'%.100s' has no place here; %.*s", *word,
					(int)strcspn(usage->opening, "\n"), usage->opening);

			flags_want_name(usage, arguments, mistake);
		}
	}
	spawn_reserve_fds();
	return target;
}

int output_main(char **arguments)
{
	const struct target target = read_target(&output_usage, arguments);
	AUTO_JSON *record = NULL;

	insist(client_find_detached(target.name, target.task, &record));
	detached_print_output(record, target.follows);
	return EXIT_SUCCESS;
}

int wait_main(char **arguments)
{
	const struct target target = read_target(&wait_usage, arguments);
	AUTO_JSON *record = NULL;

	insist(client_find_detached(target.name, target.task, &record));

	int status = detached_report(&record);
	json_int_t task = json_integer_value(json_object_get(record, "task"));
	AUTO_FREE char *which = task ? xformat("task %lld", task) : xstrdup("the task");

	if (json_object_get(record, "status"))
		say("%s of %s ended with status %d", which, json_get_text(record, "name"), status);
	return status;
}

int kill_main(char **arguments)
{
	const struct target target = read_target(&kill_usage, arguments);
	AUTO_FREE char *name = NULL;

	if (target.name && client_has_ended(target.name, target.task))
		say("that task has ended already; see 'hutch wait' and 'hutch output'");
	else
		insist(names_find_vm(target.name, NAMES_EXACT, &name)
			       ?: client_kill(name, target.task));
	return EXIT_SUCCESS;
}
