#include "supervisor/vm_store.h"

#include <stdio.h>
#include <sys/file.h>

#include "base/disk.h"
#include "base/io.h"
#include "base/log.h"
#include "protocol/outputs.h"

json_t *vm_store_read(const char *name, const char *file)
{
	json_t *content;

	insist(vms_read(name, file, &content));
	return content;
}

void vm_store_write(const char *name, const char *file, json_t *content)
{
	AUTO_FREE char *path = vms_path(name, file);

	json_object_set_new(content, "version", json_integer(VM_FORMAT_VERSION));

	AUTO_FREE char *text = json_dumps(content, JSON_INDENT(2));

	if (!disk_replace(path, text, strlen(text)))
		die("cannot write %s: %m; make room there", path);
}

int vm_store_begin(const char *name)
{
	AUTO_FREE char *folder = vms_path(name, "");

	insist(vms_check_name(name));
	if (!vms_exists(name) && outputs_count_live(name) > 0)
		die("a detached run is named %s; choose another name, or 'hutch wait %s'", name,
		    name);

	int lock = make_folders(folder, 0700) ? disk_lock(folder, LOCK_EX) : -1;

	if (lock < 0)
		die("cannot create %s: %m", folder);
	if (vms_exists(name))
		die("there is a VM named %s already; choose another name, or 'hutch rm %s'", name,
		    name);
	return lock;
}

int vm_store_hold(const char *name)
{
	AUTO_FREE char *path = vms_path(name, "lock");
	int lock = write_file(path, "", 0, 0600) ? disk_lock(path, LOCK_EX) : -1;

	if (lock < 0)
		die("cannot lock %s: %m", path);
	return lock;
}

void vm_store_destroy_state(const char *name)
{
	AUTO_FREE char *state = vms_path(name, "state"), *old = vms_path(name, "state.old");
	AUTO_FREE char *new = vms_path(name, "state.new");

	if (!disk_remove(old) || (rename(state, old) < 0 && errno != ENOENT) || !disk_remove(old) ||
	    !disk_remove(new))
		die("cannot remove %s: %m", state);
}

char *vm_store_find_user(const char *image_id)
{
	AUTO_STRINGS struct strings names = {};

	vms_list(&names);
	for (size_t i = 0; i < names.count; i++) {
		AUTO_JSON *state = NULL;

		/* One that cannot be read has its own link to its image, as all do. */
		free(vms_read(names.items[i], "state/state.json", &state));
		if (equal(json_get_text(state, "image_id"), image_id))
			return xstrdup(names.items[i]);
	}
	return NULL;
}

uint64_t vm_store_sweep(bool dry)
{
	AUTO_FREE char *top = vms_path("", "");
	AUTO_STRINGS struct strings names = {};
	uint64_t size = 0;

	disk_list(top, &names);
	for (size_t i = 0; i < names.count; i++) {
		AUTO_FREE char *folder = vms_path(names.items[i], "");
		AUTO_CLOSE int turn = disk_lock(folder, LOCK_EX | LOCK_NB);

		if (turn < 0 || !vms_is_name(names.items[i]) || vms_exists(names.items[i]))
			continue;
		size += disk_usage(folder);
		if (!dry)
			disk_remove(folder);
	}
	return size;
}
