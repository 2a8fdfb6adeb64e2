#include <stdio.h>

#include "base/log.h"
#include "cli/repository.h"
#include "cli/review.h"
#include "cli/run.h"
#include "cli/toolbox.h"
#include "net/net.h"
#include "vmm/machine.h"

/* A child is told what it is by the name it is executed under. */
static const struct {
	const char *name;
	void (*main)(void);
} children[] = {
	{ "hutch-vm", vm_main },	 { "hutch-qemu", qemu_main },
	{ "hutch-stack", stack_main },	 { "hutch-gateway", gateway_main },
	{ "hutch-review", review_main }, { "hutch-pointer", pointer_main },
	{ "hutch-tool", tool_main },
};

static const struct {
	const char *name;
	int (*main)(char **arguments);
	const char *help;
} commands[] = {
	{ "run", run_main, "run one task in a fresh VM" },
};

static int print_help(void)
{
	printf("usage: hutch COMMAND [ARG...]\n\n");
	FOR_EACH(command, commands)
		printf("  %-8s%s\n", command->name, command->help);
	printf("\n'hutch COMMAND --help' lists a command's options.\n");
	return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	FOR_EACH(child, children)
		if (argc == 1 && equal(argv[0], child->name))
			child->main();
	if (argc < 2)
		die("no command given; try 'hutch run -- bash', or 'hutch --help'");
	if (equal(argv[1], "--help") || equal(argv[1], "-h") || equal(argv[1], "help"))
		return print_help();
	FOR_EACH(command, commands)
		if (equal(argv[1], command->name))
			return command->main(argv + 2);
	die("unknown command '%s'; 'hutch --help' lists them, and 'hutch run -- %s' runs a program",
	    argv[1], argv[1]);
}
