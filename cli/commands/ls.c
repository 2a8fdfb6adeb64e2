/* hutch ls: the VMs that run, and the long-lived ones that do not. */
#include <stdio.h>
#include <time.h>

#include "base/log.h"
#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "client/vm.h"
#include "policy/units.h"

#define ROW "%-26s %-10s %-7s %-11s "

static const struct usage usage = { "usage: hutch ls [--json]\n\nLists the VMs, with their ages, "
				    "next resets, ports and tasks.\n\n"
				    "  hutch ls --json\n" };

static json_t *date_or_null(time_t time)
{
	char text[32];

	strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&time, &(struct tm){}));
	return time ? json_string(text) : json_null();
}

static void print_json(json_t *vms)
{
	static const char *const internal[] = { "born", "reset_at", "refusals",	      "timeout_ms",
						"root", "secrets",  "control_version" };
	json_t *vm;
	size_t i;

	json_array_foreach(vms, i, vm) {
		time_t born = json_integer_value(json_object_get(vm, "born"));

		json_object_set_new(vm, "created", date_or_null(born));
		json_object_set_new(vm, "age_seconds",
				    born ? json_integer(time(NULL) - born) : json_null());
		json_object_set_new(
			vm, "next_reset",
			date_or_null(json_integer_value(json_object_get(vm, "reset_at"))));
		FOR_EACH(key, internal)
			json_object_del(vm, *key);
	}
	json_dumpf(vms, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII);
	putchar('\n');
}

static void print_vm(const json_t *vm)
{
	time_t now = time(NULL), born = json_integer_value(json_object_get(vm, "born"));
	time_t reset_at = json_integer_value(json_object_get(vm, "reset_at"));
	AUTO_FREE char *age = born ? units_format_span(now - born) : xstrdup("-");
	AUTO_FREE char *left = units_format_span(reset_at - now), *soon = xformat("in %s", left);
	AUTO_JSON *workspace = json_escaped(json_get_text(vm, "workspace"));
	const json_t *item;
	size_t i;

	printf(ROW "%s\n", json_get_text(vm, "name"), json_get_text(vm, "state"), age,
	       !reset_at ? "-" : (reset_at > now ? soon : "overdue"), json_string_value(workspace));
	json_array_foreach(json_object_get(vm, "ports"), i, item)
		printf("  port 127.0.0.1:%lld leads to %lld\n",
		       json_integer_value(json_object_get(item, "host")),
		       json_integer_value(json_object_get(item, "guest")));
	json_array_foreach(json_object_get(vm, "tasks"), i, item)
		printf("  task %lld%s: %s\n", json_integer_value(json_object_get(item, "id")),
		       json_is_true(json_object_get(item, "ended")) ? " (ended)" : "",
		       json_get_text(item, "command"));
}

int ls_main(char **arguments)
{
	bool as_json = *arguments && equal(*arguments, "--json");
	AUTO_JSON *vms = json_array();
	const json_t *vm;
	size_t i;

	if (arguments[as_json])
		flags_want_name(&usage, arguments + as_json, "'hutch ls' takes only --json");
	insist(client_list(vms));
	if (as_json) {
		print_json(vms);
		return EXIT_SUCCESS;
	}
	printf(ROW "%s\n", "NAME", "STATE", "AGE", "NEXT RESET", "WORKSPACE");
	json_array_foreach(vms, i, vm)
		print_vm(vm);
	return EXIT_SUCCESS;
}
