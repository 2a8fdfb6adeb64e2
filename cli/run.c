/* hutch run: one task in a fresh VM. */
#include <sys/prctl.h>

#include "base/log.h"
#include "cli/commands.h"
#include "cli/configure.h"
#include "cli/describe.h"
#include "cli/setup.h"
#include "cli/shares.h"
#include "cli/supervisor.h"
#include "cli/worktree.h"

static const struct usage usage = {
	"usage: hutch run [OPTION...] [--] COMMAND [ARG...]\n\n"
	"Runs COMMAND in a fresh VM that sees only the workspace and the allowed hosts.\n",
	"The exit status is the task's, or 124 after --timeout, 125 if hutch failed,\n"
	"126 if COMMAND cannot be run, 127 if it is missing, and 128+N for signal N.\n\n"
	"  hutch run -- make test\n"
	"  hutch run --allow @npm -- sh -c 'npm install && npm test'\n"
	"  hutch run --secret GITHUB_TOKEN@github.com/acme/shop -- git push\n",
};

static void warn(const struct policy *policy)
{
	AUTO_STRINGS struct strings warnings = {};

	describe_warnings(policy, &warnings);
	for (size_t i = 0; i < warnings.count && !policy->quiet; i++)
		say("%s", warnings.items[i]);
}

int run_main(char **arguments)
{
	/* Never freed: threads that use them may outlive this call. */
	struct policy *policy = xalloc(sizeof(*policy));
	struct sharing *sharing = xalloc(sizeof(*sharing));
	struct desk *desk = xalloc(sizeof(*desk));
	struct npm_settings npm = {};
	struct setup setup = {};
	struct worktree worktree;
	struct launch launch;
	struct strings command = configure(policy, &npm, &usage, arguments);

	if (command.count == 0)
		die("no command to run; try 'hutch run -- bash'");
	warn(policy);
	ssh_grant_prepare(&desk->services.ssh, policy, &setup.messages);
	if (policy->worktree)
		worktree_begin(&worktree, policy);
	shares_plan(policy, sharing, &setup.messages);
	secrets_prepare(policy, sharing, &command);
	setup_describe(&setup, policy, &npm, sharing, command.items);
	audit_open(&desk->audit, policy, sharing, &command);
	services_open(&desk->services, &desk->audit, sharing);
	supervisor_block_signals();
	launch_vm(&launch, policy, sharing, &setup.authorities);
	approvals_open(&desk->approvals, &desk->audit, &command);
	/* Only while no child is being made: its ids are mapped through files that this would
	 * close. */
	prctl(PR_SET_DUMPABLE, policy->secret_count == 0);

	int status = supervisor_run(desk, &launch, &setup);

	prctl(PR_SET_DUMPABLE, 1);
	if (policy->worktree)
		worktree_end(&worktree, policy);
	return status;
}
