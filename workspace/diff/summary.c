#include "workspace/diff/summary.h"

#include <poll.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "protocol/children.h"
#include "workspace/attempt/work.h"
#include "workspace/diff/summariser.h"
#include "workspace/git/repository.h"
#include "workspace/host_tools.h"
#include "workspace/undo/selection.h"

enum {
	PATIENCE_MS = 30000,
	PRINTED_LOSS_LIMIT = 20,
};

static void take_count(struct summary *summary, const char *name, const char *text)
{
	struct difference_counts *counts = &summary->counts;
	const struct {
		const char *name;
		size_t *count;
	} places[] = {
		{ "in_packages", &counts->in_packages },
		{ "folders", &counts->folders },
		{ "specials", &counts->specials },
		{ "more_losses", &summary->refs.more_losses },
		{ "more_others", &summary->refs.more_others },
	};
	uint64_t number;

	if (!text_to_number(text, UINT32_MAX, &number))
		return;
	for (enum difference_kind kind = 0; kind < DIFFERENCE_KIND_COUNT; kind++)
		if (equal(name, difference_names[kind]))
			counts->files[kind] = number;
	FOR_EACH(place, places)
		if (equal(name, place->name))
			*place->count = number;
	counts->has_git |= equal(name, "git");
}

static void take_path(struct summary *summary, const char *const *fields)
{
	if (json_array_size(summary->paths) < SUMMARY_PATH_LIMIT)
		json_array_append_new(summary->paths,
				      json_pack("{so so so*}", "path", json_escaped(fields[0]),
						"change", json_escaped(fields[1]), "from",
						*fields[2] ? json_escaped(fields[2]) : NULL));
}

static void take_ref(struct ref_changes *refs, const char *const *fields)
{
	for (enum ref_fate fate = 0; fate < REF_FATE_COUNT; fate++)
		if (equal(fields[0], ref_fate_names[fate]) && refs->count < ARRAY_SIZE(refs->items))
			refs->items[refs->count++] = (struct ref_change){
				fate,
				xstrdup(fields[1]),
				xstrdup(fields[2]),
				xstrdup(fields[3]),
				xstrdup(fields[4]),
				xstrdup(fields[5]),
			};
}

static void take(struct summary *summary, const struct report *report)
{
	if (report->kind == REPORT_CHANGE_COUNT) {
		take_count(summary, report->fields[0], report->fields[1]);
	} else if (report->kind == REPORT_CHANGED_PATH) {
		take_path(summary, report->fields);
	} else if (report->kind == REPORT_CHANGED_REF) {
		take_ref(&summary->refs, report->fields);
	} else if (report->kind == REPORT_HEAD && !summary->branch) {
		summary->branch = xstrdup(report->fields[0]);
		summary->commit = xstrdup(report->fields[1]);
	}
}

/* False if it has not ended in time. */
static bool take_reports(struct summary *summary, struct channel *reports)
{
	int64_t deadline = now_ms() + PATIENCE_MS;
	struct message message;
	struct report report;

	for (int64_t left; !reports->closed && (left = deadline - now_ms()) > 0;) {
		poll(&(struct pollfd){ reports->fd, POLLIN }, 1, (int)left);
		channel_fill(reports);
		while (channel_next(reports, &message))
			if (report_read(&message, &report))
				take(summary, &report);
	}
	return reports->closed;
}

