/* Reports as JSON, for the audit log and for --report. */
#pragma once

#include <jansson.h>

#include "policy/policy.h"
#include "protocol/report.h"

/* Of the audit log and of --report. A reader passes over keys and events that it does not know. */
enum {
	EVENT_FORMAT_VERSION = 1
};

#define AUTO_JSON CLEANUP(json_decrefp) json_t

/* Any text, as a JSON string that is safe to print: what is not printable UTF-8 becomes \xNN. */
json_t *json_escaped(const char *text);

/* The string at that key, or an empty one. */
const char *json_get_text(const json_t *object, const char *key);

/* For a kind below REPORT_AUDITED_COUNT. */
json_t *event_from_report(const struct policy *policy, const struct report *report);

bool event_is_refusal(enum report_kind kind);

/* The rule that a report refers to, or NULL. */
const struct rule *event_find_rule(const struct policy *policy, const char *reference);
