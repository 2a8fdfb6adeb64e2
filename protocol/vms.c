#include "protocol/vms.h"

#include <ctype.h>
#include <sys/file.h>

#include "base/disk.h"
#include "base/io.h"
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

char *vms_check_name(const char *name)
{
	if (vms_is_name(name))
		return NULL;
	return xformat(
		"'%.100s' is not a name for a VM; write a letter, and then up to 47 letters, "
		"digits, ., _ and -",
		name);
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

static bool is_whole_record(const json_t *record)
{
	return *json_get_text(record, "workspace") == '/' &&
	       json_is_array(json_object_get(record, "options"));
}

char *vms_read(const char *name, const char *file, json_t **content)
{
	AUTO_FREE char *path = vms_path(name, file);
	AUTO_BUFFER struct buffer text = {};

	*content = NULL;
	if (!read_file(path, 16 * MIB, &text) && errno == ENOENT)
		return NULL;

	AUTO_JSON *parsed = json_loads(text.data ?: "", 0, NULL);
	json_int_t version = json_integer_value(json_object_get(parsed, "version"));

	if (version > VM_FORMAT_VERSION)
		return xformat(
			"%s is in format %lld, and this hutch reads up to %d; use a newer hutch",
			path, version, VM_FORMAT_VERSION);
	if (version < 1 || (equal(file, "vm.json") && !is_whole_record(parsed)))
		return xformat(
			equal(file, "vm.json")
				? "%s is damaged or cannot be read; 'hutch rm %s' removes that VM"
				: "%s is damaged or cannot be read; 'hutch reset %s' makes a new "
				  "disk",
			path, name);
	*content = json_incref(parsed);
	return NULL;
}

char *vms_lock(const char *name, int *lock)
{
	AUTO_FREE char *folder = vms_path(name, "");

	*lock = vms_is_name(name) ? disk_lock(folder, LOCK_EX) : -1;
	if (*lock >= 0 && vms_exists(name))
		return NULL;
	close_fd(lock);
	return xformat(
		"there is no VM named %s; 'hutch ls' lists them, and 'hutch create' makes one",
		name);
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
