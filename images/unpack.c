#include "images/unpack.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/architecture.h"
#include "base/digest.h"
#include "base/io.h"
#include "base/json.h"
#include "base/library.h"
#include "base/log.h"
#include "base/path.h"
#include "base/program.h"
#include "base/text.h"
#include "images/layers.h"
#include "images/squash.h"
#include "images/store.h"
#include "images/tar.h"

enum {
	LAYER_LIMIT = 256,
	MEMBER_LIMIT = 4096, /* of an archive that holds an image */
	JSON_LIMIT = 16 * MIB,
};

struct recipe {
	json_t *configuration; /* NULL for a bare root */
	int layers[LAYER_LIMIT];
	size_t count;
	enum layer_format format;
};

/* An archive's members are stored under the digests of their names, which can thus lead nowhere. */
static char *member_path(const char *name)
{
	AUTO_FREE char *clean = path_join("/", name);

	return digest_text(clean);
}

static bool has_member(const char *name)
{
	AUTO_FREE char *path = member_path(name);

	return access(path, F_OK) == 0;
}

static bool holds_image(int fd)
{
	static const char *const marks[] = { "manifest.json", "oci-layout", IMAGE_ROOT_NAME };
	static const char *const roots[] = { "bin", "etc", "lib", "usr" };
	struct archive *tar = tar_open(fd);
	bool marked = false, rooted = false;
	size_t count = 0;

	for (struct archive_entry *entry; !rooted && (entry = tar_next(tar));) {
		AUTO_FREE char *path = tar_clean_path(archive_entry_pathname(entry));

		FOR_EACH(mark, marks)
			marked |= equal(path, *mark);
		FOR_EACH(root, roots)
			rooted |= path_beneath(*root, path) != NULL;
		/*
		 * Passing over a huge member takes long, and the limit on size will refuse it at
		 * once.
		 */
		rooted |=
			++count > MEMBER_LIMIT || (uint64_t)archive_entry_size(entry) > 1024 * GIB;
	}
	archive_read_free(tar);
	if (count == 0)
		die("it is empty");
	return marked && !rooted;
}

static void store_member(struct archive *tar, const char *path)
{
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
	char data[256 * KIB];

	for (size_t size; (size = tar_read(tar, data, sizeof(data))) > 0;)
		if (!write_all(fd, data, size))
			die("cannot write: %m");
}

/* docker save makes a layer that repeats a symlink. */
static void store_members(int fd, uint64_t size_limit)
{
	struct archive *tar = tar_open(fd);
	uint64_t total = 0;

	for (struct archive_entry *entry; (entry = tar_next(tar));) {
		const char *name = archive_entry_pathname(entry),
			   *link = archive_entry_symlink(entry);
		AUTO_FREE char *path = member_path(name);
		AUTO_FREE char *beside = link ? xformat("%s/../%s", name, link) : NULL;
		AUTO_FREE char *target = link ? member_path(beside) : NULL;

		total += (uint64_t)archive_entry_size(entry);
		if (total > size_limit)
			die("it unpacks to more than %" PRIu64 " MiB; raise --max-size",
			    size_limit / MIB);
		if (link && symlink(target, path) < 0)
			die("cannot write: %m");
		if (S_ISREG(archive_entry_mode(entry)))
			store_member(tar, path);
	}
	archive_read_free(tar);
}

static json_t *read_json(const char *path)
{
	AUTO_BUFFER struct buffer content = {};
	json_t *value =
		read_file(path, JSON_LIMIT, &content) ? json_loads(content.data, 0, NULL) : NULL;

	if (!value)
		die("its manifest or configuration is missing, or is not JSON");
	return value;
}

static void add_layer(struct recipe *recipe, const char *path)
{
	if (recipe->count == LAYER_LIMIT)
		die("it has more than %d layers", LAYER_LIMIT);
	recipe->layers[recipe->count] = open(path, O_RDONLY | O_CLOEXEC);
	if (recipe->layers[recipe->count++] < 0)
		die("it lacks one of its layers");
}

static const char *digest_of(const json_t *descriptor)
{
	return after_prefix(json_get_text(descriptor, "digest"), "sha256:") ?: "";
}

static char *blob_name(const json_t *descriptor, bool pulled)
{
	return xformat("%s/%s", pulled ? UNPACK_PULLED_NAME : "blobs/sha256",
		       digest_of(descriptor));
}

