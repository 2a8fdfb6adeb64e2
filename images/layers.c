#include "images/layers.h"

#include <elf.h>
#include <inttypes.h>
#include <sys/queue.h>
#include <sys/stat.h>

#include "base/architecture.h"
#include "base/log.h"
#include "base/path.h"
#include "base/table.h"
#include "images/tar.h"

#define WHITEOUT ".wh."
#define OPAQUE ".wh..wh..opq"

enum {
	NODE_LIMIT = 2000000,
	NODE_COST = 1 * KIB,	/* towards the limit on size */
	MEMORY_LIMIT = 1 * GIB, /* of paths and attributes */
};

struct node {
	struct table_link link; /* by its parent and name */
	struct node *parent;
	LIST_HEAD(, node) children;
	LIST_ENTRY(node) sibling;
	size_t layer;  /* the last that had it, or something in it */
	size_t member; /* with a file's content, counted over all layers; 0 for a folder */
	struct archive_entry *folder; /* NULL if no layer lists the folder itself */
	struct node *alias;	      /* the next name of the same member, in the second pass */
	char name[];
};

struct merge {
	enum layer_format format;
	struct table table;
	struct node *root;
	size_t layer, member, node_count;
	uint64_t size, size_limit, memory;
	struct node **survivors; /* by member */
};

static void charge(struct merge *merge, uint64_t size, uint64_t memory)
{
	merge->size += MIN(size, merge->size_limit) + NODE_COST;
	merge->memory += memory;
	if (merge->size > merge->size_limit)
		die("it unpacks to more than %" PRIu64 " MiB; raise --max-size",
		    merge->size_limit / MIB);
	if (merge->memory > MEMORY_LIMIT || MAX(merge->member, merge->node_count) > NODE_LIMIT)
		die("it has more than %d files, or 1 GiB of names and attributes", NODE_LIMIT);
}

static uint64_t hash_of(struct merge *merge, const struct node *parent, const char *name)
{
	return table_hash(&merge->table, (uintptr_t)parent, name);
}

static struct node *find_child(struct merge *merge, const struct node *parent, const char *name)
{
	uint64_t hash = hash_of(merge, parent, name);

	for (struct table_link *link = NULL; (link = table_next(&merge->table, link, hash));) {
		struct node *node = container_of(link, struct node, link);

		if (node->parent == parent && equal(node->name, name))
			return node;
	}
	return NULL;
}

/* What is beneath it can no longer be reached. All memory goes with the process. */
static void cut(struct merge *merge, struct node *node)
{
	if (!node)
		return;
	table_remove(&merge->table, &node->link);
	LIST_REMOVE(node, sibling);
}

/*
 * A folder stays a folder, with its content. In any other case the new takes the place of the old.
 */
static struct node *put_child(struct merge *merge, struct node *parent, const char *name,
			      size_t member)
{
	struct node *node = find_child(merge, parent, name);

	if (!node || node->member || member) {
		cut(merge, node);
		node = xalloc(sizeof(*node) + strlen(name) + 1);
		memcpy(node->name, name, strlen(name) + 1);
		node->parent = parent;
		node->member = member;
		LIST_INSERT_HEAD(&parent->children, node, sibling);
		table_add(&merge->table, &node->link, hash_of(merge, parent, name));
		merge->node_count++;
	}
	node->layer = merge->layer;
	return node;
}

/* Goes down to the last name of `*path`, and leaves that there. No symlink is followed. */
static struct node *descend(struct merge *merge, char **path, bool making)
{
	struct node *node = merge->root;

	while (node && strchr(*path, '/')) {
		const char *name = strsep(path, "/");

		node = making ? put_child(merge, node, name, 0) : find_child(merge, node, name);
	}
	return node;
}

/* The node after this one beneath `top`, parents first. */
static struct node *advance(const struct node *top, const struct node *node, bool into)
{
	if (into && !LIST_EMPTY(&node->children))
		return LIST_FIRST(&node->children);
	while (node != top && !LIST_NEXT(node, sibling))
		node = node->parent;
	return node == top ? NULL : LIST_NEXT(node, sibling);
}

/* A whiteout hides only what lower layers had, wherever it stands in its own. */
static void hide_lower(struct merge *merge, struct node *top, bool itself)
{
	if (top && itself && top->layer < merge->layer) {
		cut(merge, top);
		return;
	}
	for (struct node *node = top ? advance(top, top, true) : NULL, *next; node; node = next) {
		bool lower = node->layer < merge->layer;

		next = advance(top, node, !lower);
		if (lower)
			cut(merge, node);
	}
}

static size_t find_linked(struct merge *merge, const char *target)
{
	AUTO_FREE char *path = tar_clean_path(target);
	char *name = path;
	const struct node *folder = descend(merge, &name, false);
	const struct node *node = folder ? find_child(merge, folder, name) : NULL;

	if (!node || !node->member)
		die("it has a hard link to '%.200s', which is no file of its own", target);
	return node->member;
}

/* Not those that SquashFS cannot hold, nor an OCI layer's that would steer the guest's overlay. */
static bool keeps_attribute(const struct merge *merge, const char *name)
{
	return equal(name, "security.capability") || after_prefix(name, "user.") ||
	       (merge->format == LAYER_OVERLAY &&
		(equal(name, "trusted.overlay.opaque") || equal(name, "trusted.overlay.redirect")));
}

static struct archive_entry *copy_header(struct merge *merge, struct archive_entry *from)
{
	struct archive_entry *entry = archive_entry_new();
	const char *name;
	const void *value;
	size_t size;

