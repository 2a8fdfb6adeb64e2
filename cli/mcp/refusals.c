#include "cli/mcp/refusals.h"

#include "base/log.h"
#include "protocol/logs.h"

enum {
	TOLD_LIMIT = 10
};

/*
 * The first that fits counts. What the guest does not know stays out: the address behind a name,
 * where a path leads on the host, and the place of a rule.
 */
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

FILE *refusals_open(const json_t *status)
{
	AUTO_FREE char *path = logs_path(json_get_text(status, "run"));
	FILE *log = fopen(path, "re");

	if (!log || fseek(log, 0, SEEK_END) < 0)
		die("cannot read the VM's audit log: %m; start the VM anew");
	return log;
}

static char *describe(const json_t *event)
{
	const char *reason = json_get_text(event, "reason");

	FOR_EACH(phrase, phrases) {
		if (!equal(json_get_text(event, "event"), phrase->event) ||
		    !json_object_get(event, phrase->key))
			continue;

		AUTO_FREE char *what = xformat(phrase->format, json_get_text(event, phrase->key));

		return xformat(*reason ? "%s (%s)" : "%s", what, reason);
	}
	return xstrdup("something else");
}

void refusals_tell(FILE *log)
{
	AUTO_STRINGS struct strings told = {};
	AUTO_FREE char *line = NULL;
	size_t room = 0;

	while (told.count <= TOLD_LIMIT && getline(&line, &room, log) > 0) {
		AUTO_JSON *event = json_loads(line, 0, NULL);

		if (!json_is_true(json_object_get(event, "denied")))
			continue;

		AUTO_FREE char *text = describe(event);

		if (strings_add_once(&told, text))
			say("refused %s", told.count <= TOLD_LIMIT ? text : "more besides");
	}
	if (told.count > 0)
		say("that is the sandbox's policy, which only the user can change");
}
