/* What a task changed, for the end of the exit report and for --report. A jailed child finds it. */
#pragma once

#include "workspace/diff/differences.h"
#include "workspace/diff/refs.h"

struct summary_request {
	const char *run;
	uint32_t task; /* its point counts, and the run's later ones */
	time_t since;  /* it started no earlier */
	const char *workspace;
	const char *copy; /* that it ran on, or NULL; all of that copy's points then count */
	const struct patterns *alternates; /* as in struct sharing, or NULL */
	bool is_recorded;		   /* not under --no-undo */
	bool has_no_point;		   /* that is known already */
	bool is_for_report;
};

/* All zeros prints nothing, and has null for each key of a report. */
struct summary {
	bool is_known;
	char *problem;	/* why it is not */
	char *point;	/* the first, or NULL */
	char *argument; /* that names the points to hutch diff, after a space; or empty */
	char *copy;	/* or NULL */
	struct difference_counts counts;
	struct ref_changes refs;
	json_t *paths;
	char *branch, *commit; /* empty or NULL for none */
};

/* It starts no process unless there is a point or a report, and dies of nothing that a task did. */
void summary_make(struct summary *summary, const struct summary_request *request);

/* The refs that were lost, and one line on the rest. */
void summary_print(const struct summary *summary);

/* Sets "point", "copy", "branch", "commit" and "changes". */
void summary_add_to_report(const struct summary *summary, json_t *report);

void summary_free(struct summary *summary);
#define AUTO_SUMMARY CLEANUP(summary_free) struct summary
