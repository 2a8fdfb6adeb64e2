#include "supervisor/audit/hint.h"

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

	struct question question = { blocked.kind == RULE_NAME ? blocked.name : NULL,
				     .address = blocked.address, .port = blocked.port ?: PORT_HTTPS,
				     .method = *blocked.methods ? blocked.methods : "GET",
				     .path = *blocked.methods ? blocked.path : "/" };

	find_names(presets, &question, &names);
	/* For a host, a preset that has all of it comes before those that have some paths. */
	if (names.count == 0 && !*blocked.methods) {
		question.method = NULL;
		find_names(presets, &question, &names);
	}
	return names.count ? strings_join(&names, " or ") : NULL;
}