/* skopeo has checked the digests of what it pulled. */
static char *find_blob(const json_t *descriptor, bool pulled)
{
	const char *digest = digest_of(descriptor);
	AUTO_FREE char *name = blob_name(descriptor, pulled);
	char *path = pulled ? xstrdup(name) : member_path(name);
	AUTO_FREE char *found = pulled ? xstrdup(digest) : digest_file(path);

	if (!*digest || digest[strspn(digest, "0123456789abcdef")] || !found ||
	    !equal(found, digest))
		die("its part sha256:%.64s is missing, or has another digest", digest);
	return path;
}

static void follow_manifest(struct recipe *recipe, const json_t *manifest, bool pulled)
{
	AUTO_FREE char *configuration = find_blob(json_object_get(manifest, "config"), pulled);
	const json_t *layer;
	size_t i;

	recipe->configuration = read_json(configuration);
	json_array_foreach(json_object_get(manifest, "layers"), i, layer) {
		AUTO_FREE char *path = find_blob(layer, pulled);

		add_layer(recipe, path);
	}
}

static void put_tag(const char *tag)
{
	if (tag && !write_file(UNPACK_TAG_NAME, tag, strlen(tag), 0600))
		die("cannot write: %m");
}

/* For a descriptor's platform, or an image's configuration. What it does not say is no obstacle. */
static bool runs_here(const json_t *platform)
{
	const char *system = json_get_text(platform, "os"),
		   *machine = json_get_text(platform, "architecture");

	return (!*system || equal(system, "linux")) &&
	       (!*machine || equal(machine, ARCH_IMAGE_NAME));
}

/* An index also lists platforms that were not saved, and referrers such as signatures. */
static bool is_candidate(const json_t *descriptor)
{
	AUTO_FREE char *name = blob_name(descriptor, false), *path = member_path(name);

	if (!runs_here(json_object_get(descriptor, "platform")) || !has_member(name))
		return false;

	AUTO_JSON *document = read_json(path);

	return !json_object_get(document, "subject") && !json_object_get(document, "artifactType");
}

static const char *variant_of(const json_t *descriptor)
{
	return json_get_text(json_object_get(descriptor, "platform"), "variant");
}

/* The lowest variant asks the least of the CPU. */
static const json_t *choose_platform(const json_t *index)
{
	const json_t *listed = json_object_get(index, "manifests"), *chosen = NULL, *descriptor;
	bool tied = false;
	size_t i;

	if (json_array_size(listed) > MEMBER_LIMIT)
		die("its index has more than %d entries", MEMBER_LIMIT);
	json_array_foreach(listed, i, descriptor) {
		int order = chosen ? strcmp(variant_of(descriptor), variant_of(chosen)) : -1;

		if (order > 0 || !is_candidate(descriptor))
			continue;
		tied = order == 0 && (tied || !equal(digest_of(chosen), digest_of(descriptor)));
		chosen = descriptor;
	}
	if (!chosen)
		die("it holds no image for linux/" ARCH_IMAGE_NAME);
	if (tied)
		die("it holds several images; save one alone");
	return chosen;
}

/* Digests are checked, so one index cannot lead back to another. */
static void follow_index(struct recipe *recipe)
{
	AUTO_FREE char *first = member_path("index.json");
	const json_t *document = read_json(first);
	const json_t *notes = json_object_get(choose_platform(document), "annotations");

	put_tag(json_string_value(json_object_get(notes, "io.containerd.image.name")));
	while (json_object_get(document, "manifests")) {
		AUTO_FREE char *path = find_blob(choose_platform(document), false);

		document = read_json(path);
	}
	follow_manifest(recipe, document, false);
}

/* Docker's manifest.json names the platform of the host that saved it. An index may have more. */
static void follow_saved(struct recipe *recipe)
{
	AUTO_FREE char *first = member_path("manifest.json");
	const json_t *list = read_json(first), *saved = json_array_get(list, 0), *layer;
	AUTO_FREE char *configuration = member_path(json_get_text(saved, "Config"));
	size_t i;

	recipe->configuration = json_array_size(list) == 1 ? read_json(configuration) : NULL;
	if (has_member("index.json") &&
	    !(recipe->configuration && runs_here(recipe->configuration))) {
		follow_index(recipe);
		return;
	}
	if (!recipe->configuration)
		die("it holds %s; save one alone", saved ? "several images" : "no image");
	put_tag(json_string_value(json_array_get(json_object_get(saved, "RepoTags"), 0)));
	json_array_foreach(json_object_get(saved, "Layers"), i, layer) {
		AUTO_FREE char *path = member_path(json_string_value(layer) ?: "");

		add_layer(recipe, path);
	}
}

