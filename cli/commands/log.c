/* hutch log: an audit log, for people. */
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>

#include "base/json.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/commands/suggest.h"
#include "client/names.h"
#include "policy/units.h"
#include "protocol/logs.h"
#include "protocol/points.h"
#include "protocol/vms.h"

enum {
	FOLLOW_MS = 200
};

static const char help[] =
	"usage: hutch log [OPTION...] [NAME|FILE]\n\n"
	"Shows the audit log of a run or a VM, by its name or the start of that. Without a name: "
	"the\n"
	"last run in this folder, or else of all.\n\n"
	"      --list       list the runs, and the points that they can be undone to\n"
	"  -f, --follow     go on until the run ends\n"
	"      --denied     only what was refused\n"
	"      --json       as JSON Lines; the list as an array\n"
	"      --suggest    print the rules that the run would have needed\n\n"
	"  hutch log --denied\n"
	"  hutch log --follow dev\n";

struct view {
	bool list, follow, denied, json, suggest;
	const char *name;
	struct suggestions suggestions;
};

static void read_arguments(struct view *view, char **arguments)
{
	const struct {
		const char *flag;
		bool *on;
	} flags[] = { { "--list", &view->list }, { "--follow", &view->follow },
		      { "-f", &view->follow },	 { "--denied", &view->denied },
		      { "--json", &view->json }, { "--suggest", &view->suggest } };

	for (; *arguments; arguments++) {
		bool known = false;

		if (equal(*arguments, "--help") || equal(*arguments, "-h"))
			exit(fputs(help, stdout) < 0);
		FOR_EACH(flag, flags)
			if (equal(*arguments, flag->flag))
				known = *flag->on = true;
		if (!known && (**arguments == '-' || view->name))
			die("'hutch log' does not take '%s'; see 'hutch log --help'", *arguments);
		if (!known)
			view->name = *arguments;
	}
	if (view->json && view->suggest)
		die("--json does not go with --suggest, which prints lines for a policy");
}

/* The file need not be one that hutch wrote. */
static void print_escaped(const char *format, const char *text)
{
	AUTO_JSON *escaped = json_escaped(text);

	printf(format, json_string_value(escaped));
}

static void print_value(const json_t *value)
{
	AUTO_FREE char *other = json_is_string(value) ? NULL : json_dumps(value, JSON_ENCODE_ANY);

	print_escaped("%s", other ?: json_string_value(value));
}

static void print_time(const json_t *event)
{
	struct tm parts = {};
	time_t time = strptime(json_get_text(event, "time"), "%Y-%m-%dT%H:%M:%S", &parts)
			      ? timegm(&parts)
			      : 0;
	char text[16];

	strftime(text, sizeof(text), "%H:%M:%S", localtime(&time));
	printf("%s  ", text);
}

static void print_policy(const json_t *event)
{
	const json_t *item;
	size_t i;

	json_array_foreach(json_object_get(event, "settings"), i, item) {
		print_escaped("\n            [%s] ", json_get_text(item, "section"));
		print_escaped("%s = ", json_get_text(item, "key"));
		print_escaped("%s", json_get_text(item, "value"));
		print_escaped("  # %s", json_get_text(item, "origin"));
	}
	json_array_foreach(json_object_get(event, "warnings"), i, item)
		print_escaped("\n            warning: %s", json_string_value(item) ?: "");
}

/* Whatever keys it has, so that events of a later version show too. */
static void print_event(json_t *event)
{
	static const char *const unshown[] = { "version", "time",     "run",	 "event",
					       "denied",  "settings", "warnings" };
	bool is_request = json_object_get(event, "request") && json_object_get(event, "method");
	bool first = true;
	const char *key;
	json_t *value;

	print_time(event);
	print_escaped("%-11s", json_get_text(event, "event"));
	printf("%s", json_is_true(json_object_get(event, "denied")) ? " DENIED" : "");
	json_object_foreach(event, key, value) {
		bool shown = !is_request || !strstr("method destination path", key);

		if (equal(key, "origin") || equal(key, "unprotect"))
			shown = !strstr(json_get_text(event, "reason"), json_get_text(event, key));
		FOR_EACH(other, unshown)
			shown &= !equal(key, *other);
		if (!shown)
			continue;
		print_escaped(first && json_is_string(value) ? " " : "  %s: ", key);
		print_value(value);
		first = false;
	}
	print_policy(event);
	putchar('\n');
}

static void take_line(struct view *view, const char *path, unsigned number, const char *line)
{
	AUTO_JSON *event = json_loads(line, 0, NULL);
	json_int_t version = json_integer_value(json_object_get(event, "version"));

	if (version > EVENT_FORMAT_VERSION)
		die("%s:%u is in format %lld, and this hutch reads up to %d; use a newer hutch",
		    path, number, version, EVENT_FORMAT_VERSION);
	if (version < 1)
		say("%s:%u is not an event, and is left out", path, number);
	else if (view->suggest)
		suggestions_add(&view->suggestions, event);
	else if (view->denied && !json_is_true(json_object_get(event, "denied")))
		return;
	else if (!view->json)
		print_event(event);
	else if (json_dumpf(event, stdout, JSON_COMPACT | JSON_ENSURE_ASCII) == 0)
		putchar('\n');
}

