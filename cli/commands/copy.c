/* hutch cp: files into a VM and out of it. */
#include "client/copy.h"
#include "base/jail/spawn.h"
#include "base/log.h"
#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "cli/follow.h"
#include "client/names.h"
#include "client/vm.h"

static const struct usage usage = {
	"usage: hutch cp [--root] SOURCE NAME:TARGET\n"
	"       hutch cp [--root] NAME:SOURCE TARGET\n\n"
	"Copies a file or folder into a VM or out of it. Symlinks are copied as symlinks.\n"
	"What a task could not write is not copied out, nor is .git; what it could not read\n"
	"is not copied in. The status is then 1.\n\n"
	"  hutch cp notes.txt dev:/tmp\n"
	"  hutch cp dev:/tmp/build.log .\n"
};

/* Cuts "NAME:" off a place in a VM, and returns the name; or NULL for a place on the host. */
static char *take_name(char **place)
{
	size_t length = strcspn(*place, ":/");

	if (length == 0 || (*place)[length] != ':')
		return NULL;

	char *name = xstrndup(*place, length);

	*place += length + 1;
	return name;
}

int cp_main(char **arguments)
{
	bool root = *arguments && equal(*arguments, "--root");

	arguments += root;
	if (!arguments[0] || !arguments[1] || arguments[2] || **arguments == '-')
		flags_want_name(&usage, arguments,
				"name a source and a target, as in 'hutch cp dev:/tmp/log .'");

	char *source = arguments[0], *target = arguments[1];
	AUTO_FREE char *from = take_name(&source), *to = take_name(&target);

	if (!from == !to)
		die("exactly one of the two must be in a VM, as NAME:PATH; write ./ before a file "
		    "with a colon");

	const struct client_copy copy = { .outward = from, source, target, .as_root = root };
	AUTO_JSON *status = NULL;
	AUTO_FREE char *name = NULL;
	bool complete = false;

	spawn_reserve_fds();
	insist(names_find_vm(from ?: to, NAMES_GUESS, &name) ?: client_reach(name, STDERR_FILENO, &status)
		       ?: client_copy(name, &copy, &follow_notices, &complete));
	return complete ? EXIT_SUCCESS : EXIT_FAILURE;
}
