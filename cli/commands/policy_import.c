/* hutch policy import: reads a settings file, and prints its translation. */
#include <stdio.h>

#include "base/io.h"
#include "base/log.h"
#include "cli/commands/commands.h"
#include "policy/import.h"
#include "policy/ini.h"
#include "protocol/folders.h"

static const char help[] =
	"usage: hutch policy import FILE\n\n"
	"Prints a policy for Claude Code's settings.json or sandbox-runtime's settings, and\n"
	"lists in comments what has no equivalent. Read it before you use it.\n\n"
	"  hutch policy import ~/.claude/settings.json >>~/.config/hutch/policy.ini\n";

/* Claude Code's folder for the user, as a policy would spell it, if the file is in there. */
static const char *find_own_folder(const char *file)
{
	const char *moved = getenv("CLAUDE_CONFIG_DIR");
	bool is_moved = moved && *moved == '/';
	AUTO_FREE char *home = folder_home();
	AUTO_FREE char *own =
		xformat("%s%s/settings.json", is_moved ? moved : home, is_moved ? "" : "/.claude");
	AUTO_FREE char *real_own = realpath(own, NULL), *real = realpath(file, NULL);

	if (!real || !real_own || !equal(real, real_own))
		return NULL;
	return is_moved ? moved : "~/.claude";
}

int policy_import_main(char **arguments)
{
	AUTO_BUFFER struct buffer content = {}, policy = {};

	if (*arguments && (equal(*arguments, "--help") || equal(*arguments, "-h")))
		return fputs(help, stdout) < 0;
	if (!*arguments || arguments[1])
		die("name one file, as in 'hutch policy import .claude/settings.json'");
	if (!read_file(*arguments, INI_FILE_LIMIT, &content))
		die("cannot read %s: %s", *arguments,
		    errno == EFBIG ? "it is larger than 1 MiB" : strerror(errno));

	AUTO_FREE char *problem = import_settings(&content, find_own_folder(*arguments), &policy);

	if (problem)
		die("%s:%s", *arguments, problem);
	if (!write_all(STDOUT_FILENO, policy.data, policy.size))
		die("cannot write the policy: %m");
	return EXIT_SUCCESS;
}
