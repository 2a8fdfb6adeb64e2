#include <stdio.h>

#include "base/log.h"
#include "cli/commands/commands.h"
#include "protocol/children.h"

static const struct {
	const char *name, *verb; /* its two words; the second may be NULL */
	int (*main)(char **arguments);
	const char *help;
} commands[] = {
	{ "init", NULL, init_main, "propose the downloads and tools that this project needs" },
	{ "run", NULL, run_main, "run one task in a fresh VM" },
	{ "diff", NULL, diff_main, "show what a task changed" },
	{ "undo", NULL, undo_main, "put back what a task changed" },
	{ "apply", NULL, apply_main, "bring the work of 'hutch run --copy' into the workspace" },
	{ "discard", NULL, discard_main, "delete such a copy" },
	{ "create", NULL, create_main, "make a long-lived VM" },
	{ "start", NULL, start_main, "start one" },
	{ "exec", NULL, exec_main, "run a task in one, or in any running VM" },
	{ "attach", NULL, attach_main, "come back to a task that was detached" },
	{ "output", NULL, output_main, "show what such a task has printed" },
	{ "wait", NULL, wait_main, "wait for its end, and give its report and status" },
	{ "kill", NULL, kill_main, "end one task" },
	{ "cp", NULL, cp_main, "copy files into a VM or out of it" },
	{ "update", NULL, update_main, "change a running VM's rules and ports" },
	{ "options", NULL, options_main, "show or change a long-lived VM's options" },
	{ "stop", NULL, stop_main, "stop a VM" },
	{ "reset", NULL, reset_main, "give a long-lived VM a new disk" },
	{ "rm", NULL, rm_main, "remove one" },
	{ "ls", NULL, ls_main, "list the VMs and the copies" },
	{ "mcp", NULL, mcp_main, "serve an agent on the host with tools that act in a VM" },
	{ "serve", NULL, serve_main, "give programs sandboxes, through the E2B SDK" },
	{ "approve", NULL, approve_main, "answer the questions of tasks that run with --ask" },
	{ "log", NULL, log_main, "show what a run did" },
	{ "agent", "ls", agent_ls_main, "list the coding agents that 'hutch run' knows by name" },
	{ "agent", "install", agent_install_main, "update one, or pin its version" },
	{ "agent", "forget", agent_forget_main, "remove its transcripts" },
	{ "policy", "show", policy_show_main,
	  "print the policy in force, and where it comes from" },
	{ "policy", "check", policy_check_main, "tell whether a host, URL or path is allowed" },
	{ "policy", "import", policy_import_main, "turn Claude Code's settings into a policy" },
	{ "image", "ls", image_ls_main, "list the images" },
	{ "image", "pull", image_pull_main, "get one from a registry" },
	{ "image", "import", image_import_main, "get one from an archive" },
	{ "image", "build", image_build_main, "make one from a Dockerfile" },
	{ "image", "export", image_export_main, "write one to a file, for a CI cache" },
	{ "image", "rm", image_rm_main, "remove one" },
	{ "image", "prune", prune_main, "show and free the disk space that is not needed" },
	{ "prune", NULL, prune_main, "the same" },
	{ "doctor", NULL, doctor_main, "check that this machine can run tasks" },
};

static int print_help(void)
{
	printf("usage: hutch COMMAND [ARG...]\n\n");
	FOR_EACH(command, commands) {
		AUTO_FREE char *words = xformat("%s %s", command->name, command->verb ?: "");

		printf("  %-16s%s\n", words, command->help);
	}
	printf("\n'hutch COMMAND --help' lists its options, and 'hutch --version' the version.\n"
	       "To begin, in a project's folder: hutch init, and then hutch run -- bash\n");
	return EXIT_SUCCESS;
}

static bool asks_for_help(const char *word)
{
	return word && (equal(word, "--help") || equal(word, "-h") || equal(word, "help"));
}

int main(int argc, char **argv)
{
	bool known = false;

	if (argc == 1)
		child_enter_role(argv[0]);
	if (argc < 2)
		die("no command given; try 'hutch run -- bash', or 'hutch --help'");
	if (equal(argv[1], "--version"))
		return puts("hutch " HUTCH_VERSION) < 0;
	FOR_EACH(command, commands) {
		if (!equal(argv[1], command->name))
			continue;
		if (!command->verb || equal(argv[2] ?: "", command->verb))
			return command->main(argv + (command->verb ? 3 : 2));
		known = true;
	}
	if (asks_for_help(argv[1 + known]))
		return print_help();
	if (known)
		die("'hutch %s' needs one of its commands after it; 'hutch --help' lists them",
		    argv[1]);
	die("unknown command '%s'; 'hutch --help' lists them, and 'hutch run -- %s' runs a program",
	    argv[1], argv[1]);
}
