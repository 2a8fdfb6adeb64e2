#include "protocol/vms.h"

#include <ctype.h>
#include <stdio.h>
#include <sys/file.h>

#include "base/disk.h"
#include "base/io.h"
#include "base/log.h"
#include "protocol/control.h"
#include "protocol/folders.h"

/* A run's name starts with a digit. */
bool vms_is_name(const char *name)
{
	size_t length = 0;

	while (isalnum((unsigned char)name[length]) ||
	       (name[length] && strchr("._-", name[length])))
		length++;
	return isalpha((unsigned char)*name) && !name[length] && length <= VM_NAME_LIMIT;
}

char *vms_path(const char *name, const char *file)
{
	AUTO_FREE char *data = folder_path(FOLDER_DATA);

	return xformat("%s/vms/%s%s%s", data, name, *file ? "/" : "", file);
}

bool vms_exists(const char *name)
{
	AUTO_FREE char *path = vms_path(name, "vm.json");

	return vms_is_name(name) && access(path, F_OK) == 0;
}

void vms_list(struct strings *names)
{
	AUTO_FREE char *folder = vms_path("", "");
	AUTO_STRINGS struct strings all = {};

	disk_list(folder, &all);
	for (size_t i = 0; i < all.count; i++)
		if (vms_exists(all.items[i]))
			strings_add(names, all.items[i]);
}

json_t *vms_read(const char *name, const char *file)
{
	AUTO_FREE char *path = vms_path(name, file);
	AUTO_BUFFER struct buffer text = {};

	if (!read_file(path, 16 * MIB, &text) && errno == ENOENT)
		return NULL;

	json_t *content = json_loads(text.data ?: "", 0, NULL);
	json_int_t version = json_integer_value(json_object_get(content, "version"));

	if (version > VM_FORMAT_VERSION)
		die("%s is in format %lld, and this hutch reads up to %d; use a newer hutch", path,
		    version, VM_FORMAT_VERSION);
	if (version < 1)
		die("%s is damaged or cannot be read; 'hutch rm %s' removes that VM", path, name);
	return content;
}

void vms_write(const char *name, const char *file, json_t *content)
{
	AUTO_FREE char *path = vms_path(name, file);

	json_object_set_new(content, "version", json_integer(VM_FORMAT_VERSION));

	AUTO_FREE char *text = json_dumps(content, JSON_INDENT(2));

	if (!disk_replace(path, text, strlen(text)))
		die("cannot write %s: %m; make room there", path);
}

int vms_take_turn(const char *name, bool making)
{
	AUTO_FREE char *folder = vms_path(name, "");

	if (making && !vms_is_name(name))
		die("'%.100s' is not a name for a VM; write a letter, and then up to 47 letters, "
		    "digits, ., _ and -",
		    name);

	int lock = vms_is_name(name) && (!making || make_folders(folder, 0700))
			   ? disk_lock(folder, LOCK_EX)
			   : -1;

	if (making && lock < 0)
		die("cannot create %s: %m", folder);
	if (making && vms_exists(name))
		die("there is a VM named %s already; choose another name, or 'hutch rm %s'", name,
		    name);
	if (!making && (lock < 0 || !vms_exists(name)))
		die("there is no VM named %s; 'hutch ls' lists them, and 'hutch create' makes one",
		    name);
	return lock;
}

int vms_hold(const char *name)
{
	AUTO_FREE char *path = vms_path(name, "lock");
	int lock = write_file(path, "", 0, 0600) ? disk_lock(path, LOCK_EX) : -1;

	if (lock < 0)
		die("cannot lock %s: %m", path);
	return lock;
}

bool vms_is_held(const char *name)
{
	AUTO_FREE char *path = vms_path(name, "lock");
	AUTO_CLOSE int lock = disk_lock(path, LOCK_SH | LOCK_NB);

	return lock < 0 && errno == EWOULDBLOCK;
}

time_t vms_find_reset(const json_t *state)
{
	json_int_t every_ms = json_integer_value(json_object_get(state, "reset_every_ms"));

	return every_ms ? json_integer_value(json_object_get(state, "born")) +
				  (every_ms + 999) / 1000
			: 0;
}

void vms_destroy_state(const char *name)
{
	AUTO_FREE char *state = vms_path(name, "state"), *old = vms_path(name, "state.old");
	AUTO_FREE char *new = vms_path(name, "state.new");

	if (!disk_remove(old) || (rename(state, old) < 0 && errno != ENOENT) || !disk_remove(old) ||
	    !disk_remove(new))
		die("cannot remove %s: %m", state);
}

char *vms_find_user(const char *image_id)
{
	AUTO_STRINGS struct strings names = {};

	vms_list(&names);
	for (size_t i = 0; i < names.count; i++) {
		AUTO_JSON *state = vms_read(names.items[i], "state/state.json");

		if (equal(json_get_text(state, "image_id"), image_id))
			return xstrdup(names.items[i]);
	}
	return NULL;
}

uint64_t vms_sweep(bool dry)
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
