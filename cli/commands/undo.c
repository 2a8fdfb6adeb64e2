/* hutch undo: has a jailed child put the old states back, and records that as a point too. */
#include <fcntl.h>
#include <sys/file.h>
#include <sys/wait.h>

#include "base/disk.h"
#include "base/io.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/choice.h"
#include "cli/commands/commands.h"
#include "protocol/children.h"
#include "protocol/logs.h"
#include "workspace/route.h"
#include "workspace/undo/recorder.h"
#include "workspace/undo/restore.h"

enum {
	SHOWN_LIMIT = 100
};

static const struct usage usage = {
	"usage: hutch undo [RUN] [--force] [--since] [-- PATH...]\n\n"
	"Puts back what a task changed, or only those paths. RUN is the name of a run, a VM or a\n"
	"point, or the start of one; without it, this folder's latest task. What has changed "
	"since\n"
	"is listed and left, and the exit status is then 1.\n\n"
	"      --force      undo that too\n"
	"      --since      undo all later tasks in that folder as well\n\n"
	"It writes nothing that a task could not. It takes --unprotect, --policy and --profile.\n\n"
	"  hutch undo\n"
	"  hutch undo dev -- src/main.c\n",
	.switches = (const char *const[]){ "--force", "--since", NULL },
};

struct undoing {
	struct choice *choice;
	struct recorder recorder;
	size_t restored, removed, others, remarks;
};

static void remark(struct undoing *undoing, const char *verb, const struct report *report,
		   size_t field)
{
	if (++undoing->remarks <= SHOWN_LIMIT)
		say("%s %s: %s", verb, report->fields[0], report->fields[field]);
}

static void take_undone(struct undoing *undoing, const struct report *report)
{
	const char *what = report->fields[1];

	if (equal(what, "restored"))
		undoing->restored++;
	else if (equal(what, "removed"))
		undoing->removed++;
	else if (!*report->fields[2])
		undoing->others++;
	if (*report->fields[2])
		remark(undoing, *what ? what : "left", report, 2);
}

static void take(struct undoing *undoing, struct channel *child, const struct report *report)
{
	const struct choice *choice = undoing->choice;

	if (report->kind == REPORT_WANT_PATH)
		route_answer(&choice->sharing, child, report->fields[0]);
	else if (report->kind == REPORT_WANT_LINK_BACK)
		recorder_link_back(&undoing->recorder, child->fd, report, &choice->chosen);
	else if (report->kind == REPORT_WANT_POINT || report->kind == REPORT_WANT_LINK)
		recorder_answer(&undoing->recorder, child->fd, report);
	else if (report->kind == REPORT_UNDONE)
		take_undone(undoing, report);
	else
		remark(undoing, "left", report, 1);
	channel_flush(child);
}

static struct child start_child(const struct choice *choice)
{
	size_t size = sizeof(struct restore_settings) + choice->shared_paths.size + 1;
	AUTO_FREE struct restore_settings *settings = xalloc(size);
	struct spawn spawn = child_prepare(CHILD_UNDO, settings, size);

	settings->sharing = choice->sharing;
	settings->set = choice->set;
	settings->is_forced = choice_has(choice, "--force");
	memcpy(settings->paths, choice->shared_paths.data ?: "", choice->shared_paths.size);
	spawn.other_uid = choice->sharing.owner_uid;
	spawn.other_gid = choice->sharing.owner_gid;
	return spawn_child(&spawn);
}

/* Returns whether all was undone. */
static bool run_child(struct undoing *undoing)
{
	struct child child = start_child(undoing->choice);
	CLEANUP(channel_close) struct channel reports = { child.report_fd, REPORT_SIZE_LIMIT };
	AUTO_CLOSE int output_fd = child.output_fd;
	AUTO_BUFFER struct buffer output = {};
	struct message message;
	struct report report;
	int status;

	while (channel_await(&reports, &message))
		if (report_read(&message, &report) &&
		    child_roles[CHILD_UNDO].reports & BIT(report.kind))
			take(undoing, &reports, &report);
	read_to_end(output_fd, MIB, &output);
	if (waitpid(child.pid, &status, 0) < 0 || !WIFEXITED(status) || WEXITSTATUS(status) > 1)
		die("the undo did not finish, and can be run again: %.300s",
		    output.size > 0 ? text_trim(output.data) : "its process was killed");
	return status == 0;
}

static void conclude(const struct undoing *undoing, bool is_whole)
{
	const struct points *chosen = &undoing->choice->chosen;
	AUTO_FREE char *subject =
		chosen->count > 1
			? xformat("%zu points from %s", chosen->count, chosen->items->name)
			: xformat("%s (%s)", chosen->items->name, chosen->items->command);

	if (undoing->remarks > SHOWN_LIMIT)
		say("and %zu more", undoing->remarks - SHOWN_LIMIT);
	if (undoing->restored + undoing->removed + undoing->others == 0) {
		say(is_whole ? "nothing of %s is left to undo%s" : "nothing of %s was undone%s",
		    subject, undoing->choice->paths.count > 0 ? " at those paths" : "");
		return;
	}
	say("undid %s%s: %zu restored, %zu removed",
	    is_whole && undoing->choice->paths.count == 0 ? "" : "part of ", subject,
	    undoing->restored, undoing->removed);
	say("to take that back: hutch undo %s", undoing->recorder.point.name);
}

int undo_main(char **arguments)
{
	struct choice *choice = choice_read(&usage, arguments);
	struct undoing undoing = { choice };
	AUTO_FREE char *copy = choice->run ? attempts_find(choice->run) : NULL;

	if (copy)
		die("tasks on the copy %s changed nothing here; 'hutch discard %s' drops their "
		    "work, and "
		    "'hutch undo' takes an apply back",
		    copy, copy);
	if (!choice_find(choice))
		return EXIT_SUCCESS;
	choice_protect(choice, "undo");

	const struct point *first = choice->chosen.items;
	AUTO_CLOSE int turn UNUSED = disk_lock(choice->set.store, LOCK_EX);
	AUTO_FREE char *run = logs_name_run(), *command = xformat("hutch undo %s", first->name);

	recorder_init(&undoing.recorder, &choice->sharing, first->project, run, NULL, UINT64_MAX);
	recorder_begin_task(&undoing.recorder, 0, command);
	free(undoing.recorder.point.undoes);
	undoing.recorder.point.undoes = xstrdup(first->name);

	bool is_whole = run_child(&undoing);

	FOR_EACH_POINT(point, &choice->chosen)
	if (is_whole && choice->paths.count == 0)
		recorder_let_go(point);
	conclude(&undoing, is_whole);
	recorder_close(&undoing.recorder);
	return is_whole ? EXIT_SUCCESS : EXIT_FAILURE;
}
