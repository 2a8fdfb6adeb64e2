#include "cli/run.h"

#include <signal.h>

#include "base/log.h"
#include "cli/flags.h"
#include "cli/setup.h"
#include "cli/shares.h"
#include "cli/supervisor.h"
#include "cli/workspace.h"
#include "cli/worktree.h"
#include "policy/file.h"

/* Flags come after the files, so that they win. Returns the command. */
static char **read_policy(struct policy *policy, char **arguments)
{
	policy_init(policy);
	flags_apply(arguments, policy, true);

	AUTO_FREE char *given = policy->workspace;

	policy->workspace = workspace_resolve(given ?: ".");

	AUTO_FREE char *problem = policy_read_files(policy);

	if (problem)
		die("%s", problem);
	return flags_apply(arguments, policy, false);
}

int run_main(char **arguments)
{
	struct npm_settings npm = {};
	struct channel setup = {};
	AUTO_FREE struct sharing *sharing = xalloc(sizeof(*sharing));
	struct worktree worktree;
	struct policy policy;
	struct launch launch;

	spawn_reserve_fds();
	/* If the parent ignored it, children would vanish without a status. */
	signal(SIGCHLD, SIG_DFL);

	char **command = read_policy(&policy, arguments);

	if (!*command)
		die("no command to run; try 'hutch run -- bash'");
	registries_expand(&policy, &npm);
	if (policy.worktree)
		worktree_begin(&worktree, &policy);
	shares_plan(&policy, sharing, &setup);
	setup_describe(&setup, &policy, &npm, sharing, command);
	supervisor_block_signals();
	launch_vm(&launch, &policy, sharing);

	int status = supervisor_run(&policy, &launch, &setup.output);

	if (policy.worktree)
		worktree_end(&worktree, &policy);
	return status;
}
