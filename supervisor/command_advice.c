#include "supervisor/command_advice.h"

#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "images/agents.h"
#include "supervisor/tools/find.h"

static void suggest(const struct failed_command *command, const char *cause, const char *option)
{
	if (command->vm)
		say("%s; to add it: hutch options %s %s && hutch stop %s", cause, command->vm,
		    option, command->vm);
	else
		say("%s; to add it, give 'hutch run' the option %s", cause, option);
}

/* As the command itself, or at the start of one in a script for sh -c. */
static bool runs_docker(const struct strings *words)
{
	bool is_script = words->count > 2 && ends_with(words->items[0], "sh") &&
			 *words->items[1] == '-' && ends_with(words->items[1], "c");
	AUTO_STRINGS struct strings commands = {};

	strings_add_split(&commands, words->items[is_script ? 2 : 0], ";&|(\n");
	for (size_t i = 0; i < commands.count; i++) {
		AUTO_FREE char *program =
			xstrndup(commands.items[i], strcspn(commands.items[i], " \t"));

		if (equal(path_last_name(program), "docker") || equal(program, "docker-compose"))
			return true;
	}
	return false;
}

static void advise_on_name(const struct failed_command *command, const char *name)
{
	AUTO_STRINGS struct strings agents = {};
	AUTO_FREE char *word = text_quote(name);

	agents_list(&agents);

	bool is_agent = strings_have(&agents, name);
	AUTO_FREE char *option = xformat("--%s %s", is_agent ? "agent" : "tool", word);

	if (is_agent)
		suggest(command, "that agent is not in this VM", option);
	else if (installations_exist(command->writable, name))
		suggest(command, "the host has that tool, and can lend it", option);
}

void command_advise(const struct failed_command *command)
{
	const char *first = command->words->count > 0 ? command->words->items[0] : "";
	bool is_missing = command->did_not_start && command->status == EXIT_NOT_FOUND;
	AUTO_FREE char *quoted = text_quote(first);

	if (command->status == 0 || !*first)
		return;
	if (is_missing && command->words->count == 1 && strpbrk(first, " \t\n;&|<>$"))
		say("the command is one word, and no shell splits it; write: -- sh -c %s", quoted);
	else if (!command->has_docker && runs_docker(command->words))
		suggest(command, "Docker does not run in this VM", "--docker");
	else if (is_missing && !strchr(first, '/'))
		advise_on_name(command, first);
}
