#include "supervisor/audit/feedback.h"

#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/units.h"
#include "supervisor/audit/hint.h"

enum {
	FIELD_LIMIT = 500 /* so that a whole list fits in a socket's buffer */
};

/* The first that fits counts. */
static const struct {
	const char *event, *key, *format;
} phrases[] = {
	{ "blocked", "name", "a connection to %s" },
	{ "blocked", "destination", "a connection to %s" },
	{ "request", "request", "the request %s" },
	{ "write", "path", "a change to %s" },
	{ "read", "path", "a read outside the workspace" },
	{ "ssh", "request", "to have the ssh agent %s" },
	{ "approval", "kind", "a %s that the user did not approve" },
};

static void forget(struct feedback *feedback, size_t index)
{
	struct refusal *refusal = &feedback->items[index];

	FOR_EACH(field, refusal->report.fields)
		free((char *)*field);
	memmove(refusal, refusal + 1, (--feedback->count - index) * sizeof(*refusal));
}

void feedback_add(struct feedback *feedback, const struct report *report)
{
	struct refusal new = { { report->kind }, now_ms() };

	for (size_t i = 0; i < REPORT_FIELD_LIMIT; i++)
		new.report.fields[i] = xstrndup(report->fields[i] ?: "", FIELD_LIMIT);
	for (size_t i = 0; i < feedback->count; i++)
		if (feedback->items[i].report.kind == report->kind &&
		    equal(feedback->items[i].report.fields[0], new.report.fields[0]))
			forget(feedback, i);
	if (feedback->count == FEEDBACK_LIMIT)
		forget(feedback, 0);
	feedback->items[feedback->count++] = new;
}

/* A write's reason may name the file and line that protect the path, after its first words. */
static char *find_reason(const json_t *event)
{
	const char *reason = json_get_text(event, "reason");
	AUTO_FREE char *origin = xformat(" (%s)", json_get_text(event, "origin"));
	const char *start = strstr(reason, " (");

	if (!start || !equal(json_get_text(event, "event"), "write") ||
	    !json_object_get(event, "origin"))
		return xstrdup(reason);
	return xformat("%.*s%s", (int)(start - reason), reason, after_prefix(start, origin) ?: "");
}

char *feedback_describe(const json_t *event)
{
	AUTO_FREE char *reason = find_reason(event);

	FOR_EACH(phrase, phrases) {
		if (!equal(json_get_text(event, "event"), phrase->event) ||
		    !json_object_get(event, phrase->key))
			continue;

		AUTO_FREE char *what = xformat(phrase->format, json_get_text(event, phrase->key));

		return xformat(*reason ? "%s (%s)" : "%s", what, reason);
	}
	return xstrdup("something else");
}

static char *advise(const struct report *report, const struct policy *policy)
{
	AUTO_JSON *subject = json_escaped(report->fields[0]);
	AUTO_FREE char *word = text_quote(json_string_value(subject));

	if (hint_is_background(policy, report))
		return xstrdup("; the agent's own program asks for that, and does without");
	if (report->kind == REPORT_UNLISTED || report->kind == REPORT_REQUEST_UNLISTED)
		return xformat("; the user can allow it with --allow %s", word);
	return xstrdup(report->kind == REPORT_DENIED ? "; no flag overrides that" : "");
}

/* Others are such as a transcript's place on the host, or the target of a 'hutch cp'. */
static bool is_known_path(const struct strings *writable, const char *path)
{
	for (size_t i = 0; i < writable->count; i++)
		if (path_beneath(writable->items[i], path))
			return true;
	return *path != '/';
}

static void add_line(struct buffer *list, const struct refusal *refusal,
		     const struct policy *policy)
{
	AUTO_JSON *event = event_from_report(policy, &refusal->report);
	const char *path = refusal->report.fields[0];

	if (refusal->report.kind == REPORT_WRITE && !is_known_path(&policy->writable, path))
		json_object_set_new(event, "path", json_string("a file outside the workspace"));

	AUTO_FREE char *age = units_format_span((now_ms() - refusal->time_ms) / 1000);
	AUTO_FREE char *what = feedback_describe(event), *advice = advise(&refusal->report, policy);
	AUTO_FREE char *line = xformat("%s ago: refused %.1000s%.1000s\n", age, what, advice);

	buffer_append_text(list, line);
}

char *feedback_list(const struct feedback *feedback, const struct policy *policy)
{
	struct buffer list = {};

	FOR_EACH_OF(const struct refusal, refusal, feedback->items, feedback->count)
		add_line(&list, refusal, policy);
	return list.data ?: xstrdup("nothing has been refused\n");
}
