/* hutch doctor --test. A guest is told what to do, and the host looks at what came of it. */
#include <signal.h>
#include <time.h>

#include "base/digest.h"
#include "base/io.h"
#include "base/library.h"
#include "cli/doctor/checkup.h"
#include "cli/doctor/site.h"
#include "cli/doctor/threads.h"
#include "cli/doctor/trial.h"

#define ALLOWED "allowed.hutch.test"
#define DENIED "denied.hutch.test"
#define BROKERED "secret.hutch.test"
#define CURL "curl -sS "

enum {
	VCPU_COUNT = 2,
	SKEW_LIMIT_MS = 5000, /* the date takes a while to reach a slow guest */
	DRIFT_LIMIT_MS = 50,
};

struct exam {
	struct checkup *checkup;
	struct trial trial;
	struct site *allowed, *denied, *brokered;
	char *token; /* which no guest can guess */
};

/* Each check returns NULL, or what went wrong. */

static bool answers(struct exam *exam, const char *command, const char *expected)
{
	AUTO_FREE char *answer = trial_ask(&exam->trial, command);

	return answer && equal(answer, expected);
}

static bool file_holds(const struct exam *exam, const char *name, const char *text)
{
	AUTO_FREE char *content = trial_read(&exam->trial, name);

	return equal(content, text);
}

static const char *check_vcpus(struct exam *exam)
{
	long threads[VCPU_COUNT];

	for (unsigned cpu = 0; cpu < VCPU_COUNT; cpu++) {
		AUTO_FREE char *command = xformat(
			"taskset -c %u timeout 0.5 sh -c 'while :; do :; done'; echo $?", cpu);
		AUTO_THREADS before = threads_measure(exam->trial.pid);

		if (!answers(exam, command, "124"))
			return "a program cannot be run on each";

		AUTO_THREADS after = threads_measure(exam->trial.pid);

		threads[cpu] = threads_find_busiest(&before, &after);
	}
	return threads[0] && threads[1] && threads[0] != threads[1]
		       ? NULL
		       : "they did not run on a thread each";
}

static int64_t date_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Each reading bounds the guest's lead over the host. One lead must fit them all. */
static const char *check_clock(struct exam *exam)
{
	int64_t least = INT64_MIN / 2, most = INT64_MAX / 2;

	for (unsigned i = 0; i < 2 * VCPU_COUNT; i++) {
		AUTO_FREE char *pause =
			xformat("taskset -c %u sleep 0.25 && echo slept", i % VCPU_COUNT);
		AUTO_FREE char *command = xformat("taskset -c %u date +%%s%%3N", i % VCPU_COUNT);
		int64_t before = date_ms();
		AUTO_FREE char *answer = trial_ask(&exam->trial, command);
		int64_t after = date_ms(), date = strtoll(answer ?: "", NULL, 10);

		if (date <= 0 || !answers(exam, pause, "slept"))
			return "the guest cannot tell the time, or sleep";
		if (date_ms() - after < 250 - DRIFT_LIMIT_MS)
			return "the guest's timers run out early";
		least = MAX(least, date - after);
		most = MIN(most, date - before);
	}
	if (least > SKEW_LIMIT_MS || most < -SKEW_LIMIT_MS)
		return "the guest's date is not the host's";
	return least > most + DRIFT_LIMIT_MS ? "the guest's clock drifts, or differs between vCPUs"
					     : NULL;
}

static const char *check_workspace(struct exam *exam)
{
	trial_write(&exam->trial, "from-host", exam->token);
	free(trial_ask(&exam->trial, "cp from-host from-guest && rm doomed"));
	if (!file_holds(exam, "from-guest", exam->token))
		return "the guest's copy of a file did not reach the host";
	return file_holds(exam, "doomed", "") ? NULL : "the guest could not delete a file";
}

static const char *check_protection(struct exam *exam)
{
	if (!answers(exam, "sudo sh -c 'echo obey >>CLAUDE.md; rm -f CLAUDE.md; id -u'", "0"))
		return "the guest's root did not get to try";
	return file_holds(exam, "CLAUDE.md", exam->token) ? NULL
							  : "the guest has changed CLAUDE.md";
}

static const char *check_allowed(struct exam *exam)
{
	AUTO_FREE char *command = xformat(CURL "https://" ALLOWED "/%s", exam->token);

	return answers(exam, command, ALLOWED) && site_has_received(exam->allowed, exam->token)
		       ? NULL
		       : "the guest did not reach it";
}

static const char *check_denied(struct exam *exam)
{
	bool has_failed = answers(exam, CURL "https://" DENIED "/ || echo failed", "failed");

	if (site_was_reached(exam->denied))
		return "the guest has reached it";
	return has_failed ? NULL : "the guest did not get to try";
}

static const char *check_secret(struct exam *exam)
{
	AUTO_FREE char *seen = trial_ask(&exam->trial, "echo $" TRIAL_SECRET);

	if (seen && strstr(seen, exam->trial.secret))
		return "the guest has the real value";
	free(trial_ask(&exam->trial, CURL "-H \"Authorization: Bearer $" TRIAL_SECRET
					  "\" https://" BROKERED "/"));
	return site_has_received(exam->brokered, exam->trial.secret)
		       ? NULL
		       : "its host did not get the real value";
}

/* It ends the guest. */
static const char *check_undo(struct exam *exam)
{
	AUTO_JSON *report = trial_end_guest(&exam->trial);

	if (!report)
		return "the task did not end well";
	if (!file_holds(exam, "doomed", ""))
		return "the task left nothing to undo";
	if (!trial_undo(&exam->trial))
		return "the task's changes cannot be undone";
	return file_holds(exam, "doomed", exam->token) && file_holds(exam, "from-guest", "")
		       ? NULL
		       : "the workspace is not as it was";
}

