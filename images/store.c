#include "images/store.h"

#include <ctype.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/architecture.h"
#include "base/digest.h"
#include "base/disk.h"
#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "images/builtin.h"
#include "protocol/folders.h"

static char *path_in(const char *part, const char *name)
{
	AUTO_FREE char *data = folder_path(FOLDER_DATA);

	return xformat("%s/images/%s%s%s", data, part, *name ? "/" : "", name);
}

char *store_path(const char *id)
{
	return path_in("sha256", id);
}

NORETURN static void fail(const char *path)
{
	die("cannot write %s: %m; make room with 'hutch image prune', or set %s", path,
	    folder_variable(FOLDER_DATA));
}

/* Held briefly, by whatever changes the store. */
static int lock_store(void)
{
	static const char *const parts[] = { "sha256", "names", "work" };
	AUTO_FREE char *names = path_in("names", "");

	FOR_EACH(part, parts) {
		AUTO_FREE char *folder = path_in(*part, "");

		if (!make_folders(folder, 0700))
			fail(folder);
	}

	int lock = disk_lock(names, LOCK_EX);

	if (lock < 0)
		fail(names);
	return lock;
}

static void swap_character(char *text, char from, char to)
{
	while ((text = strchr(text, from)))
		*text++ = to;
}

bool store_is_name(const char *name)
{
	size_t length = strspn(
		name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-/:@");

	return isalnum((unsigned char)*name) && !name[length] && length <= 240 &&
	       !strstr(name, "//");
}

char *store_full_name(const char *given)
{
	const char *name = after_prefix(given, "docker://") ?: given;

	if (!store_is_name(name))
		die("'%.300s' is not an image's name; write [HOST/]NAME[:TAG]", given);
	return xformat(strchr(path_last_name(name), ':') ? "%s" : "%s:latest", name);
}

static char *link_path(const char *name)
{
	AUTO_FREE char *flat = store_full_name(name);

	swap_character(flat, '/', '+');
	return path_in("names", flat);
}

static char *read_id(const char *link)
{
	char target[PATH_MAX];
	ssize_t size = readlink(link, target, sizeof(target) - 1);

	target[MAX(size, 0)] = '\0';
	return size > 0 ? xstrdup(path_last_name(target)) : NULL;
}

char *store_find(const char *given)
{
	AUTO_FREE char *link = link_path(given), *folder = store_path("");
	AUTO_STRINGS struct strings ids = {};
	char *id = access(link, F_OK) == 0 ? read_id(link) : NULL;

	disk_list(folder, &ids);
	for (size_t i = 0; !id && strlen(given) >= IMAGE_SHORT_ID && i < ids.count; i++)
		id = after_prefix(ids.items[i], given) ? xstrdup(ids.items[i]) : NULL;
	return id;
}

const char *store_architecture(const json_t *about)
{
	return json_string_value(json_object_get(about, "architecture")) ?: "amd64";
}

size_t store_count_files(const json_t *about)
{
	json_int_t layers = json_integer_value(json_object_get(about, "layers"));

	return 1 + (size_t)MIN(MAX(layers, 0), GUEST_IMAGE_LIMIT - 1);
}

char *store_file_name(size_t index)
{
	return index ? xformat("layer-%zu.sqfs", index) : xstrdup(IMAGE_ROOT_NAME);
}

static char *file_in(const char *folder, size_t index)
{
	AUTO_FREE char *name = store_file_name(index);

	return xformat("%s/%s", folder, name);
}

static void find_files(const char *folder, const json_t *about, struct image *image)
{
	const char *base = json_string_value(json_object_get(about, "base"));

	for (size_t i = 0; i < store_count_files(about); i++) {
		AUTO_FREE char *path = file_in(folder, i);

		strings_add(&image->files, path);
	}
	if (!base || access(image->files.items[0], F_OK) == 0)
		return;

	AUTO_FREE char *own = builtin_image_id();

	if (!equal(base, own))
		die("the image in %s was set up on the default image of another hutch; use --setup "
		    "again, and remove it with 'hutch prune'",
		    folder);
	free(image->files.items[0]);
	image->files.items[0] = builtin_image_file(IMAGE_ROOT_NAME);
	image->is_on_default = true;
}

void store_load(const char *folder, struct image *image)
{
	AUTO_FREE char *path = xformat("%s/" IMAGE_ABOUT_NAME, folder);
	CLEANUP(json_decrefp) json_t *about = json_load_file(path, 0, NULL);
	json_int_t version = json_integer_value(json_object_get(about, "version"));
	const json_t *variable;
	size_t i;

	if (version > IMAGE_FORMAT_VERSION)
		die("%s is in format %lld, and this hutch reads up to %d; use a newer hutch", path,
		    version, IMAGE_FORMAT_VERSION);
	if (version < 1)
		die("%s is missing or damaged; remove that image, and get it again", path);
	if (!equal(store_architecture(about), ARCH_IMAGE_NAME))
		die("the image in %s is for linux/%.20s, and this host runs linux/" ARCH_IMAGE_NAME
		    "; remove it and get it again, or reset the VM that it belongs to",
		    folder, store_architecture(about));
	*image = (struct image){ .start = json_incref(json_object_get(about, "start")) };
	find_files(folder, about, image);
	json_array_foreach(json_object_get(about, "environment"), i, variable) {
		const char *text = json_string_value(variable) ?: "";

		if (*text != '=' && strchr(text, '='))
			strings_add(&image->environment, text);
	}
}

bool store_open(const char *given, struct image *image)
{
	if (equal(given, IMAGE_DEFAULT_NAME)) {
		AUTO_FREE char *root = builtin_image_file(IMAGE_ROOT_NAME);

		*image = (struct image){ builtin_image_id(), .is_on_default = true };
		strings_add(&image->files, root);
		return true;
	}

	AUTO_FREE char *id = store_find(given), *folder = store_path(id ?: "");

	if (!id || disk_lock(folder, LOCK_SH) < 0)
		return false;
	store_load(folder, image);
	image->id = xstrdup(id);
	return true;
}

static void describe(const struct image *image, size_t layers, const char *base, const char *folder)
{
	AUTO_FREE char *path = xformat("%s/" IMAGE_ABOUT_NAME, folder);
	CLEANUP(json_decrefp)
	json_t *about =
		json_pack("{si s[]}", "version", layers ? IMAGE_FORMAT_VERSION : 1, "environment");

	if (layers)
		json_object_update_new(about,
				       json_pack("{si ss*}", "layers", (int)layers, "base", base));
	if (!equal(store_architecture(about), ARCH_IMAGE_NAME))
		json_object_set_new(about, "architecture", json_string(ARCH_IMAGE_NAME));
	if (json_object_size(image->start) > 0)
		json_object_set(about, "start", image->start);
	for (size_t i = 0; i < image->environment.count; i++)
		json_array_append_new(json_object_get(about, "environment"),
				      json_string(image->environment.items[i]));
	unlink(path);
	if (json_dump_file(about, path, 0) < 0)
		fail(path);
}

void store_describe(const struct image *image, const char *folder)
{
	describe(image, 0, NULL, folder);
}

static void link_files(const struct image *image, size_t first, const char *twin,
		       const char *folder)
{
	for (size_t i = first; i < image->files.count; i++) {
		AUTO_FREE char *to = file_in(folder, i), *same = twin ? file_in(twin, i) : NULL;

		if ((!same || link(same, to) < 0) && !disk_link_or_copy(image->files.items[i], to))
			fail(to);
	}
}

void store_link(const struct image *image, const char *twin, const char *folder)
{
	link_files(image, 0, twin, folder);
	describe(image, image->files.count - 1, NULL, folder);
}

uint64_t store_sweep(bool dry)
{
	AUTO_CLOSE int lock UNUSED = lock_store();
	AUTO_FREE char *folder = path_in("work", "");
	AUTO_STRINGS struct strings names = {};
	uint64_t size = 0;

	disk_list(folder, &names);
	for (size_t i = 0; i < names.count; i++) {
		AUTO_FREE char *path = path_in("work", names.items[i]);
		AUTO_CLOSE int own = disk_lock(path, LOCK_EX | LOCK_NB);

		size += own < 0 ? 0 : disk_usage(path);
		if (own >= 0 && !dry)
			disk_remove(path);
	}
	return size;
}

static char *make_work(void)
{
	char *work = path_in("work", "XXXXXX");

	if (!mkdtemp(work))
		fail(work);
	return work;
}

char *store_begin(void)
{
	store_sweep(false);

	AUTO_CLOSE int lock UNUSED = lock_store();
	char *work = make_work();

	if (disk_lock(work, LOCK_EX) < 0)
		fail(work);
	return work;
}

/* Moves a file of the image into `folder`, and adds its digest. */
static void gather(const char *work, const char *name, const char *folder, const char *new_name,
		   struct strings *digests)
{
	AUTO_FREE char *from = xformat("%s/%s", work, name);
	AUTO_FREE char *to = xformat("%s/%s", folder, new_name);
	AUTO_FREE char *digest = rename(from, to) == 0 ? digest_file(to) : NULL;

	if (!digest)
		fail(to);
	strings_add(digests, digest);
}

void store_name(const char *id, const char *name)
{
	AUTO_FREE char *link = link_path(name), *beside = path_in("names", ".new");
	AUTO_FREE char *target = xformat("../sha256/%s", id);
	AUTO_CLOSE int lock = lock_store();

	unlink(beside);
	if (symlink(target, beside) < 0 || rename(beside, link) < 0 || fsync(lock) < 0)
		fail(link);
}

static char *make_inner_folder(const char *work)
{
	char *folder = xformat("%s/XXXXXX", work);

	if (!mkdtemp(folder))
		fail(work);
	return folder;
}

static char *commit(const char *work, const char *folder, struct strings *digests, const char *name)
{
	gather(work, IMAGE_ABOUT_NAME, folder, IMAGE_ABOUT_NAME, digests);

	AUTO_FREE char *all = strings_join(digests, " ");
	char *id = digest_text(all);
	AUTO_FREE char *place = store_path(id);
	int lock = lock_store();

	if (access(place, F_OK) < 0 && !disk_commit(folder, place))
		fail(place);
	close(lock);
	if (name)
		store_name(id, name);
	disk_remove(work);
	return id;
}

char *store_commit(const char *work, const char *name)
{
	AUTO_FREE char *folder = make_inner_folder(work);
	AUTO_FREE char *path = xformat("%s/" IMAGE_ABOUT_NAME, work);
	CLEANUP(json_decrefp) json_t *about = json_load_file(path, 0, NULL);
	AUTO_STRINGS struct strings digests = {};

	for (size_t i = 0; i < store_count_files(about); i++) {
		AUTO_FREE char *file = store_file_name(i);

		gather(work, file, folder, file, &digests);
	}
	return commit(work, folder, &digests, name);
}

/* The base counts by its ID, which saves reading it. No file's digest has that form. */
char *store_commit_layer(const char *work, const struct image *base, const char *name)
{
	AUTO_FREE char *folder = make_inner_folder(work),
		       *file = store_file_name(base->files.count);
	AUTO_FREE char *own = base->is_on_default ? builtin_image_id() : NULL;
	AUTO_STRINGS struct strings digests = {};

	strings_add_format(&digests, "base:%s", base->id);
	link_files(base, base->is_on_default ? 1 : 0, NULL, folder);
	gather(work, IMAGE_ROOT_NAME, folder, file, &digests);
	describe(base, base->files.count, own, work);
	return commit(work, folder, &digests, name);
}

void store_list(struct strings *pairs)
{
	AUTO_FREE char *names_folder = path_in("names", ""), *ids_folder = store_path("");
	AUTO_STRINGS struct strings names = {}, ids = {}, named = {};

	disk_list(names_folder, &names);
	disk_list(ids_folder, &ids);
	for (size_t i = 0; i < names.count; i++) {
		AUTO_FREE char *link = path_in("names", names.items[i]), *id = read_id(link);

		if (!id || access(link, F_OK) < 0)
			continue;
		swap_character(names.items[i], '+', '/');
		strings_add(pairs, names.items[i]);
		strings_add(pairs, id);
		strings_add(&named, id);
	}
	for (size_t i = 0; i < ids.count; i++)
		if (strings_add_once(&named, ids.items[i])) {
			strings_add(pairs, "");
			strings_add(pairs, ids.items[i]);
		}
}

/* Beneath its last file, those that have another name are the base's. */
uint64_t store_size(const char *id)
{
	AUTO_FREE char *folder = store_path(id);
	uint64_t size = disk_usage(folder), shared = 0;
	struct stat status;

	for (size_t i = 0; i < GUEST_IMAGE_LIMIT; i++) {
		AUTO_FREE char *path = file_in(folder, i);

		if (stat(path, &status) < 0)
			continue;
		size -= MIN(shared, size);
		shared = status.st_nlink > 1 ? (uint64_t)status.st_blocks * S_BLKSIZE : 0;
	}
	return size;
}

bool store_is_in_use(const char *id)
{
	AUTO_FREE char *folder = store_path(id);
	AUTO_CLOSE int lock = disk_lock(folder, LOCK_EX | LOCK_NB);

	return lock < 0 && errno == EWOULDBLOCK;
}

void store_remove_name(const char *name)
{
	AUTO_FREE char *link = link_path(name);

	if (unlink(link) < 0 && errno != ENOENT)
		fail(link);
}

/* By way of work/, so that a crash leaves no half of an image under its ID. */
bool store_remove(const char *id)
{
	AUTO_CLOSE int lock UNUSED = lock_store();
	AUTO_FREE char *folder = store_path(id), *gone = path_in("work", id);
	AUTO_CLOSE int own = disk_lock(folder, LOCK_EX | LOCK_NB);
	AUTO_STRINGS struct strings pairs = {};

	if (own < 0)
		return errno == ENOENT;
	store_list(&pairs);
	for (size_t i = 0; i < pairs.count; i += 2)
		if (*pairs.items[i] && equal(pairs.items[i + 1], id))
			store_remove_name(pairs.items[i]);
	if (!disk_remove(gone) || rename(folder, gone) < 0 || !disk_remove(gone))
		fail(gone);
	return true;
}
