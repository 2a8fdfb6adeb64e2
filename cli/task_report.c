#include "cli/task_report.h"

#include "base/io.h"
#include "base/log.h"
#include "client/vm.h"
#include "supervisor/audit/audit.h"
#include "supervisor/audit/report_file.h"
#include "supervisor/ending.h"
#include "workspace/diff/summary.h"
#include "workspace/git/repository.h"

void task_report_begin(struct task_report *report)
{
	report->started_ms = now_ms();
	report->since = time(NULL);
	if (!report->file)
		return;

	const char *workspace = json_get_text(report->status, "workspace");
	AUTO_REPOSITORY repository = repository_find(workspace, NULL);
	AUTO_STRINGS struct strings writable = {};

	strings_add(&writable, workspace);
	if (repository.top)
		strings_add(&writable, repository.common);
	client_add_writable(report->status, &writable);
	report->folder = report_file_prepare(report->file, &writable);
}

static json_int_t count_refusals(const json_t *status)
{
	return json_integer_value(json_object_get(status, "refusals"));
}

static bool write_file_of(const struct task_report *report, const struct followed *task,
			  const struct summary *summary, json_t *own)
{
	AUTO_JSON *content = audit_stamp(json_get_text(report->status, "run"), own);

	json_object_update_new(content,
			       json_pack("{sI si ss}", "task", (json_int_t)task->id, "status",
					 task->status, "ending", ending_name(task->ending)));
	json_object_set(content, "worktree",
			json_object_get(report->status, "worktree") ?: json_null());
	summary_add_to_report(summary, content);
	return report_file_write(report->folder, report->file, content);
}

int task_report_end(struct task_report *report, const struct followed *task)
{
	if (report->is_quiet && !report->file)
		return task->status;

	json_int_t duration = now_ms() - report->started_ms;
	AUTO_JSON *now = client_status(report->vm);
	json_int_t refusals = MAX(count_refusals(now) - count_refusals(report->status), 0);
	AUTO_JSON *own = json_pack("{sI sI}", "duration_ms", duration, "refusals", refusals);
	AUTO_SUMMARY summary = {};

	if (task->ending != ENDING_DETACHED)
		summary_make(
			&summary,
			&(struct summary_request){
				.run = json_get_text(report->status, "run"),
				.task = task->id,
				.since = report->since,
				.workspace = json_get_text(report->status, "workspace"),
				.copy = json_string_value(json_object_get(report->status, "copy")),
				.is_recorded =
					json_is_true(json_object_get(report->status, "undo")),
				.is_for_report = report->file != NULL,
			});
	if (!report->is_quiet && refusals > 0)
		say("%s was refused something meanwhile; 'hutch log %s --denied' shows what",
		    report->vm, report->vm);
	if (!report->is_quiet)
		summary_print(&summary);
	if (!report->file)
		return task->status;

	bool is_written = write_file_of(report, task, &summary, own);

	close_fd(&report->folder);
	return is_written ? task->status : EXIT_HUTCH;
}
