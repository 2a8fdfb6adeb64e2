#include "supervisor/ending.h"

#include "base/io.h"
#include "base/log.h"

#define REBUILD "if the kernel or image in hutch's cache is damaged, delete it and run 'make'"

static void explain_stop(const struct task *task, const struct children *children)
{
	if (children->dispatch->audit.error)
		return;
	if (!children_print_failure(children)) {
		children_print_console(children);
		say("the guest panicked or reset itself %s the task; if it ran out of memory, "
		    "raise --memory",
		    task->phase >= PHASE_RUNNING ? "during" : "before");
	}
	if (task->phase < PHASE_RUNNING)
		say(REBUILD);
}

static int explain(const struct task *task, const struct stdio *stdio,
		   const struct children *children, const struct policy *policy)
{
	if (stdio->error || task->outcome.ending <= ENDING_TIMED_OUT)
		return stdio_explain(stdio, &task->outcome);
	if (task->outcome.ending == ENDING_NO_BOOT) {
		children_print_console(children);
		say("the guest did not boot within %g s; on a busy host raise --boot-timeout, "
		    "and " REBUILD,
		    (double)policy->boot_timeout_ms / 1000);
	} else {
		explain_stop(task, children);
	}
	return EXIT_HUTCH;
}

const char *ending_name(enum ending ending)
{
	static const char *const names[] = {
		[ENDING_EXITED] = "exited",	  [ENDING_SIGNALLED] = "signalled",
		[ENDING_TIMED_OUT] = "timed out", [ENDING_NO_BOOT] = "no boot",
		[ENDING_STOPPED] = "stopped",	  [ENDING_DETACHED] = "detached",
	};

	return (ending < ARRAY_SIZE(names) ? names[ending] : NULL) ?: "stopped";
}

/* The tasks of a long-lived VM have had theirs from their clients. */
static void sum_up(struct supervisor *supervisor)
{
	const struct policy *policy = &supervisor->boot->policy;

	if (supervisor->task.idle || (policy->quiet && !policy->report_file))
		return;
	summary_make(&supervisor->summary,
		     &(struct summary_request){
			     .run = supervisor->dispatch.audit.run,
			     .since = supervisor->started,
			     .workspace = policy->workspace,
			     .copy = policy->copy ? policy->name : NULL,
			     .alternates = &supervisor->sharing.alternates,
			     .is_recorded = !policy->no_undo,
			     .has_no_point = !supervisor->dispatch.recorder.has_recorded,
			     .is_for_report = policy->report_file != NULL,
		     });
}

int ending_explain(struct supervisor *supervisor)
{
	const struct task *task = &supervisor->task;
	struct audit *audit = &supervisor->dispatch.audit;
	const struct policy *policy = audit->policy;
	AUTO_JSON *extras =
		json_pack("{sI so}", "duration_ms", (json_int_t)(now_ms() - supervisor->started_ms),
			  "worktree", json_escaped_or_null(supervisor->worktree));

	if (!policy->quiet) {
		findings_look_up_presets(&audit->findings, policy);
		findings_print_rest(&audit->findings, policy);
	}
	if (!policy->quiet || task->outcome.ending != ENDING_EXITED)
		children_print_output(&supervisor->children);

	int status = explain(task, &supervisor->stdio, &supervisor->children, policy);

	sum_up(supervisor);
	summary_add_to_report(&supervisor->summary, extras);
	return audit_close(audit, ending_name(task->outcome.ending), status, extras);
}
