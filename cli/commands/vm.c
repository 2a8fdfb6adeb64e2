/* hutch create, start, stop, reset and rm. */
#include <stdio.h>

#include "base/disk.h"
#include "base/jail/spawn.h"
#include "base/log.h"
#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "client/vm.h"
#include "policy/settings.h"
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

static json_t *exact_text(const char *text)
{
	json_t *value = json_string(text);

	if (!value)
		die("'%s' is not UTF-8, and so cannot be stored", text);
	return value;
}

/* Each path is made absolute, since a later start comes from anywhere. */
static json_t *make_record(const struct policy *policy)
{
	AUTO_FREE char *here = getcwd(NULL, 0);
	json_t *options = json_array();

	FOR_EACH_ENTRY(entry, policy) {
		bool relative =
			setting_takes_path(entry->setting, entry->value) && *entry->value != '/';
		AUTO_FREE char *option =
			xformat("--%s=%s%s%s", entry->setting->name, relative ? here ?: "" : "",
				relative ? "/" : "", entry->value);

		if (entry_is_flag(entry) && !equal(entry->setting->name, "workspace"))
			json_array_append_new(options, exact_text(option));
	}
	return json_pack("{so so}", "workspace", exact_text(policy->workspace), "options", options);
}

/* It is copied, so that it stays what the user saw, whatever a task does to the original. */
static void keep_script(const char *name, const struct policy *policy)
{
	AUTO_FREE char *path = vms_path(name, "setup");
	AUTO_BUFFER struct buffer script = {};

	if (policy->setup)
		boot_read_script(policy, &script);
	if (policy->setup ? !disk_replace(path, script.data, script.size) : !disk_remove(path))
		die("cannot write %s: %m", path);
}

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

	AUTO_JSON *record = make_record(&boot->policy);
	AUTO_CLOSE int lock UNUSED = vm_store_begin(boot->name),
			    hold UNUSED = vm_store_hold(boot->name);

	/* A create that was killed may have left one. */
	vm_store_destroy_state(boot->name);
	keep_script(boot->name, &boot->policy);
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

	if (result == CLIENT_KILLED)
		say("%s did not stop, so it was killed", name);
	return result != CLIENT_WAS_NOT_RUNNING;
}

/* Returns the names that a command is to act on. */
static char **take_names(char **arguments, const char *help)
{
	const struct usage usage = { help };

	spawn_reserve_fds();
	for (char **word = arguments; *word || word == arguments; word++)
		if (!*word || **word == '-')
			flags_want_name(
				&usage, word,
				"this command takes the names of VMs; 'hutch ls' lists them");
	return arguments;
}

int start_main(char **arguments)
{
	static const char help[] = "usage: hutch start NAME...\n\n"
				   "Starts long-lived VMs, as 'hutch exec' would.\n\n"
				   "  hutch start dev\n";

	if (*arguments && equal(*arguments, VM_SUPERVISOR_FLAG) && arguments[1] &&
	    vms_is_name(arguments[1]))
		return lifecycle_run(arguments[1]);
	for (char **name = take_names(arguments, help); *name; name++) {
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

	for (char **name = take_names(arguments, help); *name; name++)
		if (!stop_vm(*name))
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

	for (char **name = take_names(arguments, help); *name; name++) {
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

	for (char **name = take_names(arguments, help); *name; name++) {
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
