#include "images/caches.h"

#include <fcntl.h>
#include <jansson.h>
#include <sys/file.h>
#include <time.h>

#include "base/digest.h"
#include "base/disk.h"
#include "base/io.h"
#include "base/log.h"
#include "images/scratch.h"
#include "protocol/folders.h"

enum {
	FORMAT_VERSION = 1
};

static char *caches_path(const char *name)
{
	AUTO_FREE char *data = folder_path(FOLDER_DATA);

	return xformat("%s/caches/%s", data, name);
}

/* NULL unless the disk beside it is whole. */
static json_t *read_record(const char *folder)
{
	AUTO_FREE char *path = xformat("%s/cache.json", folder);
	json_t *record = json_load_file(path, 0, NULL);

	if (json_integer_value(json_object_get(record, "version")) > FORMAT_VERSION)
		die("%s is in a newer format; use a newer hutch, or delete that folder", path);
	return record;
}

static bool has_expired(const json_t *record, uint64_t lifetime_ms)
{
	json_int_t age = time(NULL) - json_integer_value(json_object_get(record, "born"));

	return !record || (lifetime_ms && age * 1000 >= (json_int_t)lifetime_ms);
}

static void renew(const char *folder, const char *workspace, const struct strings *writable,
		  uint64_t size, uint64_t lifetime_ms)
{
	AUTO_FREE char *disk = xformat("%s/disk", folder), *path = xformat("%s/cache.json", folder);
	CLEANUP(json_decrefp)
	json_t *record = json_pack("{si so? sI sI}", "version", FORMAT_VERSION, "workspace",
				   json_string(workspace), "born", (json_int_t)time(NULL),
				   "lifetime_ms", (json_int_t)lifetime_ms);
	AUTO_FREE char *text = json_dumps(record, 0);

	unlink(path);
	unlink(disk);
	scratch_create_lasting(writable, disk, size);
	if (!disk_replace(path, text, strlen(text)))
		die("cannot write %s: %m", path);
}

/* The folder's lock stays with this process. */
int caches_open(const char *workspace, const struct strings *writable, uint64_t size,
		uint64_t lifetime_ms)
{
	AUTO_FREE char *name = digest_text(workspace), *folder = caches_path(name);
	AUTO_FREE char *disk = xformat("%s/disk", folder);

	if (!make_folders(folder, 0700))
		die("cannot create %s: %m", folder);
	if (disk_lock(folder, LOCK_EX | LOCK_NB) < 0)
		return -1;

	CLEANUP(json_decrefp) json_t *record = read_record(folder);

	if (has_expired(record, lifetime_ms))
		renew(folder, workspace, writable, size, lifetime_ms);
	return scratch_open_lasting(disk);
}

void caches_prune(bool all, bool dry,
		  void (*removed)(const char *workspace, uint64_t size, void *context),
		  void *context)
{
	AUTO_FREE char *top = caches_path("");
	AUTO_STRINGS struct strings names = {};

	disk_list(top, &names);
	for (size_t i = 0; i < names.count; i++) {
		AUTO_FREE char *folder = caches_path(names.items[i]),
			       *path = xformat("%s/cache.json", folder);
		AUTO_CLOSE int lock = disk_lock(folder, LOCK_EX | LOCK_NB);
		CLEANUP(json_decrefp) json_t *record = read_record(folder);
		json_int_t lifetime_ms = json_integer_value(json_object_get(record, "lifetime_ms"));

		if (lock < 0 || !(all || has_expired(record, (uint64_t)lifetime_ms)))
			continue;
		removed(json_string_value(json_object_get(record, "workspace")) ?: "a project",
			disk_usage(folder), context);
		if (!dry && (!disk_remove(path) || !disk_remove(folder)))
			die("cannot remove %s: %m", folder);
	}
}
