/*
 * The record of a run: the audit log as it goes, and the findings for the report at its end.
 *
 * Each kind of event has an allowance of its own in the log, so a flood of one neither fills the
 * disk nor crowds out another.
 */
#pragma once

#include "supervisor/audit/event.h"
#include "supervisor/audit/feedback.h"
#include "supervisor/audit/findings.h"

struct audit {
	const struct policy *policy;
	char *run;
	int fds[2];	   /* the run's own log, and --audit's or -1 */
	int report_folder; /* that holds --report's file, or -1 */
	int error;	   /* of the first write that failed */
	size_t written[REPORT_AUDITED_COUNT];
	int64_t renewal; /* of the allowances */
	uint64_t dropped, refusals;
	struct findings findings;
	struct feedback feedback;
};

/*
 * With --audit -, standard error is the log's alone from now on, so that no task can forge a line
 * there, and all else goes to standard output. Returns the log's descriptor, or else -1.
 */
int audit_claim_stream(const struct policy *policy);
/* For one that a parent has claimed. */
void audit_inherit_stream(int fd);

/* Dies as audit_open would for the files that the user named, and touches none. */
void audit_check(const struct policy *policy);

/* Writes the first lines. Dies if the files cannot be had, or the task could reach the log. */
void audit_open(struct audit *audit, const struct policy *policy, const char *name,
		const struct strings *command);

/* For a kind below REPORT_AUDITED_COUNT. */
void audit_record(struct audit *audit, const struct report *report);
#define audit_note(audit, kind, ...) audit_record(audit, &(struct report){ kind, { __VA_ARGS__ } })

/*
 * Writes the last line, and --report's file, which gets the keys of `extras` too. Returns `status`,
 * or EXIT_HUTCH after saying what failed.
 */
int audit_close(struct audit *audit, const char *ending, int status, json_t *extras);

/* A new object with the version, the time and the run, and then the keys of `event`. */
json_t *audit_stamp(const char *run, json_t *event);
