/* hutch cp: files into a VM and out of it. */
#include <signal.h>
#include <sys/socket.h>

#include "base/io.h"
#include "base/jail/spawn.h"
#include "base/log.h"
#include "base/path.h"
#include "base/thread.h"
#include "cli/commands/commands.h"
#include "cli/commands/exec.h"
#include "cli/flags.h"
#include "policy/outside.h"
#include "policy/trusted.h"
#include "protocol/tree.h"
#include "supervisor/guest_config.h"
#include "supervisor/lifecycle.h"

static const struct usage usage = {
	"usage: hutch cp [--root] SOURCE NAME:TARGET\n"
	"       hutch cp [--root] NAME:SOURCE TARGET\n\n"
	"Copies a file or folder into a VM or out of it. Symlinks are copied as symlinks.\n"
	"Agent configuration, .git and what the host runs unasked are never copied out.\n\n"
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

/* The guest has chosen these names. */
static bool admits(const char *path)
{
	enum zone zone = zone_of_workspace(path, 0);
	bool admitted = !zone_is_protected(zone) && !zone_is_git(zone);

	if (!admitted)
		say("left out %s: it is protected", path);
	return admitted;
}

static void check_readable(const char *workspace, const char *path)
{
	AUTO_FREE char *flag = xformat("--workspace=%s", workspace);
	AUTO_POLICY policy;

	flags_configure(&policy, &(struct npm_settings){}, &usage, (char *[]){ flag, NULL });

	const struct entry *denial = outside_find_denial(&policy, path, false)
					     ?: outside_find_denial(&policy, path, true);

	if (denial)
		die("cannot copy %s: no guest may read %s (%s)", path, denial->value,
		    denial->place);
}

static void *show_errors(void *argument)
{
	struct task *task = argument;

	streams_copy(task->sockets[STDERR_FILENO], STDERR_FILENO);
	return NULL;
}

static void await_message(struct task *task, enum guest_message type)
{
	struct message message = {};

	while (task->control.output.size > 0 &&
	       poll(&(struct pollfd){ task->control.fd, POLLOUT }, 1, -1) > 0)
		channel_flush(&task->control);
	do {
		if (!channel_await(&task->control, &message))
			die("the VM has stopped");
		task_take(task, &message);
	} while (message.type != type);
}

int cp_main(char **arguments)
{
	struct exec_client *client = xalloc(sizeof(*client));
	struct task *task = &client->task;
	bool root = *arguments && equal(*arguments, "--root");

	arguments += root;
	if (!arguments[0] || !arguments[1] || arguments[2] || **arguments == '-')
		flags_want_name(&usage, arguments,
				"name a source and a target, as in 'hutch cp dev:/tmp/log .'");

	char *source = arguments[0], *target = arguments[1];
	const char *from = take_name(&source), *to = take_name(&target);

	if (!from == !to)
		die("exactly one of the two must be in a VM, as NAME:PATH; write ./ before a file "
		    "with a colon");
	spawn_reserve_fds();
	signal(SIGPIPE, SIG_IGN);
	client->name = from ?: to;
	client->status = lifecycle_reach(client->name);
	client->start = guest_config_user();
	client->start.as_root = root;
	if (path_escapes(
		    &(struct strings){
			    (char *[]){ (char *)json_get_text(client->status, "workspace") }, 1 },
		    from ? target : source))
		die("%s leads out of the workspace by a symlink in it; name its real path",
		    from ? target : source);

	AUTO_FREE char *local = from ? tree_find_target(source, target) : path_real(source);

	if (to)
		check_readable(json_get_text(client->status, "workspace"), local);
	strings_add(&client->command, GUEST_TOOLS "/hutch-copy");
	strings_add(&client->command, source);
	if (to)
		strings_add(&client->command, target);
	task->idle = true;
	exec_begin(client);
	await_message(task, GUEST_HELLO);
	task_start(task, client->start);
	await_message(task, GUEST_STARTED);

	pthread_t errors = thread_start_joinable(show_errors, task);
	bool copied = from ? tree_receive(task->sockets[STDOUT_FILENO], local, admits)
			   : tree_send(task->sockets[STDIN_FILENO], local);

	shutdown(task->sockets[STDIN_FILENO], SHUT_WR);
	close(task->sockets[STDOUT_FILENO]);
	if (!copied)
		task_stop(task, 0);
	await_message(task, GUEST_EXITED);
	pthread_join(errors, NULL);
	return copied && task->status == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
