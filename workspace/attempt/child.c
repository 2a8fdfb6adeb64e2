#include "workspace/attempt/child.h"

#include <sys/wait.h>

#include "base/io.h"
#include "base/text.h"
#include "workspace/route.h"

static void take_reports(const struct attempt_child *job, int fd)
{
	CLEANUP(channel_close) struct channel reports = { fd, REPORT_SIZE_LIMIT };
	struct message message;
	struct report report;

	while (channel_await(&reports, &message)) {
		if (!report_read(&message, &report) ||
		    !(child_roles[job->kind].reports & BIT(report.kind)))
			continue;
		if (report.kind == REPORT_WANT_PATH)
			route_answer(job->sharing, &reports, report.fields[0]);
		else
			job->take(job->context, fd, &report);
		channel_flush(&reports);
	}
}

int attempt_child_run(struct attempt_child *job, char **problem)
{
	job->spawn.other_uid = job->sharing->owner_uid;
	job->spawn.other_gid = job->sharing->owner_gid;

	struct child child = spawn_child(&job->spawn);
	AUTO_CLOSE int output_fd = child.output_fd;
	AUTO_BUFFER struct buffer output = {};
	int status;

	take_reports(job, child.report_fd);
	read_to_end(output_fd, MIB, &output);
	if (waitpid(child.pid, &status, 0) == child.pid && WIFEXITED(status) &&
	    WEXITSTATUS(status) <= 1)
		return WEXITSTATUS(status);

	const char *text = output.size > 0 ? text_trim(output.data) : "its process was killed";

	*problem = xstrdup(after_prefix(after_prefix(text, child.name) ?: "", ": ") ?: text);
	return -1;
}