static void check_platform(const json_t *platform)
{
	if (!runs_here(platform))
		die("it is for %.20s/%.20s, and this host runs linux/" ARCH_IMAGE_NAME,
		    json_get_text(platform, "os"), json_get_text(platform, "architecture"));
}

static void write_about(const json_t *configuration)
{
	static const char *const starting[][2] = { { "User", "user" },
						   { "WorkingDir", "workdir" },
						   { "Entrypoint", "entrypoint" } };
	const json_t *settings = json_object_get(configuration, "config"), *variable;
	struct image image = { .start = json_object() };
	size_t i;

	check_platform(configuration);
	json_array_foreach(json_object_get(settings, "Env"), i, variable)
		strings_add(&image.environment, json_string_value(variable) ?: "");
	FOR_EACH(names, starting) {
		json_t *value = json_object_get(settings, (*names)[0]);

		if (json_string_length(value) > 0 || json_array_size(value) > 0)
			json_object_set(image.start, (*names)[1], value);
	}
	store_describe(&image, ".");
	strings_free(&image.environment);
	json_decref(image.start);
}

/* One process merges while another compresses. */
static void write_root(const struct recipe *recipe, uint64_t size_limit)
{
	int ends[2], status;

	make_pipe(ends);

	pid_t pid = fork();

	if (pid < 0)
		die("cannot start a process: %m");
	if (pid == 0) {
		close(ends[1]);
		squash_write(ends[0], IMAGE_ROOT_NAME);
		/* The padding after the last entry must find a reader too. */
		for (char rest[4 * KIB]; read(ends[0], rest, sizeof(rest)) > 0;)
			;
		_exit(EXIT_SUCCESS);
	}
	close(ends[0]);
	layers_merge(recipe->layers, recipe->count, recipe->format, size_limit, ends[1]);
	close(ends[1]);
	if (waitpid(pid, &status, 0) != pid || status != 0)
		die("writing it as SquashFS failed");
}

static void take_member(const char *name)
{
	AUTO_FREE char *path = member_path(name);

	if (rename(path, name) < 0)
		die("it lacks its %s", name);
}

static void take_exported(void)
{
	take_member(IMAGE_ABOUT_NAME);

	const json_t *about = read_json(IMAGE_ABOUT_NAME);

	for (size_t i = 0; i < store_count_files(about); i++) {
		AUTO_FREE char *name = store_file_name(i);

		take_member(name);
	}
	check_platform(
		json_pack("{ss ss}", "os", "linux", "architecture", store_architecture(about)));
}

void unpack_image(int archive_fd, uint64_t size_limit)
{
	struct recipe recipe = {};

	if (archive_fd < 0) {
		follow_manifest(&recipe, read_json(UNPACK_PULLED_NAME "/manifest.json"), true);
	} else if (!holds_image(archive_fd)) {
		recipe.layers[recipe.count++] = archive_fd;
	} else {
		store_members(archive_fd, size_limit);
		if (has_member(IMAGE_ROOT_NAME)) {
			take_exported();
			return;
		}
		(has_member("manifest.json") ? follow_saved : follow_index)(&recipe);
	}
	write_about(recipe.configuration);
	write_root(&recipe, size_limit);
}

void unpack_layer(int archive_fd, uint64_t size_limit)
{
	write_root(&(struct recipe){ NULL, { archive_fd }, 1, LAYER_OVERLAY }, size_limit);
}

static void export_file(struct archive *tar, const char *path, const char *name)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct archive_entry *entry = archive_entry_new();
	char data[256 * KIB];
	struct stat status;
	ssize_t got;

	if (fd < 0 || fstat(fd, &status) < 0)
		die("cannot read %s: %m", path);
	archive_entry_set_pathname(entry, name);
	archive_entry_set_mode(entry, S_IFREG | 0644);
	archive_entry_set_size(entry, status.st_size);
	tar_write_header(tar, entry);
	archive_entry_free(entry);
	while ((got = read(fd, data, sizeof(data))) > 0)
		tar_write(tar, data, (size_t)got);
	if (got < 0)
		die("cannot read %s: %m", path);
}

void unpack_export(const char *folder, const struct strings *files, int output_fd)
{
	library_load(LIBRARY_ARCHIVE);

	AUTO_FREE char *about = xformat("%s/" IMAGE_ABOUT_NAME, folder);
	struct archive *tar = tar_create(output_fd);

	export_file(tar, about, IMAGE_ABOUT_NAME);
	for (size_t i = 0; i < files->count; i++) {
		AUTO_FREE char *name = store_file_name(i);

		export_file(tar, files->items[i], name);
	}
	tar_finish(tar);
}
