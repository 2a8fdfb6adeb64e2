#include "supervisor/desk.h"

#define SERVICE_REPORTS \
	(BIT(REPORT_SSH_REFUSED) | BIT(REPORT_SSH_SIGNED) | BIT(REPORT_READ) | BIT(REPORT_ASK_READ))

enum {
	UNREAD_LIMIT = 1 * MIB /* of answers, beyond which a child gets no more */
};

static void take(struct desk *desk, struct channel *from, const struct report *report)
{
	const char *subject = report->fields[0];

	if (report->kind < REPORT_AUDITED_COUNT)
		audit_record(&desk->audit, report);
	else if (report->kind == REPORT_HOST_EDIT)
		buffer_append(&desk->edits, subject, strlen(subject) + 1);
	else if (report->kind == REPORT_AUTHORITY)
		desk->authority = desk->authority ?: xstrdup(subject);
	else if (from->output.size > UNREAD_LIMIT)
		return;
	else if (report->kind == REPORT_WANT_SECRET)
		secrets_request(&desk->secrets, subject);
	else
		approvals_ask(&desk->approvals, from, report);
}

bool desk_read(struct desk *desk, struct channel *reports, uint64_t permitted)
{
	bool any = channel_fill(reports);
	struct message message;
	struct report report;

	while (channel_next(reports, &message))
		if (report_read(&message, &report) && permitted & BIT(report.kind))
			take(desk, reports, &report);
	channel_flush(reports);
	return any;
}

void desk_watch(const struct desk *desk, struct loop *loop, const struct channel *guest)
{
	secrets_watch(&desk->secrets, loop);
	approvals_watch(&desk->approvals, loop);
	services_watch(&desk->services, loop, guest);
}

void desk_turn(struct desk *desk, const struct loop *loop, struct channel *guest)
{
	FOR_EACH(reports, desk->services.reports)
		if (loop_is_ready(loop, reports->fd))
			desk_read(desk, reports, SERVICE_REPORTS);
	secrets_turn(&desk->secrets, loop);
	approvals_turn(&desk->approvals, loop);
	services_turn(&desk->services, loop, guest);
}

void desk_close(struct desk *desk)
{
	FOR_EACH(reports, desk->services.reports)
		desk_read(desk, reports, SERVICE_REPORTS);
	secrets_end(&desk->secrets);
	approvals_close(&desk->approvals);
}
