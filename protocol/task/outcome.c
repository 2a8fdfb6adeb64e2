#include "protocol/task/outcome.h"

#include "base/alloc.h"
#include "base/log.h"

int outcome_explain(const struct task_outcome *outcome, char **note)
{
	*note = NULL;
	if (outcome->ending == ENDING_SIGNALLED)
		return EXIT_SIGNAL_BASE + outcome->stop_signal;
	if (outcome->ending == ENDING_TIMED_OUT) {
		*note = xformat("the task was ended after its --timeout of %g s",
				(double)outcome->timeout_ms / 1000);
		return EXIT_TIMEOUT;
	}
	if (outcome->ending != ENDING_EXITED) {
		*note = xstrdup("the task was lost, or its VM ended first");
		return EXIT_HUTCH;
	}
	if (*outcome->notice)
		*note = xstrdup(outcome->notice);
	return outcome->status;
}
