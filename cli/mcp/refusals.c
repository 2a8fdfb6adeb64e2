#include "cli/mcp/refusals.h"

#include "base/log.h"
#include "protocol/logs.h"
#include "supervisor/audit/feedback.h"

enum {
	TOLD_LIMIT = 10
};

FILE *refusals_open(const json_t *status)
{
	AUTO_FREE char *path = logs_path(json_get_text(status, "run"));
	FILE *log = fopen(path, "re");

	if (!log || fseek(log, 0, SEEK_END) < 0)
		die("cannot read the VM's audit log: %m; start the VM anew");
	return log;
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

		AUTO_FREE char *text = feedback_describe(event);

		if (strings_add_once(&told, text))
			say("refused %s", told.count <= TOLD_LIMIT ? text : "more besides");
	}
	if (told.count > 0)
		say("that is the sandbox's policy, which only the user can change");
}
