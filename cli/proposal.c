#include "cli/proposal.h"

#include <stdio.h>
#include <sys/wait.h>

#include "base/log.h"
#include "base/text.h"
#include "policy/options.h"
#include "policy/tools.h"
#include "supervisor/configure.h"
#include "supervisor/tools/choose.h"
#include "workspace/project/project.h"

struct proposal {
	const struct policy *policy;
	const struct strings *options;
	struct project project;
	struct strings *lines;
	struct strings presets;
};

static void print_reason(const char *file, const char *what)
{
	AUTO_FREE char *line = xformat("%s: %s", file, what);
	char escaped[1024];

	text_escape(escaped, sizeof(escaped), line);
	puts(escaped);
}

/* The administrator may forbid it, or the host lack a client's settings. The child says which. */
static bool can_be_set(const struct proposal *proposal, const char *key, const char *value)
{
	int status;

	fflush(stdout);

	pid_t pid = fork();

	if (pid == 0) {
		struct strings options = {};
		struct policy policy;

		strings_add_all(&options, proposal->options);
		options_add(&options, key, value);
		configure(&policy, &(struct npm_settings){}, &options, NULL);
		_exit(EXIT_SUCCESS);
	}
	if (pid < 0 || waitpid(pid, &status, 0) != pid)
		die("cannot start a process: %m");
	if (status != 0)
		say("so '%s = %s' is left out", key, value);
	return status == 0;
}

/* One that the policy denies is left as it is too. */
static bool names_preset(const struct policy *policy, enum preset preset)
{
	FOR_EACH_ENTRY(entry, policy)
		if (entry->preset == preset && entry->action != RULE_BOUND)
			return true;
	return false;
}

static void propose_preset(struct proposal *proposal, const char *name, const char *file)
{
	enum preset preset = preset_find(name);

	if (preset == PRESET_COUNT || names_preset(proposal->policy, preset) ||
	    strings_have(&proposal->presets, preset_recipes[preset].name) ||
	    !can_be_set(proposal, "allow", name))
		return;

	AUTO_FREE char *reason = xformat("downloads from %s", name);

	strings_add(&proposal->presets, preset_recipes[preset].name);
	print_reason(file, reason);
}

/* Says whether the project's tools are to come from its container. */
static bool propose_container(struct proposal *proposal)
{
	const struct project *project = &proposal->project;
	const struct fact *container = project_find(project, FACT_CONTAINER, NULL);

	if (policy_find_entry(proposal->policy, "devcontainer"))
		return proposal->policy->devcontainer;
	if (!container || proposal->policy->image)
		return false;

	const char *obstacle = project_find(project, FACT_IGNORED, "features")
				       ? "it gets tools as features, which hutch does not install"
				       : container->value;
	AUTO_FREE char *reason = *obstacle ? xformat("not used, since %s", obstacle)
					   : xstrdup("its image, variables and create commands");

	print_reason(container->file, reason);
	if (*obstacle)
		return false;
	strings_add(proposal->lines, "devcontainer = yes");
	propose_preset(proposal, "@containers", container->file);
	return true;
}

static void propose_tools(struct proposal *proposal)
{
	const struct project *project = &proposal->project;
	const struct fact *first =
		project_find(project, FACT_PIN, NULL) ?: project_find(project, FACT_RANGE, NULL);
	AUTO_STRINGS struct strings automatic = {};

	if (!first || proposal->policy->image ||
	    strings_have(&proposal->policy->tools, TOOL_AUTO) ||
	    !can_be_set(proposal, "tool", TOOL_AUTO))
		return;
	strings_add(&automatic, TOOL_AUTO);
	strings_add(proposal->lines, "tool = " TOOL_AUTO);

	AUTO_LOANS loans = loans_choose(proposal->policy, &automatic);

	for (size_t i = 0; i < loans.paths.count; i++) {
		AUTO_FREE char *reason =
			xformat("lends %s, with its installation, read-only", loans.paths.items[i]);

		print_reason(loans.files.items[i], reason);
	}
	fflush(stdout);
	for (size_t i = 0; i < loans.notices.count; i++)
		say("%s", loans.notices.items[i]);
}

void proposal_make(const struct policy *policy, const struct strings *options,
		   struct strings *lines)
{
	struct proposal proposal = { policy, options,
				     project_read(policy->workspace, PROJECT_PRESETS |
									     PROJECT_TOOLS |
									     PROJECT_CONTAINER),
				     lines };
	const struct fact *docker = project_find(&proposal.project, FACT_DOCKER, NULL);
	bool has_container = propose_container(&proposal);

	if (!has_container)
		propose_tools(&proposal);
	FOR_EACH_FACT(fact, &proposal.project)
	if (fact->kind == FACT_PRESET)
		propose_preset(&proposal, fact->name, fact->file);

	AUTO_FREE char *presets = strings_join(&proposal.presets, ", ");

	if (proposal.presets.count > 0)
		strings_add_format(lines, "allow = %s", presets);
	if (proposal.presets.count > 0 && !policy_find_entry(policy, "keep-caches"))
		strings_add(lines, "keep-caches = yes");
	if (docker && lines->count > 0 && !policy->docker && !has_container)
		print_reason(docker->file, "to build it in the guest, add --docker to that run");
	strings_free(&proposal.presets);
	project_free(&proposal.project);
}
