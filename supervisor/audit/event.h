/* Reports as JSON, for the audit log and for --report. */
#pragma once

#include "base/json.h"
#include "policy/policy.h"
#include "protocol/logs.h"
#include "protocol/report.h"

/* For a kind below REPORT_AUDITED_COUNT. */
json_t *event_from_report(const struct policy *policy, const struct report *report);

bool event_is_refusal(enum report_kind kind);

/* The rule that a report refers to, or NULL. */
const struct rule *event_find_rule(const struct policy *policy, const char *reference);
