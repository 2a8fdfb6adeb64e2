#include "supervisor/audit/audit.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>

#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "policy/protect.h"
#include "policy/trusted.h"
#include "protocol/logs.h"
#include "supervisor/audit/describe.h"
#include "supervisor/audit/hint.h"
#include "supervisor/audit/report_file.h"

enum {
	ALLOWANCE = 8 * MIB,
	ALLOWANCE_MS = 24 * 60 * 60 * 1000,
};

static int stream_fd = -1;

static bool goes_to_stream(const struct policy *policy)
{
	return policy->audit_file && equal(policy->audit_file, AUDIT_TO_STREAM);
}

int audit_claim_stream(const struct policy *policy)
{
	if (goes_to_stream(policy) &&
	    ((stream_fd = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 16)) < 0 ||
	     dup2(STDOUT_FILENO, STDERR_FILENO) < 0))
		die("cannot give standard error to the audit log: %m");
	return stream_fd;
}

void audit_inherit_stream(int fd)
{
	stream_fd = fcntl(fd, F_SETFD, FD_CLOEXEC) < 0 ? -1 : fd;
}

json_t *audit_stamp(const char *run, json_t *event)
{
	struct timespec now;
	char date[32];

	clock_gettime(CLOCK_REALTIME, &now);
	strftime(date, sizeof(date), "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &(struct tm){}));

	json_t *line =
		json_pack("{si so ss}", "version", EVENT_FORMAT_VERSION, "time",
			  json_sprintf("%s.%03ldZ", date, now.tv_nsec / 1000000), "run", run);

	json_object_update(line, event);
	return line;
}

/* One write, so that runs that share a file do not split each other's lines. Returns its size. */
static size_t write_event(struct audit *audit, json_t *event)
{
	AUTO_JSON *line = audit_stamp(audit->run, event);
	AUTO_FREE char *text = json_dumps(line, JSON_COMPACT | JSON_ENSURE_ASCII);
	AUTO_FREE char *whole = xformat("%s\n", text);

	FOR_EACH(fd, audit->fds)
		if (*fd >= 0 && !audit->error && !write_all(*fd, whole, strlen(whole)))
			audit->error = errno;
	return strlen(whole);
}

void audit_record(struct audit *audit, const struct report *report)
{
	size_t *written = &audit->written[report->kind];
	bool is_background = hint_is_background(audit->policy, report);

	if (event_is_refusal(report->kind))
		feedback_add(&audit->feedback, report);
	if (!is_background) {
		findings_add(&audit->findings, report);
		audit->refusals += event_is_refusal(report->kind);
	}
	if (now_ms() >= audit->renewal) {
		memset(audit->written, 0, sizeof(audit->written));
		audit->renewal = now_ms() + ALLOWANCE_MS;
	}
	if (*written >= ALLOWANCE) {
		audit->dropped++;
		return;
	}

	AUTO_JSON *event = event_from_report(audit->policy, report);

	if (is_background)
		json_object_set_new(event, "background", json_true());
	*written += write_event(audit, event);
	if (*written < ALLOWANCE)
		return;

	AUTO_JSON *notice = json_pack("{ss sO sb}", "event", "truncated", "kind",
				      json_object_get(event, "event"), "denied",
				      json_is_true(json_object_get(event, "denied")));

	write_event(audit, notice);
}

static void check_copy(const char *path, const struct strings *writable)
{
	AUTO_FREE char *real = path_real(path), *folder = path_folder(real ?: path);
	struct stat status;
	bool exists = stat(path, &status) == 0;

	if (path_touches(writable, path))
		die("the audit log %s is in the workspace, or goes through it; name a file outside",
		    path);
	if (exists && !S_ISREG(status.st_mode))
		die("the audit log %s is not a plain file; --audit - and 'hutch log --follow "
		    "--json' give a stream",
		    path);
	if (access(exists ? path : folder, W_OK) < 0)
		die("cannot open the audit log %s: %m", path);
}

static int open_copy(const char *path, const struct strings *writable)
{
	check_copy(path, writable);

	int fd =
		open(path, O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0600);

	if (fd < 0)
		die("cannot open the audit log %s: %m", path);
	return fd;
}

static int open_stream(void)
{
	int fd = fcntl(stream_fd, F_DUPFD_CLOEXEC, 16);

	if (fd < 0)
		die("a VM in the background has no standard error for --audit -; name a file");
	return fd;
}

void audit_check(const struct policy *policy)
{
	if (policy->audit_file && !goes_to_stream(policy))
		check_copy(policy->audit_file, &policy->writable);
	if (policy->report_file)
		close(report_file_check(policy->report_file, &policy->writable));
}

void audit_open(struct audit *audit, const struct policy *policy, const char *name,
		const struct strings *command)
{
	AUTO_JSON *start = json_pack("{ss so s[] si sb}", "event", "start", "workspace",
				     json_escaped(policy->workspace), "command", "pid", getpid(),
				     "undo", !policy->no_undo);
	AUTO_JSON *rules = json_pack("{ss}", "event", "policy");
	AUTO_JSON *description = describe_policy(policy, false);
	int copy = goes_to_stream(policy) ? open_stream()
		   : policy->audit_file	  ? open_copy(policy->audit_file, &policy->writable)
					  : -1;

	*audit = (struct audit){
		.policy = policy,
		.run = logs_name_run(),
		.report_folder = policy->report_file ? report_file_prepare(policy->report_file,
									   &policy->writable)
						     : -1,
	};
	logs_prune();
	audit->fds[0] = logs_create(audit->run);
	audit->fds[1] = copy;
	for (size_t i = 0; i < command->count; i++)
		json_array_append_new(json_object_get(start, "command"),
				      json_escaped(command->items[i]));
	if (name || policy->copy)
		json_object_set_new(start, "name", json_string(name ?: policy->name));
	if (policy->copy)
		json_object_set_new(start, "copy", json_string(policy->name));
	json_object_update(rules, description);
	write_event(audit, start);
	write_event(audit, rules);
	if (audit->error)
		die("cannot write the audit log: %s", strerror(audit->error));
}

static bool write_report(const struct audit *audit, json_t *end, json_t *extras)
{
	AUTO_JSON *report = audit_stamp(audit->run, end);

	json_object_del(report, "event");
	json_object_set_new(report, "findings", findings_to_json(&audit->findings, audit->policy));
	json_object_set_new(report, "more", json_boolean(findings_are_cut(&audit->findings)));
	json_object_update(report, extras);
	return report_file_write(audit->report_folder, audit->policy->report_file, report);
}

int audit_close(struct audit *audit, const char *ending, int status, json_t *extras)
{
	AUTO_JSON *end = json_pack("{ss si ss sI}", "event", "exit", "status", status, "ending",
				   ending, "dropped", (json_int_t)audit->dropped);

	write_event(audit, end);
	FOR_EACH(fd, audit->fds)
		close_fd(fd);
	if (audit->report_folder >= 0 && !write_report(audit, end, extras))
		return EXIT_HUTCH;
	if (!audit->error)
		return status;
	say("cannot write the audit log: %s; no task runs without it", strerror(audit->error));
	return EXIT_HUTCH;
}
