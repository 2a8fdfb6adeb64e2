#include "supervisor/ending.h"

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

int ending_explain(const struct task *task, const struct stdio *stdio,
		   const struct children *children)
{
	static const char *const names[] = {
		[ENDING_EXITED] = "exited",	  [ENDING_SIGNALLED] = "signalled",
		[ENDING_TIMED_OUT] = "timed out", [ENDING_NO_BOOT] = "no boot",
		[ENDING_STOPPED] = "stopped",
	};
	struct audit *audit = &children->dispatch->audit;
	const struct policy *policy = audit->policy;

	if (!policy->quiet)
		findings_print_rest(&audit->findings, policy);
	if (!policy->quiet || task->outcome.ending != ENDING_EXITED)
		children_print_output(children);
	return audit_close(audit, names[task->outcome.ending],
			   explain(task, stdio, children, policy));
}
