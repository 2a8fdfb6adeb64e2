/* hutch mcp: tools that act in a VM, for an agent that runs on the host. */
#include "base/jail/spawn.h"
#include "base/log.h"
#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "cli/mcp/server.h"

static const struct usage usage = {
	"usage: hutch mcp [OPTION...]\n"
	"       hutch mcp NAME\n\n"
	"An MCP server on standard input and output. Its tools (run, read, write, edit, search)\n"
	"act in a fresh VM that ends with the server, or in the VM that is named.\n",
	"--timeout is the most that one call may take.\n\n"
	"  claude mcp add hutch -- hutch mcp --allow @npm --hide .env\n"
	"  claude mcp add hutch -- hutch mcp dev\n",
	.leaves_out = (const char *const[]){ "detach", NULL },
};

int mcp_main(char **arguments)
{
	struct mcp_vm vm;

	spawn_reserve_fds();
	if (*arguments && **arguments != '-') {
		if (arguments[1])
			flags_want_name(
				&usage, arguments,
				"a VM that is named has its own options; give them to 'hutch "
				"create', or leave the name out for a fresh VM");
		mcp_vm_find(&vm, *arguments);
		return mcp_serve(&vm);
	}

	struct boot *boot = xalloc(sizeof(*boot));
	AUTO_STRINGS struct strings operands =
		flags_configure(&boot->policy, &boot->npm, &usage, arguments);

	if (operands.count > 0)
		die("'hutch mcp' takes options or a VM's name, not both, and no command; "
		    "to confine another MCP server: hutch run -q -- %s",
		    operands.items[0]);
	if (boot->policy.detach)
		die("--detach is for one task; use it with 'hutch run' or 'hutch exec'");
	mcp_vm_boot(&vm, boot);
	return mcp_serve(&vm);
}
