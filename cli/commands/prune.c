/* hutch image prune: showing what takes room and is not needed, and freeing it. */
#include <stdio.h>

#include "base/disk.h"
#include "base/jail/spawn.h"
#include "base/log.h"
#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "images/caches.h"
#include "images/snapshots.h"
#include "images/store.h"
#include "policy/units.h"
#include "protocol/outputs.h"
#include "protocol/points.h"
#include "supervisor/attempt.h"
#include "supervisor/vm_store.h"

static const struct usage usage = {
	"usage: hutch image prune [--all] [--undo] [--dry-run]\n\n"
	"Removes images without a name, those that --setup made, expired caches and undo\n"
	"points, the disks of overdue VMs, and what crashes have left. Nothing in use goes.\n\n"
	"  -a, --all        also the other images, caches and undo points, the snapshots,\n"
	"                   and the output of detached tasks that have ended\n"
	"      --undo       only undo points, but all of them\n"
	"  -n, --dry-run    only show it\n\n"
	"  hutch prune --all --dry-run\n"
};

struct pruning {
	bool all, dry, undo;
	uint64_t total;
};

static void count(struct pruning *pruning, const char *kind, const char *name, uint64_t bytes)
{
	AUTO_FREE char *size = units_format_size(bytes);
	AUTO_JSON *escaped = json_escaped(name);

	printf("%-8s%s %s\n", size, kind, json_string_value(escaped));
	pruning->total += bytes;
}

static void count_cache(const char *workspace, uint64_t size, void *pruning)
{
	count(pruning, "the caches of", workspace, size);
}

static void prune_disks(struct pruning *pruning)
{
	AUTO_STRINGS struct strings names = {};

	vms_list(&names);
	for (size_t i = 0; i < names.count; i++) {
		const char *name = names.items[i];
		AUTO_CLOSE int lock = -1;

		insist(vms_lock(name, &lock));

		AUTO_JSON *state = NULL;
		AUTO_FREE char *problem = vms_read(name, "state/state.json", &state);
		AUTO_FREE char *disk = vms_path(name, "state/disk");

		if (problem)
			say("%s", problem);
		if (!vms_find_reset(state) || time(NULL) < vms_find_reset(state) ||
		    vms_is_held(name))
			continue;
		count(pruning, "the overdue disk of", name, disk_usage(disk));
		if (!pruning->dry)
			vm_store_destroy_state(name);
	}
}

/* One without work is left only by a run that was killed. */
static void prune_attempts(struct pruning *pruning)
{
	AUTO_STRINGS struct strings names = {};

	spawn_reserve_fds();
	attempts_list(&names);
	for (size_t i = 0; i < names.count; i++) {
		const char *name = names.items[i];
		AUTO_FREE char *folder = attempts_path(name, "");
		uint64_t bytes = disk_usage(folder);
		AUTO_FREE char *size = units_format_size(bytes);

		if (!vms_exists(name) && attempt_remove_if_unchanged(name, pruning->dry))
			count(pruning, "the unchanged copy", name, bytes);
		else
			say("the copy %s keeps %s, which 'hutch discard %s' frees", name, size,
			    name);
	}
}

static void prune_images(struct pruning *pruning)
{
	AUTO_STRINGS struct strings pairs = {}, seen = {};

	store_list(&pairs);
	for (size_t i = 0; i < pairs.count && !pruning->all; i += 2)
		if (*pairs.items[i] && !after_prefix(pairs.items[i], IMAGE_SETUP_PREFIX))
			strings_add(&seen, pairs.items[i + 1]);
	for (size_t i = 0; i < pairs.count; i += 2) {
		const char *name = pairs.items[i], *id = pairs.items[i + 1];
		AUTO_FREE char *user = vm_store_find_user(id);
		uint64_t size = store_size(id);

		if (strings_add_once(&seen, id) && !user &&
		    (pruning->dry ? !store_is_in_use(id) : store_remove(id)))
			count(pruning, "the image", *name ? name : id, size);
	}
}

/* Returns the size of those that stay. */
static uint64_t prune_points(struct pruning *pruning)
{
	AUTO_FREE char *store = points_folder();
	AUTO_POINTS points = {};
	uint64_t kept = 0;

	points_list(store, &points);
	FOR_EACH_POINT(point, &points)
	{
		AUTO_FREE char *title = xformat("%s of %s", point->name, point->project);
		bool is_due = pruning->all || pruning->undo || time(NULL) >= point_expiry(point);

		if (is_due && point_remove(point, pruning->dry))
			count(pruning, "the undo point", title, point_size(point));
		else
			kept += point_size(point);
	}
	if (!pruning->dry)
		points_expire();
	return kept;
}

static void prune_others(struct pruning *pruning)
{
	uint64_t left = store_sweep(pruning->dry) + vm_store_sweep(pruning->dry) +
			attempts_sweep(pruning->dry);

	if (left > 0)
		count(pruning, "unfinished", "images, VMs and copies", left);
	left = pruning->all ? snapshots_sweep(pruning->dry) : 0;
	if (left > 0)
		count(pruning, "the", "snapshots", left);
	left = outputs_prune(pruning->all, pruning->dry);
	if (left > 0)
		count(pruning, "the output of", "detached tasks", left);
	prune_disks(pruning);
	prune_attempts(pruning);
	prune_images(pruning);
	caches_prune(pruning->all, pruning->dry, count_cache, pruning);
}

int prune_main(char **arguments)
{
	struct pruning pruning = {};

	for (; *arguments; arguments++) {
		if (equal(*arguments, "--all") || equal(*arguments, "-a"))
			pruning.all = true;
		else if (equal(*arguments, "--dry-run") || equal(*arguments, "-n"))
			pruning.dry = true;
		else if (equal(*arguments, "--undo"))
			pruning.undo = true;
		else
			flags_want_name(
				&usage, arguments,
				"'hutch image prune' takes only --all, --undo and --dry-run");
	}
	if (pruning.all || !pruning.undo)
		prune_others(&pruning);

	uint64_t kept = prune_points(&pruning);
	AUTO_FREE char *total = units_format_size(pruning.total),
		       *kept_size = units_format_size(kept);

	if (kept > 0)
		say("undo points keep %s more, %s", kept_size,
		    pruning.all || pruning.undo ? "and are in use"
						: "which 'hutch prune --undo' frees");
	printf("%-8s%s\n", total, pruning.dry ? "would be freed" : "freed");
	return EXIT_SUCCESS;
}