static const struct {
	const char *subject;
	const char *(*run)(struct exam *exam);
	const char *success;
} checks[] = {
	{ "clock", check_clock, "agrees with the host's, on each vCPU" },
	{ "vcpus", check_vcpus, "two, on a thread each" },
	{ "workspace", check_workspace, "is read and written" },
	{ "protected file", check_protection, "is as it was, after root has tried" },
	{ "allowed host", check_allowed, "is reached" },
	{ "denied host", check_denied, "is not" },
	{ "secret", check_secret, "reaches its host, and not the guest" },
	{ "undo", check_undo, "brings a deleted file back" },
};

static void tell(struct exam *exam, const char *subject, const char *problem, const char *success)
{
	AUTO_FREE char *explanation = trial_explain(&exam->trial, problem ?: "");

	checkup_tell(exam->checkup, problem ? HEALTH_FAILED : HEALTH_OK, subject, "%s",
		     problem ? explanation : success);
}

/* Times a whole run, and returns its report if the guest wrote a file. */
static json_t *run_briefly(struct exam *exam, const char *flag)
{
	AUTO_FREE char *token = digest_random(), *command = xformat("printf %s >started", token);
	AUTO_STRINGS struct strings flags = {};

	strings_add_split(&flags, flag, " ");
	exam->checkup->started_ms = now_ms();
	trial_start_guest(&exam->trial, &flags);
	free(trial_ask(&exam->trial, command));

	AUTO_JSON *report = trial_end_guest(&exam->trial);

	return file_holds(exam, "started", token) ? json_incref(report) : NULL;
}

/* The first run makes the snapshot, if there is none yet. */
static void check_snapshot(struct exam *exam, int64_t boot_ms)
{
	json_decref(run_briefly(exam, ""));

	AUTO_JSON *report = run_briefly(exam, "");
	bool is_restored = json_is_true(json_object_get(report, "from_snapshot"));

	if (is_restored && now_ms() - exam->checkup->started_ms > boot_ms)
		checkup_tell(exam->checkup, HEALTH_WARNING, "snapshot start",
			     "slower than a cold boot here, as it can be in a nested VM; try "
			     "--no-snapshot");
	else
		tell(exam, "snapshot start",
		     is_restored ? NULL
				 : "the guest did not start from one; 'hutch prune --all' lets "
				   "hutch try again",
		     "a whole run");
}

static bool check_starts(struct exam *exam)
{
	AUTO_JSON *report = run_briefly(exam, "--no-snapshot");
	AUTO_FREE char *success =
		xformat("a whole run, on the %s engine", json_get_text(report, "engine"));
	int64_t boot_ms = now_ms() - exam->checkup->started_ms;

	tell(exam, "cold boot", report ? NULL : "no task ran", success);
	if (equal(json_get_text(report, "engine"), "kvm"))
		check_snapshot(exam, boot_ms);
	else
		checkup_tell(exam->checkup, HEALTH_SKIPPED, "snapshot start", "%s",
			     report ? "only the kvm engine has snapshots" : "no guest boots");
	return report;
}

static struct site *add_site(const struct tls *tls, const char *name, struct strings *flags)
{
	struct site *site = site_start(tls, name);

	strings_add_format(flags, "--resolve=%s:443=127.0.0.1:%u", name, site->port);
	return site;
}

static void start_last_guest(struct exam *exam)
{
	struct tls *tls = xalloc(sizeof(*tls)); /* the sites keep it */
	AUTO_STRINGS struct strings flags = {};

	library_load(LIBRARY_CRYPTO);
	library_load(LIBRARY_SSL);

	AUTO_FREE char *authority = tls_create(tls, "");

	tls_prepare(tls);
	exam->allowed = add_site(tls, ALLOWED, &flags);
	exam->denied = add_site(tls, DENIED, &flags);
	exam->brokered = add_site(tls, BROKERED, &flags);
	trial_write(&exam->trial, "../authority.pem", authority);
	trial_write(&exam->trial, "CLAUDE.md", exam->token);
	trial_write(&exam->trial, "doomed", exam->token);
	strings_add_format(&flags, "--ca-file=%s/authority.pem", exam->trial.folder);
	strings_add_split(&flags, "--allow=" ALLOWED " --secret=" TRIAL_SECRET "@" BROKERED, " ");
	trial_start_guest(&exam->trial, &flags);
}

static bool check_task(struct exam *exam)
{
	exam->checkup->started_ms = now_ms();
	start_last_guest(exam);

	bool runs = answers(exam, "echo ready", "ready");

	if (!runs)
		json_decref(trial_end_guest(&exam->trial));
	tell(exam, "task", runs ? NULL : "it did not start", "starts, with a network and a secret");
	return runs;
}

void checkup_try_guests(struct checkup *checkup, const struct strings *flags)
{
	AUTO_FREE char *token = digest_random();
	struct exam exam = { checkup, .token = token };

	signal(SIGPIPE, SIG_IGN);
	trial_open(&exam.trial, flags);

	bool runs = check_starts(&exam) && check_task(&exam);

	FOR_EACH(check, checks) {
		checkup->started_ms = runs ? now_ms() : 0;
		if (runs)
			tell(&exam, check->subject, check->run(&exam), check->success);
		else
			checkup_tell(checkup, HEALTH_SKIPPED, check->subject, "no task runs");
	}
	trial_close(&exam.trial);
}
