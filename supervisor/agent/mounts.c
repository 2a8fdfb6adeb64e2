#include "supervisor/agent/mounts.h"

#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "images/agents.h"
#include "images/builtin.h"
#include "policy/trusted.h"
#include "protocol/folders.h"
#include "supervisor/agent/note.h"
#include "supervisor/guest_config.h"
#include "supervisor/shares.h"

struct plan {
	const struct policy *policy;
	struct sharing *sharing;
	struct channel *config;
	const struct share *common, *preset;
};

static const struct share *add_share(const struct plan *plan, enum share_kind kind,
				     const char *path)
{
	AUTO_FREE char *real = realpath(path, NULL);

	if (!real)
		die("cannot share %s with the agent: %m", path);
	if (kind != SHARE_TRANSCRIPTS && path_touches(&plan->policy->writable, path))
		die("%s is in the workspace or goes through it, so the agent could rewrite it; "
		    "move it out",
		    path);
	sharing_add(plan->sharing, kind, real);
	return &plan->sharing->shares[plan->sharing->count - 1];
}

/* `name` is within the share, and may be empty. */
static void put_place(const struct plan *plan, const struct share *share, const char *name,
		      const char *place)
{
	AUTO_FREE char *source = xformat("%s%s%s", share->name, *name ? "/" : "", name);
	AUTO_FREE char *path = path_join(GUEST_HOME, after_prefix(place, "~/") ?: place);

	guest_config_put_pair(plan->config, GUEST_PLACE, source, path);
}

/* It gets the preset's file or folder of the same name, or else an empty one. */
static void put_read_only(const struct plan *plan, const char *place)
{
	AUTO_FREE char *plain = path_join("/", place);
	const char *name = path_last_name(plain);
	AUTO_FREE char *own = xformat("%s/%s", plan->preset->path, name);

	if (access(own, F_OK) == 0)
		put_place(plan, plan->preset, name, place);
	else
		put_place(plan, plan->common, ends_with(place, "/") ? "empty" : "empty.txt", place);
}

/* In a folder that has the note, the user's go beside that. */
static void put_instructions(const struct plan *plan, const char *place)
{
	AUTO_FREE char *home = folder_home(), *path = path_join(home, place + strlen("~/"));
	const struct agent *agent = &plan->policy->agent;
	bool brings = agent->brings_instructions && access(path, F_OK) == 0;
	bool holds_note = after_prefix(agent_get(agent, AGENT_NOTE) ?: "", place);

	if (!brings || holds_note)
		put_read_only(plan, place);
	if (!brings)
		return;

	const struct share *share = add_share(plan, SHARE_READ, path);
	AUTO_FREE char *target = xformat("%s%s", place, holds_note ? "mine/" : "");

	shares_check_denials(plan->policy, share);
	put_place(plan, share, "", target);
}

static void put_transcripts(const struct plan *plan, const char *project)
{
	const struct agent *agent = &plan->policy->agent;
	struct sharing *sharing = plan->sharing;
	AUTO_FREE char *folder = agents_transcripts(agent->name, project);

	if (!make_folders(folder, 0700) ||
	    (sharing->owner_uid && chown(folder, sharing->owner_uid, sharing->owner_gid) < 0))
		die("cannot create %s: %m; --no-transcripts does without", folder);
	FOR_EACH_AGENT_VALUE(name, agent, AGENT_TRANSCRIPT_NAMES) {
		const char *problem = glob_add(&sharing->transcript_names, name->text);

		if (problem)
			die("%s: transcript-names '%s': %s", name->place, name->text, problem);
	}
	put_place(plan, add_share(plan, SHARE_TRANSCRIPTS, folder), "",
		  agent_get(agent, AGENT_TRANSCRIPTS));
}

void agent_mounts_plan(const struct boot *boot, const char *project, struct sharing *sharing,
		       struct channel *config)
{
	const struct agent *agent = boot->installs ?: &boot->policy.agent;
	struct plan plan = { &boot->policy, sharing, config };

	if (!agent->name)
		return;

	AUTO_FREE char *common = builtin_agents_file("common");
	AUTO_FREE char *command = xformat(GUEST_AGENT_COMMANDS "/%s", agent->name);
	AUTO_FREE char *workspace = xformat("HUTCH_WORKSPACE=%s", boot->policy.workspace);

	plan.common = add_share(&plan, SHARE_READ, common);
	plan.preset = add_share(&plan, SHARE_READ, agent->folder);
	put_place(&plan, plan.common, "", GUEST_AGENT_COMMON);
	put_place(&plan, plan.preset, "", GUEST_AGENT_PRESET);
	if (boot->installs)
		return;
	guest_config_put_pair(config, GUEST_IMAGE,
			      add_share(&plan, SHARE_READ, boot->agent_image.files.items[0])->name,
			      GUEST_AGENT_PROGRAM);
	channel_put_text(config, GUEST_VARIABLE, workspace);
	put_place(&plan, plan.common, "launch", command);
	FOR_EACH_AGENT_VALUE(place, agent, AGENT_READ_ONLY)
		put_read_only(&plan, place->text);
	FOR_EACH_AGENT_VALUE(place, agent, AGENT_INSTRUCTIONS)
		put_instructions(&plan, place->text);
	if (agent_get(agent, AGENT_TRANSCRIPTS) && !agent->without_transcripts &&
	    !boot->policy.is_dry)
		put_transcripts(&plan, project);
	agent_note_put(&boot->policy, config);
}
