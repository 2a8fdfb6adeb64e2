#include "supervisor/approvals.h"

#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/path.h"
#include "base/text.h"

enum {
	SAME_SUBJECT_LIMIT = 4 /* so that one client's retries leave room for other questions */
};

void approvals_open(struct approvals *approvals, struct audit *audit, const char *command)
{
	struct prompt *prompt = &approvals->prompt;
	struct stat status;

	*approvals = (struct approvals){ audit };
	FOR_EACH(approver, approvals->approvers)
		*approver = -1;
	path_store(prompt->workspace, audit->policy->workspace);
	snprintf(prompt->command, sizeof(prompt->command), "%s", command);
	for (int fd = 0; fd < 3; fd++)
		if (isatty(fd) && fstat(fd, &status) == 0)
			prompt->terminals[fd] = status.st_rdev;
}

void approvals_leave_terminals(struct approvals *approvals)
{
	FOR_EACH(terminal, approvals->prompt.terminals)
		*terminal = 0;
}

static void reply(struct approvals *approvals, const struct pending *pending, const char *answer)
{
	bool yes = equal(answer, "yes");

	audit_note(approvals->audit, yes ? REPORT_APPROVED : REPORT_UNAPPROVED, pending->subject,
		   answer, pending->is_read ? "read" : "connection");
	report_put(pending->asker,
		   &(struct report){ yes && !approvals->audit->error ? ANSWER_YES : ANSWER_NO,
				     { pending->ticket } });
	free(pending->subject);
	free(pending->ticket);
}

static void announce(struct approvals *approvals)
{
	const struct pending *first = approvals->pending;

	free(approvals->news);
	approvals->news =
		xformat("the task asks to %s %s; answer with 'hutch approve' in another terminal",
			first->is_read ? "read" : "connect to", first->subject);
	if (notice_give(&approvals->notice, &approvals->audit->policy->writable, approvals->news))
		return;
	free(approvals->news);
	approvals->news = NULL;
}

/* Only the oldest is ever shown, and it is the first to run out of time. */
static void settle_oldest(struct approvals *approvals, const char *answer)
{
	reply(approvals, approvals->pending, answer);
	memmove(approvals->pending, approvals->pending + 1,
		--approvals->count * sizeof(struct pending));
	FOR_EACH(approver, approvals->approvers)
		close_fd(approver);
}

static bool is_endpoint(const char *text)
{
	struct rule rule;

	return !rule_parse(text, RULE_ALLOW, &rule) && !*rule.methods && rule.port;
}

void approvals_ask(struct approvals *approvals, struct channel *asker,
		   const struct report *question)
{
	const struct pending pending = {
		.is_read = question->kind == REPORT_ASK_READ,
		.subject = xstrdup(question->fields[0]),
		.asker = asker,
		.ticket = xstrdup(question->fields[1]),
		.deadline = now_ms() + (int64_t)approvals->audit->policy->ask_timeout_ms,
	};
	size_t same = 0;

	for (size_t i = 0; i < approvals->count; i++)
		same += equal(approvals->pending[i].subject, pending.subject);
	if (!approvals->audit->policy->ask || (!pending.is_read && !is_endpoint(pending.subject))) {
		reply(approvals, &pending, "not asked");
	} else if (approvals->count == PENDING_LIMIT || same == SAME_SUBJECT_LIMIT) {
		reply(approvals, &pending, "too many questions");
	} else {
		approvals->pending[approvals->count++] = pending;
		if (approvals->count == 1)
			announce(approvals);
	}
}

void approvals_watch(const struct approvals *approvals, struct loop *loop)
{
	FOR_EACH(approver, approvals->approvers)
		loop_watch(loop, *approver);
	loop_wake_at(loop, approvals->count ? approvals->pending->deadline : 0);
}

void approvals_admit(struct approvals *approvals, int connection, dev_t shared)
{
	AUTO_CLOSE int fd = connection;
	const struct pending *first = approvals->pending;
	struct prompt *prompt = &approvals->prompt;

	if (approvals->count == 0)
		return;
	prompt->terminals[ARRAY_SIZE(prompt->terminals) - 1] = shared;
	prompt->is_read = first->is_read;
	prompt->seconds_left = (unsigned)((first->deadline - now_ms() + 999) / 1000);
	prompt->waiting = (unsigned)approvals->count - 1;
	snprintf(prompt->subject, sizeof(prompt->subject), "%s", first->subject);
	FOR_EACH(approver, approvals->approvers)
		if (*approver < 0 && fd >= 0 && send(fd, prompt, sizeof(*prompt), MSG_NOSIGNAL) > 0)
			*approver = take_fd(&fd);
}

void approvals_turn(struct approvals *approvals, const struct loop *loop)
{
	while (approvals->count > 0 && now_ms() >= approvals->pending->deadline) {
		settle_oldest(approvals, "no answer in time");
		if (approvals->count > 0)
			announce(approvals);
	}
	FOR_EACH(approver, approvals->approvers) {
		char yes;

		if (!loop_is_ready(loop, *approver))
			continue;
		if (recv(*approver, &yes, 1, 0) == 1) {
			send(*approver, &yes, 1, MSG_NOSIGNAL);
			settle_oldest(approvals, yes == 1 ? "yes" : "no");
		}
		close_fd(approver);
	}
}

void approvals_close(struct approvals *approvals)
{
	while (approvals->count > 0)
		settle_oldest(approvals, "the task ended first");
}
