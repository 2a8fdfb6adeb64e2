/* hutch create, start, stop, reset and rm. */
#include <stdio.h>

#include "base/disk.h"
#include "base/jail/spawn.h"
#include "base/log.h"
#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "cli/vm_record.h"
#include "client/names.h"
#include "client/vm.h"
#include "protocol/control.h"
#include "supervisor/attempt.h"
#include "supervisor/lifecycle.h"
#include "supervisor/vm_store.h"

static const struct usage create_usage = {
	"usage: hutch create NAME [OPTION...]\n\n"
	"Makes a VM that keeps its disk until it is reset. The policy is read again at each "
	"start.\n",
	"  hutch create dev --allow @apt,@npm --setup ~/dev-setup.sh --reset-every 3d\n"
	"  hutch exec dev -- bash\n",
	(const char *const[]){ NULL },
	.leaves_out = (const char *const[]){ FLAGS_OF_ONE_RUN, NULL },
};

int create_main(char **arguments)
{
	if (!*arguments || **arguments == '-')
		flags_want_name(&create_usage, arguments,
				"name the VM first, as in 'hutch create dev --allow @npm'");

	struct boot *boot = xalloc(sizeof(*boot));
	struct strings operands =
		flags_configure(&boot->policy, &boot->npm, &create_usage, arguments + 1);

	boot->name = *arguments;
	if (operands.count > 0)
		die("'hutch create' takes no command; run one with 'hutch exec %s -- %s'",
		    boot->name, operands.items[0]);
	if (boot->policy.worktree || boot->policy.report_file)
		die("--worktree and --report are for one task; use them with 'hutch run'");
	attempt_settle_name(&boot->policy, boot->name);

	AUTO_JSON *record = vm_record_make(&boot->policy);
	AUTO_CLOSE int lock UNUSED = vm_store_begin(boot->name),
			    hold UNUSED = vm_store_hold(boot->name);

	/* A create that was killed may have left one. */
	vm_store_destroy_state(boot->name);
	vm_record_keep_script(boot->name, &boot->policy);
	if (boot->policy.copy)
		attempt_create(&boot->policy);
	lifecycle_prepare(boot);
	vm_store_write(boot->name, "vm.json", record);
	return EXIT_SUCCESS;
}

static int lock_vm(const char *name)
{
	int lock;

	insist(vms_lock(name, &lock));
	return lock;
}

static void start_vm(const char *name)
{
	AUTO_JSON *status = NULL;

	insist(client_start(name, STDERR_FILENO, &status));
}

/* Says whether it ran. */
static bool stop_vm(const char *name)
{
	enum client_stop result = client_stop(name, STDERR_FILENO);

	if (result == CLIENT_LEFT_RUNNING)
		die("%s does not answer, and cannot be killed from here; 'hutch ls --json' has its "
		    "supervisor's pid, unless that is in another container",
		    name);
	if (result == CLIENT_KILLED)
		say("%s did not stop, so it was killed", name);
	return result != CLIENT_WAS_NOT_RUNNING;
}

/* Returns the names that a command is to act on. All are checked before it acts on any. */
static struct strings take_names(char **arguments, const char *help,
				 char *(*find)(const char *given, enum names_match match,
					       char **name),
				 enum names_match match)
{
	const struct usage usage = { help };
	struct strings names = {};

	spawn_reserve_fds();
	for (char **word = arguments; *word || word == arguments; word++)
		if (!*word || **word == '-')
			flags_want_name(
				&usage, word,
				"this command takes the names of VMs; 'hutch ls' lists them");
	for (char **word = arguments; *word; word++) {
		AUTO_FREE char *name = NULL, *problem = find(*word, match, &name);

		if (problem && word > arguments && !(*word)[strspn(*word, "0123456789")])
			die("%s is not the name of a VM, so nothing was done; to end one task: "
			    "hutch kill %s %s",
			    *word, word[-1], *word);
		insist(problem);
		strings_add_once(&names, name);
	}
	return names;
}

