/* hutch agent ls, install and forget. */
#include <stdio.h>

#include "base/disk.h"
#include "base/json.h"
#include "base/log.h"
#include "base/path.h"
#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "images/agents.h"
#include "policy/units.h"
#include "supervisor/agent/install.h"

static const struct usage ls_usage = { "usage: hutch agent ls [--json]\n\n"
				       "Lists the presets, with the installed image, the size of "
				       "the transcripts, and the folder.\n\n"
				       "  hutch agent ls\n" };

static const struct usage install_usage = {
	"usage: hutch agent install NAME[@VERSION] [OPTION...]\n\n"
	"Installs the newest version of an agent, or the one named, for all later tasks.\n",
	"  hutch agent install claude\n"
	"  hutch agent install codex@0.177.3\n",
	(const char *const[]){ NULL },
	.lists = (const char *const[]){ "workspace", "policy", "profile", "deny", "resolve",
					"resolver", "proxy", "ca-file", "engine", "cpus", "memory",
					"boot-timeout", "quiet", NULL },
};

static const struct usage forget_usage = {
	"usage: hutch agent forget NAME [--all | -w DIR]\n\n"
	"Removes the transcripts that an agent has left for this workspace.\n\n"
	"      --all              for every workspace\n"
	"  -w, --workspace DIR    for that one, which need not exist\n\n"
	"  hutch agent forget claude\n"
};

int agent_ls_main(char **arguments)
{
	bool as_json = *arguments && equal(*arguments, "--json");
	AUTO_STRINGS struct strings names = {};
	AUTO_JSON *agents = json_array();

	if (arguments[as_json])
		flags_want_name(&ls_usage, arguments, "'hutch agent ls' takes only --json");
	agents_list(&names);
	if (!as_json)
		printf("%-12s %-14s %-12s %s\n", "NAME", "IMAGE", "TRANSCRIPTS", "PRESET");
	for (size_t i = 0; i < names.count; i++) {
		CLEANUP(agent_free) struct agent agent = {};
		const char *name = names.items[i];

		if (agent_choose(&agent, name) || !agent.name || agent.version) {
			say("%s is no preset: a preset is a folder with a name such as my-agent",
			    name);
			continue;
		}

		AUTO_FREE char *image = agents_image_name(name, NULL), *id = store_find(image);
		AUTO_FREE char *kept = agents_transcripts(name, NULL), *folder = agents_find(name);
		uint64_t bytes = disk_usage(kept);
		AUTO_FREE char *size = units_format_size(bytes);
		AUTO_JSON *escaped = json_escaped(folder ?: "a broken link");

		json_array_append_new(agents, json_pack("{ss ss? sI so}", "name", name, "image", id,
							"transcripts_size", (json_int_t)bytes,
							"preset", json_escaped_or_null(folder)));
		if (!as_json)
			printf("%-12s %-14.12s %-12s %s\n", name, id ?: "-", size,
			       json_string_value(escaped));
	}
	if (as_json)
		json_print(agents);
	return EXIT_SUCCESS;
}

static void choose(struct agent *agent, const char *text)
{
	const char *problem = agent_choose(agent, text);

	if (problem || !agent->name)
		die("'%.100s' is no agent; 'hutch agent ls' lists them", text);
}

int agent_install_main(char **arguments)
{
	struct npm_settings npm = {};
	struct policy policy;
	struct strings operands = flags_configure(&policy, &npm, &install_usage, arguments);

	if (operands.count != 1)
		die("name one agent, as in 'hutch agent install claude'");
	policy.agent = (struct agent){};
	choose(&policy.agent, operands.items[0]);
	agents_load(&policy, NULL);

	AUTO_FREE char *id = agent_install(&policy);
	AUTO_FREE char *current = agents_image_name(policy.agent.name, NULL);

	store_name(id, current);
	return EXIT_SUCCESS;
}

int agent_forget_main(char **arguments)
{
	CLEANUP(agent_free) struct agent agent = {};
	const char *given = ".";
	bool all = false;

	for (char **word = arguments; *word; word++) {
		if (equal(*word, "--all"))
			all = true;
		else if ((equal(*word, "-w") || equal(*word, "--workspace")) && word[1])
			given = *++word;
		else if (**word != '-' && !agent.name)
			choose(&agent, *word);
		else
			flags_want_name(
				&forget_usage, word,
				"'hutch agent forget' takes one agent, and --all or -w DIR");
	}
	if (!agent.name)
		die("name an agent, as in 'hutch agent forget claude'");

	AUTO_FREE char *workspace = path_real(given);
	AUTO_FREE char *folder = agents_transcripts(agent.name, all ? NULL : workspace ?: given);

	if (access(folder, F_OK) < 0)
		say("%s has left no transcripts%s", agent.name, all ? "" : " for that workspace");
	else if (!disk_remove(folder))
		die("cannot remove %s: %m", folder);
	return EXIT_SUCCESS;
}