/* Returns NULL, or the problem. */
static char *run_child(struct summary *summary, const struct summariser_settings *settings)
{
	struct spawn spawn = child_prepare(CHILD_SUMMARY, settings, sizeof(*settings));
	struct child child;
	int status;

	spawn.other_uid = settings->sharing.owner_uid;
	spawn.other_gid = settings->sharing.owner_gid;
	if (!spawn_try(&spawn, &child))
		return xformat("cannot start %s: %m", spawn.name);

	CLEANUP(channel_close) struct channel reports = { child.report_fd, REPORT_SIZE_LIMIT };
	AUTO_CLOSE int output_fd = child.output_fd;
	AUTO_BUFFER struct buffer output = {};
	bool has_ended = take_reports(summary, &reports);

	/* Its status is settled before its socket closes. */
	kill(child.pid, SIGKILL);
	if (waitpid(child.pid, &status, 0) == child.pid && status == 0)
		return NULL;
	read_to_end(output_fd, MIB, &output);
	if (output.size > 0)
		return xformat("%.300s", text_trim(output.data));
	return xstrdup(has_ended ? "its process was killed" : "that took too long");
}

/* Whether a bare 'hutch diff' here means that point. */
static bool is_latest_here(const struct point *point, const struct points *recent)
{
	AUTO_FREE char *here = getcwd(NULL, 0);

	if (!here || !path_beneath(point->project, here))
		return false;
	FOR_EACH_POINT(other, recent)
	if (!equal(other->name, point->name) && path_beneath(other->project, here) &&
	    time_compare(other->header.opened, point->header.opened) >= 0)
		return false;
	return true;
}

static char *choose_points(struct summary *summary, const struct summary_request *request,
			   struct summariser_settings *settings)
{
	AUTO_FREE char *store = points_folder();
	AUTO_POINTS recent = {};

	points_list_since(store, request->since, &recent);

	AUTO_FREE struct point *own = xresize(NULL, recent.count + 1, sizeof(*own));
	struct points chosen = { own };

	FOR_EACH_POINT(point, &recent)
	if (equal(point->run, request->run) && point->task >= request->task)
		own[chosen.count++] = *point;
	if (chosen.count == 0)
		return NULL;
	summary->point = xstrdup(own->name);
	if (chosen.count > 1)
		summary->argument = xformat(" --since %s", own->name);
	else
		summary->argument =
			is_latest_here(own, &recent) ? xstrdup("") : xformat(" %s", own->name);
	return selection_prepare(&chosen, &recent, &settings->set, &settings->sharing);
}

static void find_head(const char *workspace, struct summariser_settings *settings)
{
	AUTO_REPOSITORY repository = repository_find(workspace, NULL);
	const char *inside =
		repository.top ? path_beneath(repository.common, repository.folder) : NULL;
	struct spawn owner = {};

	if (!inside)
		return;
	path_store(settings->repository, repository.common);
	path_store(settings->head_folder, inside);
	host_tools_adopt_owner(workspace, &owner);
	settings->sharing.owner_uid = owner.other_uid;
	settings->sharing.owner_gid = owner.other_gid;
}

static char *sum_up_copy(struct summary *summary, struct summariser_settings *settings)
{
	struct sharing *sharing = &settings->sharing;
	AUTO_ATTEMPT attempt;
	AUTO_POINTS points = {};
	char *problem = attempt_open(summary->copy, &attempt)
				?: work_prepare(&attempt, &points, &settings->set, sharing);

	if (problem || (points.count == 0 && !settings->lists_paths))
		return problem;

	/* Only a share's own folder is beyond a guest's reach, and so fit to be mounted. */
	const struct share *share = sharing_find_writable(sharing, attempt.git_folder);

	if (settings->lists_paths && share) {
		AUTO_FREE char *source = sharing_source(sharing, share);

		path_store(settings->repository, source);
		path_store(settings->head_folder, path_beneath(share->path, attempt.git_folder));
	}
	return run_child(summary, settings);
}

