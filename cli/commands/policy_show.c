/* hutch policy show: the policy in force, as an INI file with each line's origin. */
#include <stdio.h>

#include "base/log.h"
#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "supervisor/audit/describe.h"
#include "supervisor/boot.h"

static const struct usage usage = {
	"usage: hutch policy show [--json] [OPTION...]\n\n"
	"Prints the policy that 'hutch run' would apply with these options, with the presets\n"
	"expanded and the file and line of each rule. It then fails, with 125, if that run would\n"
	"fail before it boots.\n",
	"  hutch policy show --profile deployer\n  hutch policy show --allow @github\n",
	(const char *const[]){ "--json", NULL },
};

static void print_section(const json_t *list, const char *section)
{
	const json_t *setting;
	size_t i;

	printf("\n[%s]\n", section);
	json_array_foreach(list, i, setting) {
		AUTO_FREE char *line = xformat("%s = %s", json_get_text(setting, "key"),
					       json_get_text(setting, "value"));

		if (equal(json_get_text(setting, "section"), section))
			printf("%-52s # %s\n", line, json_get_text(setting, "origin"));
	}
}

static void print_description(const json_t *description)
{
	const json_t *list = json_object_get(description, "settings"), *item;
	AUTO_STRINGS struct strings sections = {};
	size_t i;

	printf("# workspace %s\n", json_get_text(description, "workspace"));
	if (*json_get_text(description, "profile"))
		printf("# profile %s\n", json_get_text(description, "profile"));
	printf("# Agent configuration is never writable. What is not listed here is denied.\n");
	json_array_foreach(list, i, item)
		if (strings_add_once(&sections, json_get_text(item, "section")))
			print_section(list, json_get_text(item, "section"));
	json_array_foreach(json_object_get(description, "warnings"), i, item)
		printf("%s# warning: %s\n", i == 0 ? "\n" : "", json_string_value(item));
}

int policy_show_main(char **arguments)
{
	struct boot *boot = xalloc(sizeof(*boot));
	struct strings operands = flags_configure(&boot->policy, &boot->npm, &usage, arguments);

	for (size_t i = 0; i < operands.count; i++)
		if (!equal(operands.items[i], "--json"))
			die("'hutch policy show' takes only options; to ask about %s, use 'hutch "
			    "policy check'",
			    operands.items[i]);

	AUTO_JSON *description = describe_policy(&boot->policy, true);

	json_object_set_new(description, "version", json_integer(EVENT_FORMAT_VERSION));
	if (operands.count == 0)
		print_description(description);
	else if (json_dumpf(description, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII) == 0)
		putchar('\n');
	/* Afterwards, so that the lines which an error speaks of can be seen. */
	fflush(stdout);
	boot_check(boot);
	return EXIT_SUCCESS;
}
