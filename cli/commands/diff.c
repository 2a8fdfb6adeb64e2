/* hutch diff: has a jailed child write out the changes, and makes that safe for a terminal. */
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/choice.h"
#include "cli/commands/commands.h"
#include "cli/pager.h"
#include "protocol/children.h"
#include "workspace/diff/differ.h"
#include "workspace/diff/output.h"
#include "workspace/git/repository.h"

enum {
	NOTE_LIMIT = 100
};

static const struct usage usage = {
	"usage: hutch diff [RUN] [--stat|--json] [--since] [-- PATH...]\n\n"
	"Shows what a task changed, or only in those paths, as a patch that 'git apply' takes.\n"
	"RUN is the name of a run, a VM or a point, or the start of one; without it, this "
	"folder's\n"
	"latest task. The exit status is 1 if a file had to be left out of the patch.\n\n"
	"      --stat       list the files, and count their lines\n"
	"      --json       the same, as JSON\n"
	"      --since      show all later tasks in that folder as well\n\n"
	"On a terminal it uses $PAGER, and colours unless NO_COLOR is set.\n\n"
	"  hutch diff\n"
	"  hutch diff dev --stat -- src\n",
	.switches = (const char *const[]){ "--stat", "--json", "--since", NULL },
};

struct display {
	bool is_terminal;
	bool has_colour;
	bool has_text;
	struct strings notes; /* they wait, since a pager would write over them */
};

static enum diff_format choose_format(const struct choice *choice, bool is_terminal)
{
	const char *other =
		options_find_other(&choice->options, (const char *const[]){ "workspace", NULL });

	if (other)
		die("'hutch diff' does not take --%.*s; see 'hutch diff --help'",
		    (int)strcspn(other, "="), other);
	if (choice_has(choice, "--stat") && choice_has(choice, "--json"))
		die("--stat and --json do not go together; the second has the counts too");
	if (choice_has(choice, "--json"))
		return DIFF_JSON;
	if (choice_has(choice, "--stat"))
		return DIFF_STAT;
	return is_terminal ? DIFF_READABLE : DIFF_PATCH;
}

static struct child start_child(const struct choice *choice, enum diff_format format)
{
	size_t size = sizeof(struct differ_settings) + choice->shared_paths.size + 1;
	AUTO_FREE struct differ_settings *settings = xalloc(size);
	struct spawn spawn = child_prepare(CHILD_DIFF, settings, size);
	const char *project = choice->chosen.items->project;
	AUTO_REPOSITORY repository = repository_find(project, NULL);
	const char *inside = repository.top ? path_beneath(repository.top, project) : NULL;

	settings->sharing = choice->sharing;
	settings->set = choice->set;
	settings->format = format;
	if (inside && *inside)
		snprintf(settings->prefix, sizeof(settings->prefix), "%s/", inside);
	memcpy(settings->paths, choice->shared_paths.data ?: "", choice->shared_paths.size);
	spawn.other_uid = choice->sharing.owner_uid;
	spawn.other_gid = choice->sharing.owner_gid;
	return spawn_child(&spawn);
}

/* Of the control characters, only tabs and line feeds reach a terminal. */
static void show_escaped(const char *data, size_t size, const char *colour)
{
	AUTO_FREE char *text = xalloc(size + 1), *escaped = xresize(NULL, size + 2, 4);
	const char *end = text + size;

	memcpy(text, data, size);
	for (char *at = text; at < end;) {
		size_t length = strcspn(at, "\t\n");
		char stop = at[length];

		at[length] = '\0';
		text_escape(escaped, 4 * (size + 2), at);
		if (colour && *escaped)
			printf("\033[%sm%s\033[m", colour, escaped);
		else
			fputs(escaped, stdout);
		at += length;
		if (at++ < end)
			fputs(stop == '\t' ? "\t" : stop == '\n' ? "\n" : "\\x00", stdout);
	}
}

