#include "supervisor/ending.h"

#include "base/io.h"
#include "base/log.h"
#include "supervisor/boot_advice.h"
#include "supervisor/command_advice.h"

static void explain_stop(const struct supervisor *supervisor)
{
	const struct children *children = &supervisor->children;
	bool has_run = supervisor->task.phase >= PHASE_RUNNING;

	if (supervisor->dispatch.audit.error)
		return;

	bool has_failed = children_print_failure(children);

	if (!has_failed)
		children_print_console(children);
	if ((has_run || !boot_advise(supervisor->boot, children)) && !has_failed)
		say("the guest panicked or reset itself %s the task; if it ran out of memory, "
		    "raise --memory",
		    has_run ? "during" : "before");
}

static void advise(const struct boot *boot, const struct task_outcome *outcome)
{
	if (outcome->ending == ENDING_EXITED && !boot->is_step &&
	    (!boot->policy.quiet || *outcome->notice))
		command_advise(&(struct failed_command){ &boot->command, outcome->status,
							 *outcome->notice, boot->policy.docker,
							 &boot->policy.writable });
}

static int explain(const struct supervisor *supervisor)
{
	const struct task_outcome *outcome = &supervisor->task.outcome;

	if (supervisor->stdio.error || outcome->ending <= ENDING_TIMED_OUT) {
		int status = stdio_explain(&supervisor->stdio, outcome);

		advise(supervisor->boot, outcome);
		return status;
	}
	if (outcome->ending == ENDING_NO_BOOT) {
		children_print_console(&supervisor->children);
		say("the guest did not boot within %g s; on a busy host raise --boot-timeout",
		    (double)supervisor->boot->policy.boot_timeout_ms / 1000);
		boot_advise(supervisor->boot, &supervisor->children);
	} else {
		explain_stop(supervisor);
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
	AUTO_JSON *extras = json_pack("{sI so ss sb}", "duration_ms",
				      (json_int_t)(now_ms() - supervisor->started_ms), "worktree",
				      json_escaped_or_null(supervisor->worktree), "engine",
				      supervisor->launch.has_kvm ? "kvm" : "emulated",
				      "from_snapshot", supervisor->launch.snapshot.is_restored);

	if (!policy->quiet) {
		findings_look_up_presets(&audit->findings, policy);
		findings_print_rest(&audit->findings, policy);
	}
	if (!policy->quiet || task->outcome.ending != ENDING_EXITED)
		children_print_output(&supervisor->children);

	int status = explain(supervisor);

	sum_up(supervisor);
	summary_add_to_report(&supervisor->summary, extras);
	return audit_close(audit, ending_name(task->outcome.ending), status, extras);
}
