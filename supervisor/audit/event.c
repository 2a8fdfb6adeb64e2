#include "supervisor/audit/event.h"

#include "base/text.h"

/* A key that starts with # is a number. "rule" is looked up, and brings "origin" along. */
static const struct shape {
	const char *event;
	bool denied;
	const char *keys[REPORT_FIELD_LIMIT];
	const char *reason; /* if that is the same for all of the kind */
} shapes[REPORT_AUDITED_COUNT] = {
#define REQUEST_KEYS                                                         \
	{                                                                    \
		"request", "reason", "rule", "method", "destination", "path" \
	}
	[REPORT_UNLISTED] = { "blocked", true, { "destination" }, "unlisted" },
	[REPORT_DENIED] = { "blocked", true, { "destination", "name", "rule" }, "denied" },
	[REPORT_ADDRESS] = { "blocked", true, { "destination", "name" }, "private address" },
	[REPORT_MISMATCH] = { "blocked", true, { "destination", "carried" }, "content" },
	[REPORT_REQUEST_UNLISTED] = { "request",
				      true,
				      { "request", NULL, NULL, "method", "destination", "path" },
				      "unlisted" },
	[REPORT_REQUEST_REFUSED] = { "request", true, REQUEST_KEYS },
	[REPORT_UNREACHABLE] = { "unreachable", false, { "destination", "reason" } },
	[REPORT_NO_SECRET] = { "secret-failed", false, { "name", "reason" } },
	[REPORT_SSH_REFUSED] = { "ssh", true, { "request", "reason" } },
	[REPORT_UNAPPROVED] = { "approval", true, { "subject", "answer", "kind" } },
	[REPORT_READ] = { "read", true, { "path", "reason" } },
	[REPORT_WRITE] = { "write", true, { "path", "reason", "origin", "unprotect" } },
	[REPORT_BUILD_FILE] = { "review", false, { "path" }, "build file" },
	[REPORT_REFERENCED] = { "review", false, { "path", "origin" }, "referenced" },
	[REPORT_SYMLINK] = { "review", false, { "path", "target" }, "symlink" },
	[REPORT_REBASE] = { "review", false, { "path" }, "rebase" },
	[REPORT_COMMIT] = { "review", false, { "path", "commit" }, "committed" },
	[REPORT_STAGED] = { "review", false, { "path" }, "staged" },
	[REPORT_BEHIND] = { "review", false, { "path" }, "behind" },
	[REPORT_LEFT_OVER] = { "review", false, { "path" }, "left over" },
	[REPORT_UNREVIEWED] = { "unreviewed", false, { "subject", "reason" } },
	[REPORT_TRACKED] = { "review", false, { "path" }, "hidden but tracked" },
	[REPORT_UNSCANNED] = { "unscanned", false, { "path", "reason" } },
	[REPORT_LOOKUP] = { "dns", false, { "name", "type", "answer" } },
	[REPORT_CONNECTED] = { "connect", false, { "destination", "address", "rule" } },
	[REPORT_CLOSED] = { "connection", false, { "destination", "#sent", "#received" } },
	[REPORT_REQUEST] = { "request", false, REQUEST_KEYS },
	[REPORT_DECLINED] = { "request", true, REQUEST_KEYS },
	[REPORT_SECRET_USED] = { "secret", false, { "name", "destination" } },
	[REPORT_SECRET_EXPOSED] = { "secret-exposed", false, { "name" } },
	[REPORT_SSH_SIGNED] = { "ssh", false, { "destination", "key" } },
	[REPORT_APPROVED] = { "approval", false, { "subject", "answer", "kind" } },
	[REPORT_PUBLISHED] = { "publish", false, { "#host_port", "#guest_port" } },
	[REPORT_UPDATE] = { "update", false, { "change", "value" } },
	[REPORT_EXEC] = { "exec", false, { "command", "#task" } },
	[REPORT_EXEC_ENDED] = { "exec-exit", false, { "#task", "#status" } },
	[REPORT_RESET] = { "reset", false, { "name" } },
};

bool event_is_refusal(enum report_kind kind)
{
	return shapes[kind].denied;
}

const struct rule *event_find_rule(const struct policy *policy, const char *reference)
{
	uint64_t index;

	if (!text_to_number(reference, RULE_COUNT_LIMIT, &index) || index >= policy->rules.count)
		return NULL;
	return &policy->rules.items[index];
}

static void set_field(json_t *event, const struct policy *policy, const char *key,
		      const char *value)
{
	const struct rule *rule = equal(key, "rule") ? event_find_rule(policy, value) : NULL;
	AUTO_FREE char *spelled = rule ? rule_format(rule) : NULL;
	uint64_t number;

	if (rule) {
		json_object_set_new(event, key, json_escaped(spelled));
		json_object_set_new(event, "origin",
				    json_escaped(policy->entries[rule->entry].place));
	} else if (*key != '#' && !equal(key, "rule")) {
		json_object_set_new(event, key, json_escaped(value));
	} else if (*key == '#' && text_to_number(value, INT64_MAX, &number)) {
		json_object_set_new(event, key + 1, json_integer((json_int_t)number));
	}
}

json_t *event_from_report(const struct policy *policy, const struct report *report)
{
	const struct shape *shape = &shapes[report->kind];
	json_t *event = json_pack("{ss}", "event", shape->event);

	for (size_t i = 0; i < REPORT_FIELD_LIMIT; i++)
		if (shape->keys[i] && report->fields[i] && (*report->fields[i] || i == 0))
			set_field(event, policy, shape->keys[i], report->fields[i]);
	if (shape->reason)
		json_object_set_new(event, "reason", json_string(shape->reason));
	if (shape->denied)
		json_object_set_new(event, "denied", json_true());
	return event;
}