	archive_entry_set_mode(entry, archive_entry_mode(from));
	archive_entry_set_uid(entry, archive_entry_uid(from));
	archive_entry_set_gid(entry, archive_entry_gid(from));
	archive_entry_set_mtime(entry, MAX(archive_entry_mtime(from), 0), 0);
	archive_entry_set_rdev(entry, archive_entry_rdev(from));
	archive_entry_set_size(entry,
			       S_ISREG(archive_entry_mode(from)) ? archive_entry_size(from) : 0);
	archive_entry_copy_symlink(entry, archive_entry_symlink(from));
	archive_entry_xattr_reset(from);
	while (archive_entry_xattr_next(from, &name, &value, &size) == ARCHIVE_OK)
		if (keeps_attribute(merge, name)) {
			archive_entry_xattr_add_entry(entry, name, value, size);
			merge->memory += merge->survivors ? 0 : strlen(name) + size;
		}
	return entry;
}

static void take_header(struct merge *merge, struct archive_entry *entry)
{
	AUTO_FREE char *path = tar_clean_path(archive_entry_pathname(entry));
	const char *linked = archive_entry_hardlink(entry);
	char *name = path;

	merge->member++;
	charge(merge, (uint64_t)archive_entry_size(entry), strlen(path));

	size_t member = linked ? find_linked(merge, linked) : merge->member;
	struct node *folder = descend(merge, &name, true);

	if (merge->format == LAYER_OCI && equal(name, OPAQUE)) {
		hide_lower(merge, folder, false);
	} else if (merge->format == LAYER_OCI && after_prefix(name, WHITEOUT)) {
		hide_lower(merge, find_child(merge, folder, name + strlen(WHITEOUT)), true);
	} else if (*name && !linked && S_ISDIR(archive_entry_mode(entry))) {
		struct node *node = put_child(merge, folder, name, 0);

		archive_entry_free(node->folder);
		node->folder = copy_header(merge, entry);
	} else if (*name) {
		put_child(merge, folder, name, member);
	}
}

static void set_path(struct archive_entry *entry, const struct node *node)
{
	char path[2 * PATH_MAX], *start = path + sizeof(path) - 1;

	*start = '\0';
	for (; node->parent; node = node->parent) {
		start -= strlen(node->name);
		memcpy(start, node->name, strlen(node->name));
		*--start = '/';
	}
	*--start = '.';
	archive_entry_copy_pathname(entry, start);
}

static void write_folders(struct merge *merge, struct archive *out)
{
	struct archive_entry *plain = archive_entry_new();

	archive_entry_set_mode(plain, S_IFDIR | 0755);
	merge->survivors = xalloc((merge->member + 1) * sizeof(struct node *));
	for (struct node *node = merge->root; (node = advance(merge->root, node, true));) {
		if (node->member) {
			node->alias = merge->survivors[node->member];
			merge->survivors[node->member] = node;
			continue;
		}
		set_path(node->folder ?: plain, node);
		tar_write_header(out, node->folder ?: plain);
	}
	archive_entry_free(plain);
}

/* A bare root does not say what it is for, and any image may say it wrongly. Its shell tells. */
static void check_architecture(const char *path, const char *data, size_t size)
{
	static const char *const shells[] = { "bin/bash", "bin/busybox", "bin/dash", "bin/sh" };
	Elf64_Ehdr header;

	if (size < sizeof(header) || memcmp(data, ELFMAG, SELFMAG) != 0)
		return;
	memcpy(&header, data, sizeof(header));
	path += strlen("./");
	FOR_EACH(shell, shells)
		if (equal(after_prefix(path, "usr/") ?: path, *shell) &&
		    header.e_machine != ARCH_ELF_MACHINE)
			die("its /%s is for another architecture, and this host runs "
			    "linux/" ARCH_IMAGE_NAME,
			    path);
}

static void write_file_entry(struct merge *merge, struct archive *in, struct archive_entry *from,
			     const struct node *node, struct archive *out)
{
	struct archive_entry *entry = copy_header(merge, from);
	char data[256 * KIB];

	set_path(entry, node);
	tar_write_header(out, entry);
	for (size_t size, done = 0;
	     archive_entry_size(entry) > 0 && (size = tar_read(in, data, sizeof(data)));
	     done += size) {
		if (done == 0)
			check_architecture(archive_entry_pathname(entry), data, size);
		tar_write(out, data, size);
	}
	archive_entry_copy_hardlink(entry, archive_entry_pathname(entry) + strlen("./"));
	archive_entry_set_size(entry, 0);
	archive_entry_xattr_clear(entry);
	while ((node = node->alias)) {
		set_path(entry, node);
		tar_write_header(out, entry);
	}
	archive_entry_free(entry);
}

void layers_merge(const int *fds, size_t count, enum layer_format format, uint64_t size_limit,
		  int output_fd)
{
	struct merge merge = { format, .root = xalloc(sizeof(struct node) + 1),
			       .size_limit = size_limit };
	struct archive *out = tar_create(output_fd);
	struct archive_entry *entry;

	for (merge.layer = 0; merge.layer < count; merge.layer++) {
		struct archive *in = tar_open(fds[merge.layer]);

		while ((entry = tar_next(in)))
			take_header(&merge, entry);
		archive_read_free(in);
	}
	write_folders(&merge, out);
	for (size_t layer = 0, member = 1; layer < count; layer++) {
		struct archive *in = tar_open(fds[layer]);

		for (; member <= merge.member && (entry = tar_next(in)); member++)
			if (merge.survivors[member])
				write_file_entry(&merge, in, entry, merge.survivors[member], out);
		archive_read_free(in);
	}
	tar_finish(out);
}
