/* hutch policy show: the policy in force, as an INI file with each line's origin. */
#include <stdio.h>

#include "base/log.h"
#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "client/names.h"
#include "client/vm.h"
#include "supervisor/audit/describe.h"
#include "supervisor/lifecycle.h"
#include "supervisor/vm_store.h"

static const struct usage usage = {
	"usage: hutch policy show [--json] [NAME]\n"
	"       hutch policy show [--json] OPTION...\n\n"
	"Prints a policy, with the presets expanded and the file and line of each rule: that\n"
	"of the VM whose name starts with NAME, or of this folder's VM. With options, or if\n"
	"there is no such VM, it is what 'hutch run' would apply, and it then fails, with 125,\n"
	"if that run would fail before it boots.\n",
	"  hutch policy show dev\n"
	"  hutch policy show --profile deployer\n"
	"  hutch policy show --allow @github\n",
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

	if (*json_get_text(description, "vm"))
		printf("# VM %s, %s; for 'hutch run' here, see 'hutch policy show -w .'\n",
		       json_get_text(description, "vm"),
		       json_is_true(json_object_get(description, "running")) ? "as it runs"
									     : "at its next start");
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

static void show(json_t *description, bool as_json)
{
	json_object_set_new(description, "version", json_integer(EVENT_FORMAT_VERSION));
	if (as_json)
		json_print(description);
	else
		print_description(description);
}

static void show_vm(const char *name, bool as_json)
{
	AUTO_JSON *status = client_status(name), *description = NULL;
	bool runs = status || !vms_exists(name);
	AUTO_JSON *record = runs ? NULL : vm_store_read(name, "vm.json");

	if (*json_get_text(status, "problem"))
		die("%s", json_get_text(status, "problem"));
	if (runs)
		insist(client_policy(name, &description));
	else
		description = describe_policy(&lifecycle_configure(name, record)->policy, true);
	json_object_update_new(description, json_pack("{ss sb}", "vm", name, "running", runs));
	show(description, as_json);
}

static void show_run(const struct strings *options, bool as_json)
{
	struct boot *boot = xalloc(sizeof(*boot));

	configure(&boot->policy, &boot->npm, options, NULL);

	AUTO_JSON *description = describe_policy(&boot->policy, true);

	show(description, as_json);
	/* Afterwards, so that the lines which an error speaks of can be seen. */
	fflush(stdout);
	boot_check(boot);
}

int policy_show_main(char **arguments)
{
	AUTO_STRINGS struct strings options = {};
	AUTO_STRINGS struct strings operands = flags_parse(&usage, arguments, &options);
	const char *given = NULL;

	for (size_t i = 0; i < operands.count; i++) {
		if (equal(operands.items[i], "--json"))
			continue;
		if (given || options.count > 0)
			die("'hutch policy show' takes only options, or one VM's name; to ask "
			    "about %s, use 'hutch policy check'",
			    operands.items[i]);
		given = operands.items[i];
	}

	AUTO_FREE char *name = NULL;
	AUTO_FREE char *problem =
		options.count > 0 ? NULL : names_find_vm(given, NAMES_GUESS, &name);

	if (problem && given)
		die("%s. To ask about a host or a path, use 'hutch policy check'", problem);
	if (name)
		show_vm(name, strings_have(&operands, "--json"));
	else
		show_run(&options, strings_have(&operands, "--json"));
	return EXIT_SUCCESS;
}
