#include "supervisor/dispatch.h"

#include "workspace/route.h"

#define SERVICE_REPORTS (BIT(REPORT_READ) | BIT(REPORT_ASK_READ))

enum {
	UNREAD_LIMIT = 1 * MIB /* of answers, beyond which a child gets no more */
};

static void take(struct dispatch *dispatch, struct channel *from, const struct report *report)
{
	const char *subject = report->fields[0];

	if (report->kind == REPORT_WRITE && !dispatch->undo_refusal &&
	    after_prefix(report->fields[1], UNDO_REFUSAL))
		dispatch->undo_refusal =
			xformat("refused to change %.300s: %s", subject, report->fields[1]);
	if (report->kind < REPORT_AUDITED_COUNT)
		audit_record(&dispatch->audit, report);
	else if (report->kind == REPORT_HOST_EDIT)
		buffer_append(&dispatch->edits, subject, strlen(subject) + 1);
	else if (report->kind == REPORT_AUTHORITY)
		dispatch->authority = dispatch->authority ?: xstrdup(subject);
	else if (report->kind == REPORT_WANT_POINT || report->kind == REPORT_WANT_LINK)
		recorder_answer(&dispatch->recorder, from->fd, report);
	else if (from->output.size > UNREAD_LIMIT)
		return;
	else if (report->kind == REPORT_WANT_SECRET)
		secrets_request(&dispatch->secrets, subject);
	else if (report->kind == REPORT_WANT_PATH)
		route_answer(dispatch->sharing, from, subject);
	else
		approvals_ask(&dispatch->approvals, from, report);
}

bool dispatch_read(struct dispatch *dispatch, struct channel *reports, uint64_t permitted)
{
	bool any = channel_fill(reports);
	struct message message;
	struct report report;

	while (channel_next(reports, &message))
		if (report_read(&message, &report) && permitted & BIT(report.kind))
			take(dispatch, reports, &report);
	channel_flush(reports);
	return any;
}

void dispatch_watch(const struct dispatch *dispatch, struct loop *loop, const struct channel *guest)
{
	secrets_watch(&dispatch->secrets, loop);
	approvals_watch(&dispatch->approvals, loop);
	services_watch(&dispatch->services, loop, guest);
}

void dispatch_turn(struct dispatch *dispatch, const struct loop *loop, struct channel *guest)
{
	FOR_EACH(reports, dispatch->services.reports)
		if (loop_is_ready(loop, reports->fd))
			dispatch_read(dispatch, reports, SERVICE_REPORTS);
	secrets_turn(&dispatch->secrets, loop);
	approvals_turn(&dispatch->approvals, loop);
	services_turn(&dispatch->services, &dispatch->audit, loop, guest);
}

void dispatch_close(struct dispatch *dispatch)
{
	FOR_EACH(reports, dispatch->services.reports)
		dispatch_read(dispatch, reports, SERVICE_REPORTS);
	recorder_close(&dispatch->recorder);
	secrets_end(&dispatch->secrets);
	approvals_close(&dispatch->approvals);
}
