/* hutch ls: the VMs that run, the long-lived ones that do not, and the copies. */
#include <stdio.h>
#include <time.h>

#include "base/log.h"
#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "client/vm.h"
#include "policy/units.h"
#include "protocol/attempts.h"

#define ROW "%-26s %-11s %-7s %-11s "
#define COPY_ROW "%-26s %-11s %-7s %s\n"

static const struct usage usage = {
	"usage: hutch ls [--copies] [--json]\n\n"
	"Lists the VMs, with their ages, next resets, ports and tasks, and then the copies.\n\n"
	"      --copies     only the copies\n"
	"      --json       as an array: of the VMs, or with --copies of those\n\n"
	"  hutch ls --json\n"
};

static json_t *date_or_null(time_t time)
{
	char text[32];

	strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&time, &(struct tm){}));
	return time ? json_string(text) : json_null();
}

static void print_json(json_t *vms)
{
	static const char *const internal[] = {
		"born",	   "reset_at",	      "refusals", "timeout_ms", "root",
		"secrets", "control_version", "writable", "docker"
	};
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
	json_print(vms);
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
	if (*json_get_text(vm, "problem"))
		printf("  %s\n", json_get_text(vm, "problem"));
	if (*json_get_text(vm, "copy"))
		printf("  on the copy %s\n", json_get_text(vm, "copy"));
	json_array_foreach(json_object_get(vm, "ports"), i, item)
		printf("  port 127.0.0.1:%lld leads to %lld\n",
		       json_integer_value(json_object_get(item, "host")),
		       json_integer_value(json_object_get(item, "guest")));
	json_array_foreach(json_object_get(vm, "tasks"), i, item)
		printf("  task %lld%s: %s\n", json_integer_value(json_object_get(item, "id")),
		       json_is_true(json_object_get(item, "ended")) ? " (ended)" : "",
		       json_get_text(item, "command"));
}

/* One that cannot be read is listed all the same, so that it can be discarded. */
static json_t *describe_copy(const char *name)
{
	AUTO_ATTEMPT attempt;
	AUTO_FREE char *problem = attempt_open(name, &attempt);
	const char *state = attempts_is_held(name) ? "in use" : "kept";

	return json_pack("{ss ss so so so}", "name", name, "state", problem ? "unreadable" : state,
			 "workspace", json_escaped(attempt.workspace ?: ""), "created",
			 date_or_null(attempt.created), "age_seconds",
			 attempt.created ? json_integer(time(NULL) - attempt.created)
					 : json_null());
}

static void print_copy(const json_t *copy)
{
	AUTO_FREE char *age =
		units_format_span(json_integer_value(json_object_get(copy, "age_seconds")));

	printf(COPY_ROW, json_get_text(copy, "name"), json_get_text(copy, "state"), age,
	       json_get_text(copy, "workspace"));
}

static void list_copies(bool as_json, bool follows_vms)
{
	AUTO_STRINGS struct strings names = {};
	AUTO_JSON *copies = json_array();
	const json_t *copy;
	size_t i;

	attempts_list(&names);
	for (i = 0; i < names.count; i++)
		json_array_append_new(copies, describe_copy(names.items[i]));
	if (as_json) {
		json_print(copies);
		return;
	}
	if (names.count > 0 || !follows_vms)
		printf("%s" COPY_ROW, follows_vms ? "\n" : "", "COPY", "STATE", "AGE", "WORKSPACE");
	json_array_foreach(copies, i, copy)
		print_copy(copy);
}

static void list_vms(bool as_json)
{
	AUTO_JSON *vms = json_array();
	const json_t *vm;
	size_t i;

	client_list(vms);
	if (as_json) {
		print_json(vms);
		return;
	}
	printf(ROW "%s\n", "NAME", "STATE", "AGE", "NEXT RESET", "WORKSPACE");
	json_array_foreach(vms, i, vm)
		print_vm(vm);
}

int ls_main(char **arguments)
{
	bool as_json = false, only_copies = false;

	for (; *arguments; arguments++) {
		if (equal(*arguments, "--json"))
			as_json = true;
		else if (equal(*arguments, "--copies"))
			only_copies = true;
		else
			flags_want_name(&usage, arguments,
					"'hutch ls' takes only --json and --copies");
	}
	if (!only_copies)
		list_vms(as_json);
	if (only_copies || !as_json)
		list_copies(as_json, !only_copies);
	return EXIT_SUCCESS;
}
