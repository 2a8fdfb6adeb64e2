#include "images/agents.h"

#include "base/digest.h"
#include "base/disk.h"
#include "base/log.h"
#include "images/builtin.h"
#include "images/store.h"
#include "policy/trusted.h"
#include "protocol/folders.h"

static char *find_own(const char *name)
{
	AUTO_FREE char *config = folder_path(FOLDER_CONFIG);

	return xformat("%s/agents/%s", config, name);
}

char *agents_find(const char *name)
{
	AUTO_FREE char *own = find_own(name), *presets = builtin_agents_file("presets");
	AUTO_FREE char *builtin = xformat("%s/%s", presets, name);
	const char *const folders[] = { own, builtin };

	FOR_EACH(folder, folders)
		if (access(*folder, F_OK) == 0)
			return xstrdup(*folder);
	return NULL;
}

void agents_list(struct strings *names)
{
	AUTO_FREE char *own = find_own(""), *presets = builtin_agents_file("presets");
	AUTO_STRINGS struct strings all = {};

	disk_list(presets, &all);
	disk_list(own, &all);
	for (size_t i = 0; i < all.count; i++)
		strings_add_once(names, all.items[i]);
}

static bool names_preset(const char *command)
{
	CLEANUP(agent_free) struct agent agent = {};
	AUTO_FREE char *folder =
		agent_choose(&agent, command) || !agent.name ? NULL : agents_find(agent.name);

	return folder;
}

void agents_load(struct policy *policy, char *command)
{
	struct agent *agent = &policy->agent;

	if (command && !agent->name && !agent->refused && names_preset(command)) {
		agent_choose(agent, command);
		command[strlen(agent->name)] = '\0';
	}
	if (!agent->name)
		return;

	AUTO_FREE char *folder = agents_find(agent->name);
	AUTO_FREE char *path = xformat("%s/" AGENT_FILE_NAME, folder ?: "");

	if (!folder)
		die("no preset is named %s; 'hutch agent ls' lists them", agent->name);
	if (path_is_exposed(&policy->writable, path))
		die("the task could rewrite the preset %s; move it out of the workspace", path);

	insist(agent_read(agent, folder));
}

char *agents_image_name(const char *name, const char *version)
{
	return xformat(IMAGE_AGENT_PREFIX "%s:%s", name, version ?: "latest");
}

char *agents_transcripts(const char *name, const char *workspace)
{
	AUTO_FREE char *data = folder_path(FOLDER_DATA);
	AUTO_FREE char *digest = workspace ? digest_text(workspace) : NULL;

	return xformat("%s/" FOLDER_TRANSCRIPTS "/%s/%.32s", data, name, digest ?: "");
}