/* Removes it from the arguments, wherever it stands. */
static bool take_switch(char **arguments, const char *name)
{
	while (*arguments && !equal(*arguments, name))
		arguments++;

	bool is_there = *arguments;

	for (; *arguments; arguments++)
		arguments[0] = arguments[1];
	return is_there;
}

int start_main(char **arguments)
{
	static const char help[] =
		"usage: hutch start NAME...\n"
		"       hutch start --foreground NAME\n\n"
		"Starts long-lived VMs, as 'hutch exec' would.\n"
		"With --foreground, this process is the VM's supervisor: SIGTERM stops the VM,\n"
		"which ends with it in any case.\n\n"
		"  hutch start dev\n";

	if (*arguments && equal(*arguments, VM_SUPERVISOR_FLAG) && arguments[1] &&
	    vms_is_name(arguments[1]))
		return lifecycle_run(arguments[1], true);

	bool stays = take_switch(arguments, "--foreground");
	AUTO_STRINGS struct strings names =
		take_names(arguments, help, names_find_long_lived, NAMES_GUESS);

	if (stays && names.count > 1)
		die("--foreground is for one VM; start each with a command of its own");
	if (stays && vms_is_held(*names.items))
		die("%s runs already; 'hutch stop %s' first", *names.items, *names.items);
	if (stays)
		return lifecycle_run(*names.items, false);
	for (char **name = names.items; *name; name++) {
		AUTO_CLOSE int lock UNUSED = lock_vm(*name);

		start_vm(*name);
	}
	return EXIT_SUCCESS;
}

int stop_main(char **arguments)
{
	static const char help[] = "usage: hutch stop NAME...\n\n"
				   "Sends SIGTERM to all that runs in a VM, and ends it within 10 "
				   "s. Its disk stays.\n\n"
				   "  hutch stop dev\n";
	AUTO_STRINGS struct strings names = take_names(arguments, help, names_find_vm, NAMES_EXACT);

	for (char **name = names.items; *name; name++)
		if (!stop_vm(*name) && vms_exists(*name))
			close(lock_vm(*name));
	return EXIT_SUCCESS;
}

int reset_main(char **arguments)
{
	static const char help[] = "usage: hutch reset NAME...\n\n"
				   "Destroys a VM's disk, authority and placeholders, and runs its "
				   "set-up script anew.\n"
				   "The workspace is not touched.\n\n"
				   "  hutch reset dev\n";
	AUTO_STRINGS struct strings names =
		take_names(arguments, help, names_find_long_lived, NAMES_EXACT);

	for (char **name = names.items; *name; name++) {
		AUTO_CLOSE int lock UNUSED = lock_vm(*name);
		AUTO_JSON *record = vm_store_read(*name, "vm.json");
		bool ran = stop_vm(*name);
		int hold = vm_store_hold(*name);

		vm_store_destroy_state(*name);
		lifecycle_prepare(lifecycle_configure(*name, record));
		close(hold);
		if (ran)
			start_vm(*name);
		else
			attempt_mention_kept(*name);
	}
	return EXIT_SUCCESS;
}

int rm_main(char **arguments)
{
	static const char help[] = "usage: hutch rm NAME...\n\nStops a VM and removes it. The "
				   "workspace is not touched.\n\n"
				   "  hutch rm dev\n";
	AUTO_STRINGS struct strings names =
		take_names(arguments, help, names_find_long_lived, NAMES_EXACT);

	for (char **name = names.items; *name; name++) {
		AUTO_CLOSE int lock UNUSED = lock_vm(*name);
		AUTO_FREE char *folder = vms_path(*name, ""), *record = vms_path(*name, "vm.json");
		bool ran = stop_vm(*name);

		control_unlink(*name);
		if (!disk_remove(record) || !disk_remove(folder))
			die("cannot remove %s: %m", folder);
		/* A VM that stops has said so itself. */
		if (!attempt_remove_if_unchanged(*name, false) && !ran)
			attempt_mention_kept(*name);
	}
	return EXIT_SUCCESS;
}
