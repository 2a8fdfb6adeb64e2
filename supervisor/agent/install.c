#include "supervisor/agent/install.h"

#include <poll.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/io.h"
#include "base/log.h"
#include "images/agents.h"
#include "policy/settings.h"
#include "policy/units.h"
#include "supervisor/configure.h"
#include "supervisor/image_source.h"

enum {
	TICK_MS = 100,
	PROGRESS_MS = 10000,
};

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

static void say_progress(const struct agent *agent, int64_t started_ms, int archive_fd)
{
	struct stat archive = {};

	fstat(archive_fd, &archive);

	AUTO_FREE char *span = units_format_span((now_ms() - started_ms) / 1000);
	AUTO_FREE char *size = units_format_size((uint64_t)archive.st_size);

	if (archive.st_size > 0)
		say("installing %s, %s so far: %s copied out of its VM", agent->name, span, size);
	else
		say("installing %s, %s so far: downloading and unpacking", agent->name, span);
}

void agent_show_progress(const struct agent *agent, pid_t builder, int archive_fd)
{
	int64_t started_ms = now_ms(), said_ms = started_ms;
	siginfo_t end = {};

	while (waitid(P_PID, (id_t)builder, &end, WEXITED | WNOHANG | WNOWAIT) == 0 &&
	       !end.si_pid) {
		poll(NULL, 0, TICK_MS);
		if (now_ms() - said_ms < PROGRESS_MS)
			continue;
		say_progress(agent, started_ms, archive_fd);
		said_ms = now_ms();
	}
	if (end.si_code == CLD_EXITED && end.si_status == 0)
		say("installing %s: compressing its image", agent->name);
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
		say("installing %s in a VM of its own, to keep it as the image %s; that can take "
		    "a few minutes, once",
		    agent->name, name);
	image_open(&builder->policy, &builder->image);
	return image_make(builder, name, IMAGE_WHOLE);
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