void summary_make(struct summary *summary, const struct summary_request *request)
{
	*summary = (struct summary){ .is_known = request->is_recorded, .paths = json_array() };
	if (!request->copy && request->has_no_point && !request->is_for_report)
		return;

	AUTO_FREE struct summariser_settings *settings = xalloc(sizeof(*settings));

	settings->lists_paths = request->is_for_report;
	if (request->alternates)
		settings->sharing.alternates = *request->alternates;
	if (request->copy) {
		summary->copy = xstrdup(request->copy);
		summary->problem = sum_up_copy(summary, settings);
		summary->is_known = !summary->problem;
		return;
	}
	if (!request->has_no_point)
		summary->problem = choose_points(summary, request, settings);
	if (request->is_for_report)
		find_head(request->workspace, settings);
	if (!summary->problem && (summary->point || *settings->repository))
		summary->problem = run_child(summary, settings);
	summary->is_known &= !summary->problem;
}

static void print_losses(const struct ref_changes *refs)
{
	size_t count = 0;

	FOR_EACH_OF(const struct ref_change, ref, refs->items, refs->count) {
		if (!ref_change_is_loss(ref) || ++count > PRINTED_LOSS_LIMIT)
			continue;

		AUTO_FREE char *line = ref_change_describe(ref);

		say("%s%s", ref->fate == REF_UNREAD ? "" : "the task ", line);
	}
	if (count > PRINTED_LOSS_LIMIT)
		say("and %zu more refs were deleted or moved",
		    count - PRINTED_LOSS_LIMIT + refs->more_losses);
}

/* A ref that is lost in a copy is still in the workspace. */
static void print_copy(const struct summary *summary)
{
	AUTO_FREE char *totals = differences_describe(&summary->counts);
	const char *name = summary->copy;

	if (*totals && summary->is_known)
		say("in the copy %s: %s; see 'hutch diff %s', then 'hutch apply %s' or 'hutch "
		    "discard %s'",
		    name, totals, name, name, name);
}

void summary_print(const struct summary *summary)
{
	if (summary->copy)
		print_copy(summary);
	if (!summary->point)
		return;

	AUTO_FREE char *totals = differences_describe(&summary->counts);
	const char *argument = summary->argument;

	print_losses(&summary->refs);
	if (summary->problem)
		say("cannot sum up the changes: %s; see 'hutch diff%s'", summary->problem,
		    argument);
	else if (*totals)
		say("%s; see 'hutch diff%s', or 'hutch undo%s'", totals, argument, argument);
}

static json_t *changes_to_json(const struct summary *summary)
{
	const struct ref_changes *refs = &summary->refs;
	json_t *changes = json_object(), *list = json_array();
	size_t total = 0;

	for (enum difference_kind kind = 0; kind < DIFFERENCE_KIND_COUNT; kind++) {
		total += summary->counts.files[kind];
		json_object_set_new(changes, difference_names[kind],
				    json_integer((json_int_t)summary->counts.files[kind]));
	}
	FOR_EACH_OF(const struct ref_change, ref, refs->items, refs->count)
		json_array_append_new(list, ref_change_to_json(ref));
	json_object_update_new(
		changes, json_pack("{sI sO sb so sb}", "in_packages",
				   (json_int_t)summary->counts.in_packages, "paths", summary->paths,
				   "more_paths", total > json_array_size(summary->paths), "refs",
				   list, "more_refs", refs->more_losses + refs->more_others > 0));
	return changes;
}

void summary_add_to_report(const struct summary *summary, json_t *report)
{
	json_object_set_new(report, "point", json_escaped_or_null(summary->point));
	json_object_set_new(report, "copy", json_escaped_or_null(summary->copy));
	json_object_set_new(report, "branch", json_escaped_or_null(summary->branch));
	json_object_set_new(report, "commit", json_escaped_or_null(summary->commit));
	json_object_set_new(report, "changes",
			    summary->is_known ? changes_to_json(summary) : json_null());
}

void summary_free(struct summary *summary)
{
	char *const texts[] = { summary->problem, summary->point,  summary->argument,
				summary->branch,  summary->commit, summary->copy };

	FOR_EACH(text, texts)
		free(*text);
	FOR_EACH_OF(struct ref_change, ref, summary->refs.items, summary->refs.count)
		ref_change_free(ref);
	json_decref(summary->paths);
}