static void show_file(struct view *view, const char *path)
{
	FILE *file = fopen(path, "re");
	AUTO_FREE char *line = NULL;
	unsigned number = 0;
	size_t room = 0;

	if (!file)
		die("cannot read %s: %m", path);
	for (bool live = true; live; clearerr(file)) {
		ssize_t size;

		live = logs_is_live(fileno(file));
		while ((size = getline(&line, &room, file)) > 0 &&
		       (line[size - 1] == '\n' || !live))
			take_line(view, path, ++number, line);
		if (ferror(file))
			die("cannot read %s: %m", path);
		/* The rest of that line is on its way. */
		fseek(file, -MAX(size, 0), SEEK_CUR);
		live &= view->follow;
		fflush(stdout);
		poll(NULL, 0, live ? FOLLOW_MS : 0);
	}
	fclose(file);
}

static json_t *describe_size(const struct point *point)
{
	return point ? json_integer((json_int_t)point_size(point)) : json_null();
}

static json_t *describe_run(const char *run, const struct point *point)
{
	AUTO_JSON *start = logs_read_start(run);
	const json_t *command = json_array_get(json_object_get(start, "command"), 0);

	return json_pack("{so sb so so so so}", "name", json_escaped(run), "has_log", true,
			 "workspace", json_escaped(json_get_text(start, "workspace")), "vm",
			 json_escaped_or_null(json_get_text(start, "name")), "command",
			 json_escaped_or_null(json_string_value(command)), "point_size",
			 describe_size(point));
}

static json_t *describe_point(const struct point *point)
{
	return json_pack("{so sb so so so so}", "name", json_escaped(point->name), "has_log", false,
			 "workspace", json_escaped(point_workspace(point)), "vm",
			 json_escaped_or_null(point->vm), "command", json_escaped(point->command),
			 "point_size", describe_size(point));
}

static void print_row(const json_t *row)
{
	const char *vm = json_get_text(row, "vm"), *command = json_get_text(row, "command");
	const json_t *bytes = json_object_get(row, "point_size");
	AUTO_FREE char *size = units_format_size((uint64_t)json_integer_value(bytes));

	printf("%s  %s  ", json_get_text(row, "name"), json_get_text(row, "workspace"));
	if (json_is_true(json_object_get(row, "has_log")))
		printf("%s", *command ? command : vm);
	else
		printf("%s%s%s", vm, *vm ? ": " : "", command);
	printf(json_is_null(bytes) ? "\n" : "  (point, %s)\n", size);
}

static int compare_names(const void *first, const void *second)
{
	const struct point *a = first, *b = second;

	return strcmp(a->run, b->run) ?: (a->task > b->task) - (a->task < b->task);
}

/* The points of a run's further tasks follow it. An undo's has no log, and nor may an old one. */
static json_t *describe_runs(const struct strings *runs)
{
	json_t *rows = json_array();
	AUTO_FREE char *store = points_folder();
	AUTO_POINTS points = {};

	points_list(store, &points);
	qsort(points.items, points.count, sizeof(struct point), compare_names);

	const struct point *next = points.items, *end = points.items + points.count;

	for (size_t i = 0; i < runs->count; i++) {
		while (next < end && strcmp(next->run, runs->items[i]) < 0)
			json_array_append_new(rows, describe_point(next++));
		json_array_append_new(
			rows, describe_run(runs->items[i],
					   next < end && equal(next->name, runs->items[i]) ? next++
											   : NULL));
	}
	while (next < end)
		json_array_append_new(rows, describe_point(next++));
	return rows;
}

static void list_runs(const struct strings *runs, bool as_json)
{
	AUTO_JSON *rows = describe_runs(runs);
	const json_t *row;
	size_t i;

	if (as_json)
		json_print(rows);
	else
		json_array_foreach(rows, i, row)
			print_row(row);
}

/* The last run of the VM whose name is or starts with `given`, or whose own name starts so. */
static const char *find_named(const struct strings *runs, const char *given)
{
	AUTO_JSON *similar = json_array();
	const char *found = NULL;

	for (size_t i = runs->count; i-- > 0;) {
		AUTO_JSON *start = logs_read_start(runs->items[i]);
		const char *vm = json_get_text(start, "name");

		if (strncmp(runs->items[i], given, strcspn(given, ".") ?: 1) == 0 ||
		    equal(vm, given))
			return runs->items[i];
		if (!*given || !after_prefix(vm, given))
			continue;
		json_array_append_new(similar, json_pack("{ss}", "name", vm));
		found = found ?: runs->items[i];
	}
	if (vms_exists(given))
		die("%s has no log: it has not run yet, or not lately", given);
	if (!found)
		die("there is no run or file named %s; 'hutch log --list' lists the runs", given);

	AUTO_FREE char *name = NULL;

	insist(names_choose(similar, given, NAMES_GUESS, &name));
	return found;
}

static const char *find_latest(const struct strings *runs)
{
	AUTO_FREE char *here = getcwd(NULL, 0);

	for (size_t i = runs->count; i-- > 0;) {
		AUTO_JSON *start = logs_read_start(runs->items[i]);

		if (start && here && path_beneath(json_get_text(start, "workspace"), here))
			return runs->items[i];
	}
	if (runs->count == 0)
		die("there is no audit log yet; each 'hutch run' writes one");
	return runs->items[runs->count - 1];
}

int log_main(char **arguments)
{
	AUTO_STRINGS struct strings runs = {};
	struct view view = {};
	struct stat status;

	read_arguments(&view, arguments);
	logs_list(&runs);
	if (view.list) {
		list_runs(&runs, view.json);
		return EXIT_SUCCESS;
	}

	AUTO_FREE char *path =
		view.name && stat(view.name, &status) == 0 && S_ISREG(status.st_mode) &&
				!vms_exists(view.name)
			? xstrdup(view.name)
			: logs_path(view.name ? find_named(&runs, view.name) : find_latest(&runs));

	show_file(&view, path);
	if (view.suggest)
		suggestions_print(&view.suggestions);
	return EXIT_SUCCESS;
}
