#include "supervisor/audit/hint.h"

/* It points into `blocked`. */
static struct question make_question(const struct rule *blocked)
{
	return (struct question){ blocked->kind == RULE_NAME ? blocked->name : NULL,
				  .address = blocked->address, .port = blocked->port ?: PORT_HTTPS,
				  .method = *blocked->methods ? blocked->methods : "GET",
				  .path = *blocked->methods ? blocked->path : "/" };
}

static void find_names(const struct policy *presets, const struct question *question,
		       struct strings *names)
{
	FOR_EACH_RULE(rule, &presets->rules)
		if (rule_covers(rule, question))
			strings_add_once(names, presets->entries[rule->entry].value);
}

char *hint_find_presets(const struct policy *presets, const char *subject)
{
	AUTO_STRINGS struct strings names = {};
	struct rule blocked;

	if (rule_parse(subject, RULE_ALLOW, &blocked))
		return NULL;

	struct question question = make_question(&blocked);

	find_names(presets, &question, &names);
	/* For a host, a preset that has all of it comes before those that have some paths. */
	if (names.count == 0 && !*blocked.methods) {
		question.method = NULL;
		find_names(presets, &question, &names);
	}
	return names.count ? strings_join(&names, " or ") : NULL;
}

bool hint_is_background(const struct policy *policy, const struct report *report)
{
	struct rule blocked, rule;

	if ((report->kind != REPORT_UNLISTED && report->kind != REPORT_REQUEST_UNLISTED &&
	     report->kind != REPORT_REQUEST_REFUSED) ||
	    rule_parse(report->fields[0], RULE_ALLOW, &blocked))
		return false;

	struct question question = make_question(&blocked);

	if (!*blocked.methods)
		question.method = NULL;
	FOR_EACH_AGENT_VALUE(value, &policy->agent, AGENT_BACKGROUND)
		if (!rule_parse(value->text, RULE_ALLOW, &rule) && rule_covers(&rule, &question))
			return true;
	return false;
}
