/* hutch run: one task in a fresh VM. */
#include "base/log.h"
#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "supervisor/audit/audit.h"
#include "supervisor/boot.h"
#include "supervisor/detached.h"

static const struct usage usage = {
	"usage: hutch run [OPTION...] [--] COMMAND|AGENT [ARG...]\n\n"
	"Runs COMMAND in a fresh VM that sees only the workspace and the allowed hosts.\n"
	"An AGENT, from 'hutch agent ls', is installed on first use and gets its API's hosts.\n",
	"The exit status is the task's, or 124 after --timeout, 125 if hutch failed,\n"
	"126 if COMMAND cannot be run, 127 if it is missing, and 128+N for signal N.\n\n"
	"  hutch run claude\n"
	"  hutch run -- make test\n"
	"  hutch run --copy --name fix claude\n"
	"  hutch run -d --name night claude -p 'fix the tests'\n"
	"  hutch run --allow @npm -- sh -c 'npm install && npm test'\n"
	"  hutch run --secret GITHUB_TOKEN@github.com/acme/shop -- git push\n"
	"  hutch run --docker --allow @containers -- docker build .\n",
	.runs_command = true,
};

int run_main(char **arguments)
{
	struct boot *boot = xalloc(sizeof(*boot));

	boot->command = flags_configure(&boot->policy, &boot->npm, &usage, arguments);
	if (boot->command.count == 0)
		die("no command to run; try 'hutch run -- bash'");
	if (boot->policy.detach)
		return detached_run(boot);
	audit_claim_stream(&boot->policy);
	boot_open_images(boot);
	return boot_run(boot);
}