static void show(struct display *display, const struct message *piece)
{
	static const char *const colours[OUTPUT_KIND_COUNT] = {
		[OUTPUT_COMMENT] = "33", [OUTPUT_HEADER] = "1",	  [OUTPUT_HUNK] = "36",
		[OUTPUT_ADDED] = "32",	 [OUTPUT_REMOVED] = "31",
	};

	if (piece->type >= OUTPUT_NOTE) {
		AUTO_FREE char *note = message_text(piece);

		if (display->notes.count < NOTE_LIMIT)
			strings_add(&display->notes, note);
		return;
	}
	display->has_text = true;
	if (display->is_terminal)
		show_escaped(piece->data, piece->size,
			     display->has_colour ? colours[piece->type] : NULL);
	else
		fwrite(piece->data, 1, piece->size, stdout);
}

static pid_t start_pager(const struct choice *choice)
{
	AUTO_STRINGS struct strings writable = {};

	strings_add(&writable, choice->chosen.items->project);
	for (size_t i = 0; i < choice->sharing.count; i++)
		strings_add(&writable, choice->sharing.shares[i].path);
	return pager_start(&writable);
}

/* Returns 0, or the errno with which standard output failed. */
static int relay(struct display *display, const struct child *child)
{
	CLEANUP(channel_close) struct channel pieces = { child->report_fd, OUTPUT_PIECE_LIMIT };

	for (struct message piece; channel_await(&pieces, &piece);) {
		show(display, &piece);
		if (ferror(stdout))
			return errno;
	}
	return fflush(stdout) == 0 ? 0 : errno;
}

static int await_child(const struct child *child)
{
	AUTO_BUFFER struct buffer output = {};
	int status;

	read_to_end(child->output_fd, MIB, &output);
	if (waitpid(child->pid, &status, 0) == child->pid && WIFEXITED(status) &&
	    WEXITSTATUS(status) <= 1)
		return WEXITSTATUS(status);

	const char *complaint = output.size > 0 ? text_trim(output.data) : "its process was killed";

	die("cannot finish the diff: %.300s", after_prefix(complaint, "hutch-diff: ") ?: complaint);
}

static void conclude(const struct display *display, const struct choice *choice)
{
	const struct point *first = choice->chosen.items;

	for (size_t i = 0; i < display->notes.count; i++)
		say("%s", display->notes.items[i]);
	if (choice->set.lacks_workspace)
		say("the worktree %s is gone, so only its repository is shown; 'git log -p' has "
		    "what was committed",
		    point_workspace(first));
	else if (!display->has_text && choice->attempt.name)
		say("nothing has changed in the copy %s%s", choice->attempt.name,
		    choice->paths.count > 0 ? " at those paths" : "");
	else if (!display->has_text && display->notes.count == 0)
		say("nothing differs from before %s (%s)%s", first->name, first->command,
		    choice->paths.count > 0 ? " at those paths" : "");
}

int diff_main(char **arguments)
{
	struct choice *choice = choice_read(&usage, arguments);
	struct display display = { .is_terminal = isatty(STDOUT_FILENO) };
	enum diff_format format = choose_format(choice, display.is_terminal);

	if (!choice_find(choice))
		return EXIT_SUCCESS;
	display.has_colour =
		!*(getenv("NO_COLOR") ?: "") && !equal(getenv("TERM") ?: "dumb", "dumb");

	struct child child = start_child(choice, format);
	pid_t pager = display.is_terminal && format != DIFF_JSON ? start_pager(choice) : 0;
	int error = relay(&display, &child);

	if (pager && !pager_end(pager))
		die("cannot run the pager; mend PAGER, or set it to nothing");
	if (error && !pager)
		die("cannot write the diff: %s", strerror(error));
	conclude(&display, choice);
	strings_free(&display.notes);
	/* With an error, the user has left the pager before the end. */
	return error ? EXIT_SUCCESS : await_child(&child);
}
