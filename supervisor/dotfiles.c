#include "supervisor/dotfiles.h"

#include <dirent.h>

#include "base/log.h"
#include "base/path.h"
#include "policy/credentials.h"
#include "policy/outside.h"
#include "policy/trusted.h"
#include "protocol/folders.h"
#include "supervisor/guest_config.h"
#include "supervisor/shares.h"

static bool is_within_another(const struct strings *names, const char *name)
{
	for (size_t i = 0; i < names->count; i++)
		if (!equal(names->items[i], name) && path_beneath(names->items[i], name))
			return true;
	return false;
}

static bool agent_has_place(const struct agent *agent, const char *place)
{
	static const enum agent_field fields[] = { AGENT_READ_ONLY, AGENT_INSTRUCTIONS,
						   AGENT_TRANSCRIPTS };

	FOR_EACH(field, fields)
		FOR_EACH_AGENT_VALUE(value, agent, *field) {
			AUTO_FREE char *own = path_join(GUEST_HOME, after_prefix(value->text, "~/")
									    ?: value->text);

			if (path_beneath(own, place) || path_beneath(place, own))
				return true;
		}
	return false;
}

/* A policy serves every project and agent, so these stop no run. */
static const char *why_left_out(const struct policy *policy, const char *path, const char *place)
{
	if (path_touches(&policy->writable, path))
		return "it leads into the workspace, or through it";
	if (agent_has_place(&policy->agent, place))
		return "the agent's preset has that place (see --my-instructions)";
	return NULL;
}

static void check_content(const struct policy *policy, const char *name, const char *real)
{
	const char *credential = NULL;
	enum credential_risk risk = credentials_find(real, &credential);

	if (risk == CREDENTIAL_CERTAIN)
		die("--dotfile ~/%s would show the credentials in ~/%s; leave it out, and let the "
		    "task use them with --secret or --ssh-key",
		    name, credential);
	if (outside_overlaps_hutch(real))
		die("--dotfile ~/%s would show hutch's own policy or state; name something "
		    "narrower",
		    name);
	if (risk == CREDENTIAL_POSSIBLE && !policy->quiet)
		say("the task can read ~/%s, with any token in it; --secret keeps one out of the "
		    "guest",
		    credential);
}

/* Dotfile managers also link the single files of a folder. */
static void mention_links(const char *name, const char *real)
{
	DIR *folder = opendir(real);

	for (const struct dirent *entry; folder && (entry = readdir(folder));) {
		AUTO_FREE char *path = xformat("%s/%s", real, entry->d_name),
			       *target = entry->d_type == DT_LNK ? path_real(path) : NULL;

		if (target && !path_beneath(real, target)) {
			say("~/%s/%s is a symlink out of that folder, and leads nowhere in the "
			    "guest; name the folder's files one by one",
			    name, entry->d_name);
			break;
		}
	}
	if (folder)
		closedir(folder);
}

static void add_dotfile(const struct policy *policy, struct sharing *sharing,
			struct channel *config, const char *name)
{
	AUTO_FREE char *home = folder_home(), *path = path_join(home, name),
		       *place = path_join(GUEST_HOME, name), *real = realpath(path, NULL);
	const char *problem = outside_why_unshareable(path);

	if (problem)
		die("cannot share ~/%s with --dotfile: %s", name, problem);
	problem = why_left_out(policy, path, place);
	if (problem && !policy->quiet)
		say("left out the dotfile ~/%s: %s", name, problem);
	if (problem)
		return;
	sharing_add(sharing, SHARE_READ, real);

	const struct share *share = &sharing->shares[sharing->count - 1];

	shares_check_denials(policy, share);
	check_content(policy, name, real);
	if (!policy->quiet)
		mention_links(name, real);
	guest_config_put_pair(config, GUEST_PLACE, share->name, place);
}

void dotfiles_plan(const struct policy *policy, struct sharing *sharing, struct channel *config)
{
	const struct strings *names = &policy->dotfiles;

	for (size_t i = 0; i < names->count; i++)
		if (!is_within_another(names, names->items[i]))
			add_dotfile(policy, sharing, config, names->items[i]);
}
