/* The guest's own commands, which are this same program under other names. */

#include <fcntl.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "guest-init/init.h"
#include "protocol/tree.h"

#define READ_PLACE "/usr/local/bin/" GUEST_READ_COMMAND
#define REFUSALS_PLACE "/usr/local/bin/" GUEST_REFUSALS_COMMAND

static int read_main(int argc, char **argv)
{
	if (argc != 2 || *argv[1] == '-') {
		fprintf(stderr,
			"usage: " GUEST_READ_COMMAND " FILE\n\n"
			"Asks the user for one file on the host, and prints it after a yes.\n");
		return 2;
	}

	AUTO_FREE char *here = getcwd(NULL, 0);
	AUTO_FREE char *path = strchr("/~", *argv[1]) || !here ? xstrdup(argv[1])
							       : xformat("%s/%s", here, argv[1]);
	struct channel host = { .fd = host_connect(GUEST_SERVICE_READ), .limit = MIB };
	struct message message;

	message_send(host.fd, GUEST_READ_PATH, path, strlen(path));
	while (channel_await(&host, &message)) {
		if (message.type == GUEST_READ_DATA &&
		    write_all(STDOUT_FILENO, message.data, message.size))
			continue;
		if (message.type == GUEST_READ_END && message.size > 0)
			say("%s: %.*s", argv[1], (int)message.size, message.data);
		return message.type != GUEST_READ_END || message.size > 0;
	}
	say("%s: the host takes no more requests now", argv[1]);
	return EXIT_FAILURE;
}

static int refusals_main(int argc, char **argv UNUSED)
{
	AUTO_BUFFER struct buffer list = {};

	if (argc != 1) {
		fprintf(stderr, "usage: " GUEST_REFUSALS_COMMAND "\n\n"
				"Prints what the sandbox has refused lately, and why.\n");
		return 2;
	}
	if (!read_to_end(host_connect(GUEST_SERVICE_REFUSALS), MIB, &list) || list.size == 0)
		die("the host takes no more requests now");
	return !write_all(STDOUT_FILENO, list.data, list.size);
}

/* Sends SOURCE to standard output or, given a TARGET too, receives it from standard input. */
static int copy_main(int argc, char **argv)
{
	const char *given = *argv[argc - 1] ? argv[argc - 1] : ".";
	AUTO_FREE char *path = *given == '~' ? xformat(GUEST_HOME "%s", given + 1) : xstrdup(given);
	AUTO_FREE char *place = argc == 3 ? tree_find_target(argv[1], path) : path_real(path);

	if (argc < 2 || !place || *place != '/')
		die("%s leads nowhere", given);

	const struct tree tree = { open("/", O_PATH | O_CLOEXEC), place[1] ? place + 1 : ".", place,
				   ".hutch-copy-" };

	return !(argc == 3 ? tree_receive(STDIN_FILENO, &tree) : tree_send(STDOUT_FILENO, &tree));
}

/* For root: runs a command as the task's user. */
static int user_main(int argc, char **argv)
{
	struct stat home;

	if (argc > 1 && stat(GUEST_HOME, &home) == 0 && setgid(home.st_gid) == 0 &&
	    setuid(home.st_uid) == 0) {
		task_name_user(GUEST_USER, GUEST_HOME);
		execvp(argv[1], argv + 1);
	}
	die("cannot run %s as the user: %m", argv[argc - 1]);
}

static const struct {
	const char *name;
	int (*main)(int argc, char **argv);
} tools[] = {
	{ GUEST_READ_COMMAND, read_main },
	{ GUEST_REFUSALS_COMMAND, refusals_main },
	{ GUEST_MCP_COMMAND, mcp_tool_main },
	{ GUEST_COPY_COMMAND, copy_main },
	{ GUEST_USER_COMMAND, user_main },
	{ GUEST_LAYER_COMMAND, layer_main },
	{ GUEST_FILES_COMMAND, files_main },
	{ GUEST_PORT_COMMAND, forward_main },
	{ "runc", runc_main },
};

void tools_dispatch(int argc, char **argv)
{
	FOR_EACH(tool, tools)
		if (equal(program_invocation_short_name, tool->name))
			exit(tool->main(argc, argv));
	managers_dispatch(argv);
}

void tools_install(void)
{
	system_put_file(GUEST_TOOLS "/init", "", 0);
	if (mount("/proc/self/exe", GUEST_TOOLS "/init", NULL, MS_BIND, NULL) < 0)
		die("cannot install the guest's tools: %m");
	FOR_EACH(tool, tools) {
		AUTO_FREE char *path = xformat(GUEST_TOOLS "/%s", tool->name);

		if (symlink("init", path) < 0)
			die("cannot create %s: %m", path);
	}
	/* A lasting disk has it already, or else what a task put in its way. */
	if (make_folders("/usr/local/bin", 0755))
		(void)!symlink(GUEST_TOOLS "/init", REFUSALS_PLACE);
	managers_install();
}

void tools_offer_reading(bool offered)
{
	unlink(READ_PLACE);
	if (offered &&
	    (!make_folders("/usr/local/bin", 0755) || symlink(GUEST_TOOLS "/init", READ_PLACE) < 0))
		die("cannot create " READ_PLACE ": %m");
}
