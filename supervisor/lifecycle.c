#include "supervisor/lifecycle.h"

#include <sys/stat.h>

#include "base/digest.h"
#include "base/disk.h"
#include "base/io.h"
#include "base/log.h"
#include "images/scratch.h"
#include "policy/options.h"
#include "supervisor/agent/install.h"
#include "supervisor/attempt.h"
#include "supervisor/configure.h"
#include "supervisor/vm_store.h"

struct boot *lifecycle_configure(const char *name, const json_t *record)
{
	const char *workspace = json_get_text(record, "workspace");
	struct boot *boot = xalloc(sizeof(*boot));
	AUTO_STRINGS struct strings options = {};
	const json_t *option;
	size_t i;

	/* Each is stored as --KEY=VALUE. */
	json_array_foreach(json_object_get(record, "options"), i, option)
		strings_add(&options, after_prefix(json_string_value(option) ?: "", "--") ?: "");
	options_add(&options, "workspace", workspace);
	configure(&boot->policy, &boot->npm, &options, NULL);
	if (!equal(boot->policy.workspace, workspace))
		die("the workspace of %s, %s, now leads to %s; put it back, or create the VM anew",
		    name, workspace, boot->policy.workspace);
	attempt_settle_name(&boot->policy, name);
	boot->name = name;
	return boot;
}

static void run_script(struct boot *boot, const char *folder, const char *seed)
{
	AUTO_FREE char *path = vms_path(boot->name, "setup"), *disk = xformat("%s/disk", folder);
	struct boot step = *boot;

	if (!read_file(path, MIB, &step.script) && errno == ENOENT)
		return;
	if (!step.script.data)
		die("cannot read %s: %m", path);
	step.disk = disk;
	step.seed = seed;
	strings_add(&step.command, BOOT_SCRIPT_PATH);

	int status = boot_run_step(&step, STDERR_FILENO, 0);

	if (status == 0)
		return;
	disk_remove(folder);
	die("the set-up script of %s ended with status %d, so the VM has no disk yet", boot->name,
	    status);
}

/* The disk is an overlay on just that image, which must outlast an upgrade of hutch. */
static void link_image(const struct image *image, const char *folder)
{
	AUTO_FREE char *other = vm_store_find_user(image->id);
	AUTO_FREE char *twin = other ? vms_path(other, "state") : NULL;

	store_link(image, twin, folder);
}

static void make_state(struct boot *boot)
{
	AUTO_FREE char *folder = vms_path(boot->name, "state.new"),
		       *place = vms_path(boot->name, "state");
	AUTO_FREE char *disk = xformat("%s/disk", folder), *seed = digest_random();

	vm_store_destroy_state(boot->name);
	boot_open_bases(boot);
	if (mkdir(folder, 0700) < 0)
		die("cannot create %s: %m", folder);
	scratch_create_lasting(&boot->policy.writable, disk, boot->policy.disk);
	link_image(&boot->image, folder);
	run_script(boot, folder, seed);

	AUTO_JSON *state =
		json_pack("{sI sI ss ss ss}", "born", (json_int_t)time(NULL), "reset_every_ms",
			  (json_int_t)boot->policy.reset_every_ms, "seed", seed, "image",
			  boot->policy.image ?: IMAGE_DEFAULT_NAME, "image_id", boot->image.id);

	vm_store_write(boot->name, "state.new/state.json", state);
	if (!disk_commit(folder, place))
		die("cannot write %s: %m", place);
}

void lifecycle_prepare(struct boot *boot)
{
	AUTO_JSON *state = vm_store_read(boot->name, "state/state.json");
	AUTO_JSON *every = json_integer((json_int_t)boot->policy.reset_every_ms);
	bool changed = state && !json_equal(every, json_object_get(state, "reset_every_ms"));

	json_object_set(state, "reset_every_ms", every);

	bool overdue = vms_find_reset(state) && time(NULL) >= vms_find_reset(state);

	if (overdue && !boot->policy.quiet) {
		say("%s is past its reset, so it starts on a new disk", boot->name);
		attempt_mention_kept(boot->name);
	}
	if (!state || overdue)
		make_state(boot);
	else if (changed)
		vm_store_write(boot->name, "state/state.json", state);
}

int lifecycle_run(const char *name, bool detaches)
{
	AUTO_CLOSE int hold UNUSED = vm_store_hold(name);
	AUTO_JSON *record = vm_store_read(name, "vm.json");
	AUTO_FREE char *folder = vms_path(name, "state");
	struct boot *boot = lifecycle_configure(name, record);

	lifecycle_prepare(boot);
	agent_open(boot);

	json_t *state = vm_store_read(name, "state/state.json");

	store_load(folder, &boot->image);
	boot->policy.image = xstrdup(json_get_text(state, "image"));
	boot->disk = xformat("%s/disk", folder);
	boot->seed = json_get_text(state, "seed");
	boot->born = json_integer_value(json_object_get(state, "born"));
	boot->reset_at = vms_find_reset(state);
	boot->detaches = detaches;

	int status = boot_run(boot);

	if (boot->reset_at && time(NULL) >= boot->reset_at)
		vm_store_destroy_state(name);
	return status;
}
