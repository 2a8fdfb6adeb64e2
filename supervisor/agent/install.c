#include "supervisor/agent/install.h"

#include "base/log.h"
#include "images/agents.h"
#include "policy/settings.h"
#include "supervisor/configure.h"
#include "supervisor/image_source.h"

/* How to reach the registry, and what not to reach. No grant is among them. */
static const char *const inherited[] = { "deny",   "resolve", "resolver", "proxy",	  "ca-file",
					 "engine", "cpus",    "memory",	  "boot-timeout", "quiet" };

static bool is_inherited(const struct entry *entry)
{
	FOR_EACH(name, inherited)
		if (equal(entry->setting->name, *name))
			return true;
	return entry->author == AUTHOR_ADMINISTRATOR;
}

/* It keeps the list of writable folders, which tells what programs and settings not to trust. */
static void make_policy(struct boot *builder, const struct policy *from)
{
	const struct agent *agent = &from->agent;
	struct policy *policy = &builder->policy;

	policy_init(policy);
	policy->workspace = xstrdup(from->workspace);
	strings_add_all(&policy->writable, &from->writable);
	FOR_EACH_ENTRY(entry, from)
		if (is_inherited(entry))
			insist(policy_apply(policy, entry->setting, entry->value,
					    &(struct origin){ entry->author, entry->place }));
	if (agent_get(agent, AGENT_PACKAGE))
		insist(policy_apply(policy, setting_nearest(settings, "allow"), "@npm",
				    &(struct origin){ AUTHOR_USER, agent->folder }));
	insist(agent_apply(policy, agent, AGENT_INSTALL_ALLOW, "allow"));
	configure_finish(policy, &builder->npm);
}

char *agent_install(const struct policy *policy)
{
	const struct agent *agent = &policy->agent;
	AUTO_FREE char *name = agents_image_name(agent->name, agent->version);
	struct boot *builder = xalloc(sizeof(*builder));
	const char *const command[] = { "sh", GUEST_AGENT_COMMON "/install", agent->name,
					agent_get(agent, AGENT_PACKAGE) ?: "",
					agent->version ?: "latest" };

	make_policy(builder, policy);
	builder->installs = agent;
	FOR_EACH(word, command)
		strings_add(&builder->command, *word);
	if (!policy->quiet)
		say("installing %s in a VM of its own, to keep it as the image %s", agent->name,
		    name);
	image_open(&builder->policy, &builder->image);
	return image_make(builder, name, NULL);
}

void agent_open(struct boot *boot)
{
	const struct agent *agent = &boot->policy.agent;

	if (!agent->name)
		return;
	if (agent->signs_in && !boot->name)
		die("a sign-in would end with this task; use 'hutch create dev --agent %s "
		    "--sign-in'",
		    agent->name);
	insist(agent_check_key(agent));

	AUTO_FREE char *name = agents_image_name(agent->name, agent->version);

	if (store_open(name, &boot->agent_image))
		return;

	AUTO_FREE char *id =
		boot->policy.is_dry ? xstrdup(IMAGE_DEFAULT_NAME) : agent_install(&boot->policy);

	if (!store_open(id, &boot->agent_image))
		die("%s was removed as soon as it was made; try again", name);
}
