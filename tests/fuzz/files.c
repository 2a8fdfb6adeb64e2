/* The readers that die on a damaged file: of an image's layers, and of a snapshot. */
#include <fcntl.h>
#include <sys/mman.h>

#include "base/digest.h"
#include "images/layers.h"
#include "images/tar.h"
#include "tests/fuzz/fuzz.h"
#include "vmm/kvm/snapshot.h"

enum {
	LAYER_LIMIT = 3,
	MEMORY_SIZE = 64 * KIB,
	DISK_SIZE = 16 * KIB,
};

struct layers {
	int fds[LAYER_LIMIT];
	size_t count;
	int merged;
};

/* Each line is a letter for the kind, a path, and perhaps a space and a link's target. */
static void write_layer(int fd, struct input lines)
{
	static const mode_t kinds[] = { S_IFREG, S_IFDIR, S_IFLNK, 0, S_IFCHR, S_IFIFO };
	AUTO_BUFFER struct buffer text = input_rest(&lines);
	struct archive *tar = tar_create(fd);

	for (char *rest = text.data, *line; (line = strsep(&rest, "\n")) && *line;) {
		struct archive_entry *entry = archive_entry_new();
		mode_t kind = kinds[(uint8_t)*line++ % ARRAY_SIZE(kinds)];

		archive_entry_set_pathname(entry, strsep(&line, " "));
		archive_entry_set_mode(entry, (kind ?: S_IFREG) | 0755);
		archive_entry_set_size(entry, kind == S_IFREG);
		if (kind == S_IFLNK)
			archive_entry_set_symlink(entry, line);
		else if (!kind)
			archive_entry_set_hardlink(entry, line);
		if (archive_write_header(tar, entry) == ARCHIVE_OK && kind == S_IFREG)
			archive_write_data(tar, "x", 1);
		archive_entry_free(entry);
	}
	archive_write_free(tar);
}

static void merge(void *context)
{
	const struct layers *layers = context;

	layers_merge(layers->fds, layers->count, LAYER_OCI, MIB, layers->merged);
}

/* No name climbs, and none lies beneath a symlink, which the packer might follow. */
static void check_merged(int fd)
{
	AUTO_STRINGS struct strings links = {};
	struct archive *tar = tar_open(fd);

	for (struct archive_entry *entry; (entry = tar_next(tar));) {
		AUTO_FREE char *path = xformat("/%s/", archive_entry_pathname(entry));

		assert_null(strstr(path, "/../"));
		for (size_t i = 0; i < links.count; i++)
			assert_null(after_prefix(path, links.items[i]));
		if (archive_entry_filetype(entry) == AE_IFLNK)
			strings_add(&links, path);
	}
	archive_read_free(tar);
}

void fuzz_layers(struct input *input)
{
	AUTO_CLOSE int merged = memfd_create("merged", 0);
	struct layers layers = { .merged = merged };
	bool raw = input_number(input, 1) == 'r';

	while (input->size > 0 && layers.count < LAYER_LIMIT) {
		struct input piece = input_piece(input);
		int fd = layers.fds[layers.count++] = memfd_create("layer", 0);

		if (raw)
			write_all(fd, piece.data, piece.size);
		else
			write_layer(fd, piece);
	}
	if (survives(merge, &layers))
		check_merged(merged);
	while (layers.count > 0)
		close(layers.fds[--layers.count]);
}

struct clone {
	struct snapshot snapshot;
	struct guest_memory memory;
	int disk;
};

static void restore(void *context)
{
	struct clone *clone = context;
	volatile uint8_t sum UNUSED = 0;

	snapshot_open(&clone->snapshot, clone->snapshot.fd, false);
	snapshot_transfer_memory(&clone->snapshot, &clone->memory);
	snapshot_transfer_disk(&clone->snapshot, clone->disk);
	snapshot_close(&clone->snapshot);
	for (size_t at = 0; at < MEMORY_SIZE; at += KIB)
		sum += clone->memory.regions[0].host[at];
}

/* The checksum is right, unless the first byte says otherwise, so that the rest gets read. */
void fuzz_snapshot(struct input *input)
{
	uint8_t *ram =
		mmap(NULL, MEMORY_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uint64_t choice = input_number(input, 1);
	const uint64_t trailer[] = { input->size, digest_quick(input->data, input->size) };
	struct clone clone = { { memfd_create("snapshot", 0) },
			       { { { 0, MEMORY_SIZE, ram } }, 1 },
			       memfd_create("disk", 0) };
	int fd = clone.snapshot.fd;

	assert_int_equal(ftruncate(clone.disk, DISK_SIZE), 0);
	assert_true(lseek(fd, (off_t)(choice / 2 * KIB), SEEK_SET) >= 0);
	assert_true(write_all(fd, input->data, input->size));
	assert_true(choice & 1 || write_all(fd, trailer, sizeof(trailer)));
	survives(restore, &clone);
	assert_int_equal(lseek(clone.disk, 0, SEEK_END), DISK_SIZE);
	buffer_free(&clone.snapshot.state);
	close_fd(&clone.snapshot.fd);
	close(clone.disk);
	munmap(ram, MEMORY_SIZE);
}
