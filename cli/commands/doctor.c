/* hutch doctor: whether this machine can run tasks, and with --test the proof. */
#include <signal.h>

#include "base/log.h"
#include "cli/commands/commands.h"
#include "cli/doctor/checkup.h"
#include "cli/flags.h"

static const char *const passed_on[] = { "engine", "memory", "boot-timeout", "timeout", NULL };

static const struct usage usage = {
	"usage: hutch doctor [--json] [--test [OPTION...]]\n\n"
	"Checks that this machine can run tasks, and says how to fix what is missing.\n"
	"The exit status is 1 if a check fails; a warning only costs speed or a feature.\n\n"
	"      --test                          also try real guests, with servers on loopback\n"
	"      --json                          a report for a bug, with nothing private in it\n\n",
	"  hutch doctor\n"
	"  hutch doctor --test --json\n",
	(const char *const[]){ "--test", "--json", NULL },
	.lists = passed_on,
};

static void add_flag(struct strings *flags, const char *option)
{
	for (const char *const *key = passed_on; *key; key++) {
		if (option_value(option, *key)) {
			strings_add_format(flags, "--%s", option);
			return;
		}
	}
	die("'hutch doctor' does not take --%.*s; see 'hutch doctor --help'",
	    (int)strcspn(option, "="), option);
}

int doctor_main(char **arguments)
{
	AUTO_STRINGS struct strings options = {}, flags = {};
	AUTO_STRINGS struct strings operands = flags_parse(&usage, arguments, &options);
	AUTO_JSON *checks = json_array();
	struct checkup checkup = { strings_have(&operands, "--json"), .checks = checks };
	bool tests = strings_have(&operands, "--test");

	for (size_t i = 0; i < operands.count; i++)
		if (!equal(operands.items[i], "--test") && !equal(operands.items[i], "--json"))
			die("'hutch doctor' does not take '%s'; see 'hutch doctor --help'",
			    operands.items[i]);
	for (size_t i = 0; i < options.count; i++)
		add_flag(&flags, options.items[i]);
	if (flags.count > 0 && !tests)
		die("%s is for the guests of --test; add that", flags.items[0]);
	signal(SIGCHLD, SIG_DFL);
	checkup_inspect_host(&checkup);
	if (tests)
		checkup_try_guests(&checkup, &flags);
	if (checkup.as_json)
		checkup_print_json(&checkup);
	return checkup.has_failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
