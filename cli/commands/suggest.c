#include "cli/commands/suggest.h"

#include <stdio.h>

#include "base/log.h"
#include "policy/rule.h"

enum {
	SUGGESTION_LIMIT = 200
};

/* Where the subject stands in the events that a rule would have spared. A deny is never one. */
static const struct {
	const char *event, *key, *value;
	const char *subject, *setting;
} causes[] = {
	{ "blocked", "reason", "unlisted", "destination", "allow" },
	{ "blocked", "reason", "private address", "destination", "allow" },
	{ "request", "reason", "unlisted", "request", "allow" },
	{ "approval", "kind", "connection", "subject", "allow" },
	{ "approval", "kind", "read", "subject", "read" },
};

/* The guest chose the text, and it must stay one value on one line. */
static bool is_plain(const char *text)
{
	AUTO_JSON *escaped = json_escaped(text);

	return *text && equal(json_string_value(escaped), text) && !strpbrk(text, ",#;\"'\\*") &&
	       !ends_with(text, " ");
}

void suggestions_add(struct suggestions *suggestions, const json_t *event)
{
	struct rule rule;

	if (equal(json_get_text(event, "event"), "start") && !suggestions->workspace)
		suggestions->workspace = xstrdup(json_get_text(event, "workspace"));
	if (json_object_get(event, "background"))
		return;
	FOR_EACH(cause, causes) {
		const char *subject = json_get_text(event, cause->subject);

		if (!equal(json_get_text(event, "event"), cause->event) ||
		    !equal(json_get_text(event, cause->key), cause->value) || !is_plain(subject) ||
		    (equal(cause->setting, "allow") ? rule_parse(subject, RULE_ALLOW, &rule) != NULL
						    : *subject != '/'))
			continue;

		AUTO_FREE char *line = xformat("%s = %s", cause->setting, subject);

		suggestions->more |= suggestions->lines.count == SUGGESTION_LIMIT;
		if (!suggestions->more)
			strings_add_once(&suggestions->lines, line);
	}
}

void suggestions_print(struct suggestions *suggestions)
{
	const char *workspace = suggestions->workspace ?: "";

	if (suggestions->lines.count == 0)
		say("the run was refused nothing that a rule could allow");
	else
		printf("# The task chose these, so keep only what it should have. A name that was\n"
		       "# blocked at its lookup needs :PORT unless that is 80 or 443.\n[project "
		       "%s]\n",
		       is_plain(workspace) ? workspace : "PATH");
	for (size_t i = 0; i < suggestions->lines.count; i++)
		puts(suggestions->lines.items[i]);
	if (suggestions->more)
		printf("# and more, beyond these %d\n", SUGGESTION_LIMIT);
	strings_free(&suggestions->lines);
	free(suggestions->workspace);
}
