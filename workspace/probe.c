#include "workspace/probe.h"

#include <poll.h>
#include <stdio.h>
#include <sys/wait.h>

#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "protocol/children.h"
#include "workspace/confine.h"
#include "workspace/git/vet.h"
#include "workspace/route.h"
#include "workspace/scan.h"

struct probe_settings {
	struct sharing sharing;
	char path[PATH_MAX];
	bool writing;
};

/* The child prints one of these, and then the reason. */
#define ALLOWED "+"
#define DENIED "-"

static char *judge(struct guard *guard, const char *path, bool writing)
{
	AUTO_FREE char *shared = sharing_from_host(guard->rules.sharing, path);
	AUTO_SUBJECT subject = guard_subject(guard, shared);
	mode_t type = host_type(guard_host(guard), path) ?: S_IFREG;
	CLEANUP(explanation_free) struct explanation why = guard_explain(guard, &subject, type);
	AUTO_FREE char *origin = guard_origin(guard, &subject);

	if (why.text && (writing ? !subject.info.escapes : subject.info.hidden))
		return xformat(DENIED "%s", why.text);
	if (writing && repository_vets(&subject, type))
		return xstrdup(ALLOWED "it is git's, so only harmless changes pass");
	if (writing && subject.info.reported && !S_ISDIR(type))
		return xformat(ALLOWED "it is in the workspace, and a change is reported%s%s%s",
			       origin ? ", since " : "", origin ?: "",
			       origin ? " points to it" : "");
	return xstrdup(ALLOWED "it is in the workspace");
}

void probe_main(void)
{
	const struct probe_settings *settings = spawn_read_settings(sizeof(*settings));
	const struct sharing *sharing = &settings->sharing;
	struct guard guard;
	struct jail jail;

	jail_begin(&jail);
	confine_with_guard(&jail, &guard, sharing, JAIL_READ);
	scan_run(&guard);

	char *answer = judge(&guard, settings->path, settings->writing);

	_exit(dprintf(STDOUT_FILENO, "%.*s", 3 * PATH_MAX, answer) < 0);
}

/* Until the child exits. What it prints fits in the pipe meanwhile. */
static void serve(const struct sharing *sharing, int report_fd)
{
	struct channel reports = { .fd = report_fd, .limit = REPORT_SIZE_LIMIT };
	struct message message;
	struct report report;

	while (channel_await(&reports, &message) && report_read(&message, &report)) {
		if (report.kind == REPORT_WANT_PATH)
			route_answer(sharing, &reports, report.fields[0]);
		else if (report.kind == REPORT_UNSCANNED)
			say("cannot tell what %s points to: %s", report.fields[0],
			    report.fields[1]);
		channel_flush(&reports);
	}
	channel_close(&reports);
}

struct probe_answer probe_ask(const struct sharing *sharing, const char *path, bool writing)
{
	AUTO_FREE struct probe_settings *probe = xalloc(sizeof(*probe));
	struct spawn spawn = child_prepare(CHILD_PROBE, probe, sizeof(*probe));
	AUTO_BUFFER struct buffer output = {};
	int status;

	spawn.other_uid = sharing->owner_uid;
	spawn.other_gid = sharing->owner_gid;
	probe->sharing = *sharing;
	probe->writing = writing;
	path_store(probe->path, path);

	struct child child = spawn_child(&spawn);
	AUTO_CLOSE int output_fd = child.output_fd;

	serve(sharing, child.report_fd);
	if (!read_to_end(output_fd, MIB, &output) || waitpid(child.pid, &status, 0) < 0 ||
	    status != 0 || output.size == 0)
		die("cannot search the workspace: %.300s", output.data ?: "");
	return (struct probe_answer){ after_prefix(output.data, ALLOWED),
				      xstrdup(output.data + 1) };
}
