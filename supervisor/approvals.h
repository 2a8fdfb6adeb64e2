/*
 * The questions that wait for the user. They are shown one at a time and the oldest first, so a
 * flood comes after a question and never over it. Nothing is kept of an answer but its line in the
 * audit log.
 */
#pragma once

#include "base/loop.h"
#include "protocol/control.h"
#include "supervisor/audit/audit.h"
#include "supervisor/notice.h"

enum {
	PENDING_LIMIT = 16,
	APPROVER_LIMIT = 4,
};

struct pending {
	bool is_read;
	char *subject;
	struct channel *asker;
	char *ticket; /* the asker's */
	int64_t deadline;
};

struct approvals {
	struct audit *audit;
	struct prompt prompt;
	struct pending pending[PENDING_LIMIT];
	size_t count;
	int approvers[APPROVER_LIMIT]; /* that have been sent the oldest question, or -1 */
	struct notice notice;
	char *news; /* the last notice, until it is taken for the other tasks' terminals */
};

/* `approvals` must last as long as the process. */
void approvals_open(struct approvals *approvals, struct audit *audit, const char *command);

/* For a supervisor that has let go of the terminals that it started on. */
void approvals_leave_terminals(struct approvals *approvals);

/*
 * Takes over a connection from 'hutch approve'. `shared` is its terminal, if a later task has that.
 */
void approvals_admit(struct approvals *approvals, int connection, dev_t shared);

/* Takes a REPORT_ASK_CONNECTION or REPORT_ASK_READ. `asker` gets exactly one answer. */
void approvals_ask(struct approvals *approvals, struct channel *asker,
		   const struct report *question);

void approvals_watch(const struct approvals *approvals, struct loop *loop);
void approvals_turn(struct approvals *approvals, const struct loop *loop);
void approvals_close(struct approvals *approvals);
