#include "cli/detached.h"

#include <fcntl.h>
#include <poll.h>

#include "base/io.h"
#include "base/log.h"
#include "client/detached.h"
#include "policy/units.h"
#include "protocol/outputs.h"
#include "protocol/task/filter.h"
#include "protocol/task/streams.h"
#include "workspace/diff/summary.h"

enum {
	FOLLOW_MS = 100
};

struct printer {
	bool is_terminal;
	bool had_terminal; /* the task, so that each of its lines ends with CR LF */
	bool holds_return; /* until the next byte tells whether a line ends there */
	struct filter filter;
};

static void put(const void *data, size_t size)
{
	if (!write_all(STDOUT_FILENO, data, size))
		die("cannot write the task's output: %m");
}

static void print(struct printer *printer, const char *data, size_t size)
{
	AUTO_BUFFER struct buffer text = {};

	if (printer->is_terminal)
		filter_feed(&printer->filter, data, size, &text);
	for (const char *c = data; !printer->is_terminal && c < data + size; c++) {
		buffer_append(&text, "\r", printer->holds_return && *c != '\n');
		printer->holds_return = printer->had_terminal && *c == '\r';
		buffer_append(&text, c, !printer->holds_return);
	}
	put(text.data, text.size);
}

static void mention_loss(const json_t *record)
{
	if (json_object_get(record, "output_error"))
		say("some of the output could not be kept: %s",
		    json_get_text(record, "output_error"));
}

void detached_print_output(const json_t *record, bool follows)
{
	struct printer printer = { isatty(STDOUT_FILENO),
				   json_is_true(json_object_get(record, "terminal")),
				   .filter.only_draws = true };
	const char *id = json_get_text(record, "id");
	/* Without an end, a task that writes faster than this would be followed. */
	uint64_t position = 0, left = OUTPUT_PIECE_COUNT * (uint64_t)OUTPUT_PIECE_SIZE;
	char data[64 * KIB];

	while (follows || left > 0) {
		bool waits = follows && outputs_is_live(id);
		uint64_t before = position;
		ssize_t got = outputs_read(id, &position, data, sizeof(data));

		if (got < 0)
			die("cannot read the output of %s: %m", json_get_text(record, "name"));

		AUTO_FREE char *skipped = units_format_size(position - before - (size_t)got);

		if (position > before + (size_t)got)
			say("%s of output here are no longer kept", skipped);
		print(&printer, data, (size_t)got);
		left -= MIN(left, (size_t)got);
		if (got == 0 && !waits)
			break;
		poll(NULL, 0, got == 0 ? FOLLOW_MS : 0);
	}
	put("\r", printer.holds_return);
	if (printer.is_terminal)
		put("\033[m", 3);
	mention_loss(record);
}

static json_int_t get_number(const json_t *record, const char *key)
{
	return json_integer_value(json_object_get(record, key));
}

static void print_changes(const json_t *record)
{
	AUTO_SUMMARY summary = {};

	summary_make(&summary, &(struct summary_request){
				       .run = json_get_text(record, "run"),
				       .task = (uint32_t)get_number(record, "task"),
				       .since = get_number(record, "started"),
				       .workspace = json_get_text(record, "workspace"),
				       .copy = json_string_value(json_object_get(record, "copy")),
				       .is_recorded = json_is_true(json_object_get(record, "undo")),
			       });
	summary_print(&summary);
}

/* The supervisor has written the report of a VM's first task, unless it was killed. */
int detached_report(json_t **record)
{
	insist(client_wait(record));

	const char *name = json_get_text(*record, "name"), *run = json_get_text(*record, "run");
	AUTO_FREE char *path = outputs_path(json_get_text(*record, "id"), OUTPUT_REPORT);
	AUTO_CLOSE int report = open(path, O_RDONLY | O_CLOEXEC);
	bool has_status = json_object_get(*record, "status");

	if (report >= 0)
		streams_copy(report, STDERR_FILENO);
	if (*json_get_text(*record, "note"))
		say("%s", json_get_text(*record, "note"));
	mention_loss(*record);
	if (!has_status)
		say("the task has no status: the supervisor of %s was killed or failed, or the "
		    "host "
		    "went down; 'hutch log %s' shows what it had done",
		    name, run);
	if (get_number(*record, "refusals") > 0)
		say("%s was refused something meanwhile; 'hutch log %s --denied' shows what", name,
		    run);
	if (report < 0 || !has_status)
		print_changes(*record);
	return has_status ? (int)get_number(*record, "status") : EXIT_HUTCH;
}
