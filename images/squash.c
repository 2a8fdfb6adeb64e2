/*
 * The files' content is written as it arrives. The inodes follow, each folder's after those of all
 * that is in it, since a folder's entries say where their inodes are.
 */
#include "images/squash.h"

#include <sched.h>
#include <sqfs/block_processor.h>
#include <sqfs/block_writer.h>
#include <sqfs/compressor.h>
#include <sqfs/dir_writer.h>
#include <sqfs/error.h>
#include <sqfs/frag_table.h>
#include <sqfs/id_table.h>
#include <sqfs/inode.h>
#include <sqfs/io.h>
#include <sqfs/meta_writer.h>
#include <sqfs/super.h>
#include <sqfs/xattr_writer.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/table.h"
#include "images/tar.h"

enum {
	BLOCK_SIZE = 64 * KIB,
	ZSTD_LEVEL = 3,
	BACKLOG = 10, /* blocks for each thread */
};

#define NO_ATTRIBUTES UINT32_MAX

struct inode {
	sqfs_inode_t base; /* but for the type. Its number is 0 until the tree is whole. */
	sqfs_inode_generic_t *content; /* what its type adds; NULL for a folder */
	uint32_t attributes, links;
	uint64_t reference; /* where it was written */
	bool written;
	struct name **names; /* in a folder */
	size_t count, room;
	uint32_t parent;
};

struct name {
	struct table_link link;
	struct inode *inode;
	const char *last;
	char path[];
};

struct squash {
	sqfs_super_t super;
	sqfs_file_t *file;
	sqfs_compressor_t *compressor;
	sqfs_block_processor_t *blocks;
	sqfs_frag_table_t *fragments;
	sqfs_id_table_t *ids;
	sqfs_xattr_writer_t *attributes;
	sqfs_meta_writer_t *inode_table, *folder_table;
	sqfs_dir_writer_t *folder;
	struct table by_path;
	struct inode root;
	size_t folder_count;
};

static int check(int result)
{
	if (result == SQFS_ERROR_IO)
		die("cannot write it; if the disk is full, make room with 'hutch image prune'");
	if (result == SQFS_ERROR_OVERFLOW)
		die("it has more owners or attributes than SquashFS can hold");
	if (result < 0)
		die("libsquashfs failed with its error %d", result);
	return result;
}

static void *made(void *object)
{
	if (!object)
		die("libsquashfs has no memory, or cannot start a thread");
	return object;
}

static sqfs_compressor_t *make_compressor(uint16_t flags)
{
	sqfs_compressor_config_t config;
	sqfs_compressor_t *compressor;

	check(sqfs_compressor_config_init(&config, SQFS_COMP_ZSTD, BLOCK_SIZE, flags));
	config.level = ZSTD_LEVEL;
	check(sqfs_compressor_create(&config, &compressor));
	return compressor;
}

static void begin(struct squash *squash, const char *path)
{
	cpu_set_t cpus;
	uint32_t threads =
		sched_getaffinity(0, sizeof(cpus), &cpus) ? 1 : (uint32_t)CPU_COUNT(&cpus);

	squash->file = sqfs_open_file(path, 0);
	if (!squash->file)
		die("cannot create %s: %m", path);
	squash->compressor = make_compressor(0);
	check(sqfs_super_init(&squash->super, BLOCK_SIZE, 0, SQFS_COMP_ZSTD));
	check(sqfs_super_write(&squash->super, squash->file));
	if (check(squash->compressor->write_options(squash->compressor, squash->file)) > 0)
		squash->super.flags |= SQFS_FLAG_COMPRESSOR_OPTIONS;
	squash->fragments = made(sqfs_frag_table_create(0));
	squash->ids = made(sqfs_id_table_create(0));
	squash->attributes = made(sqfs_xattr_writer_create(0));

	/* With the file and a way to read it, duplicates are found by content and not by hash. */
	const sqfs_block_processor_desc_t blocks = {
		.size = sizeof(blocks),
		.max_block_size = BLOCK_SIZE,
		.num_workers = threads,
		.max_backlog = BACKLOG * threads,
		.cmp = squash->compressor,
		.wr = made(sqfs_block_writer_create(squash->file, SQFS_DEVBLK_SIZE, 0)),
		.tbl = squash->fragments,
		.file = squash->file,
		.uncmp = make_compressor(SQFS_COMP_FLAG_UNCOMPRESS),
	};

	check(sqfs_block_processor_create_ex(&blocks, &squash->blocks));
	squash->root = (struct inode){ .base.mode = S_IFDIR | 0755, .attributes = NO_ATTRIBUTES };
	check(sqfs_id_table_id_to_index(squash->ids, 0, &squash->root.base.uid_idx));
	squash->folder_count = 1;
}

static struct inode *find(struct squash *squash, const char *path)
{
	uint64_t hash = table_hash(&squash->by_path, 0, path);

	if (!*path)
		return &squash->root;
	for (struct table_link *link = NULL; (link = table_next(&squash->by_path, link, hash));)
		if (equal(container_of(link, struct name, link)->path, path))
			return container_of(link, struct name, link)->inode;
	die("it lacks '%.200s', which another of its paths needs", path);
}

static void add_name(struct squash *squash, const char *path, struct inode *inode)
{
	const char *slash = strrchr(path, '/');
	AUTO_FREE char *above = xstrndup(path, slash ? (size_t)(slash - path) : 0);
	struct inode *folder = find(squash, above);
	struct name *name = xalloc(sizeof(*name) + strlen(path) + 1);

	memcpy(name->path, path, strlen(path) + 1);
	name->last = slash ? name->path + strlen(above) + 1 : name->path;
	name->inode = inode;
	inode->links++;
	table_add(&squash->by_path, &name->link, table_hash(&squash->by_path, 0, path));
	if (folder->count == folder->room) {
		folder->room = MAX(2 * folder->room, 4);
		folder->names = xresize(folder->names, folder->room, sizeof(struct name *));
	}
	folder->names[folder->count++] = name;
}

static uint32_t add_attributes(struct squash *squash, struct archive_entry *entry)
{
	uint32_t index = NO_ATTRIBUTES;
	const char *name;
	const void *value;
	size_t size;

	if (archive_entry_xattr_reset(entry) == 0)
		return index;
	check(sqfs_xattr_writer_begin(squash->attributes, 0));
	while (archive_entry_xattr_next(entry, &name, &value, &size) == ARCHIVE_OK)
		check(sqfs_xattr_writer_add(squash->attributes, name, value, size));
	check(sqfs_xattr_writer_end(squash->attributes, &index));
	return index;
}

static void add_data(struct squash *squash, struct archive *tar, struct inode *inode)
{
	char data[BLOCK_SIZE];

	check(sqfs_block_processor_begin_file(squash->blocks, &inode->content, NULL, 0));
	for (size_t size; (size = tar_read(tar, data, sizeof(data)));)
		check(sqfs_block_processor_append(squash->blocks, data, size));
	check(sqfs_block_processor_end_file(squash->blocks));
}

/* For a symlink, a device or a FIFO. */
static sqfs_inode_generic_t *describe_special(struct archive_entry *entry)
{
	const char *target = archive_entry_symlink(entry) ?: "";
	uint32_t length = (uint32_t)strlen(target);
	sqfs_inode_generic_t *content = xalloc(sizeof(*content) + length);
	mode_t type = archive_entry_filetype(entry);

	if (S_ISLNK(type)) {
		content->base.type = SQFS_INODE_SLINK;
		content->data.slink.target_size = length;
		content->payload_bytes_available = content->payload_bytes_used = length;
		memcpy(content->extra, target, length);
	} else if (S_ISBLK(type) || S_ISCHR(type)) {
		content->base.type = S_ISBLK(type) ? SQFS_INODE_BDEV : SQFS_INODE_CDEV;
		content->data.dev.devno = (uint32_t)archive_entry_rdev(entry);
	} else {
		content->base.type = SQFS_INODE_FIFO;
	}
	return content;
}

static struct inode *add_inode(struct squash *squash, struct archive *tar,
			       struct archive_entry *entry)
{
	struct inode *inode = xalloc(sizeof(*inode));
	mode_t mode = archive_entry_mode(entry);

	inode->base.mode = (uint16_t)(S_ISLNK(mode) ? mode | ACCESSPERMS : mode);
	inode->base.mod_time = (uint32_t)MIN(archive_entry_mtime(entry), UINT32_MAX);
	check(sqfs_id_table_id_to_index(squash->ids, (uint32_t)archive_entry_uid(entry),
					&inode->base.uid_idx));
	check(sqfs_id_table_id_to_index(squash->ids, (uint32_t)archive_entry_gid(entry),
					&inode->base.gid_idx));
	inode->attributes = add_attributes(squash, entry);
	if (S_ISDIR(mode))
		squash->folder_count++;
	else if (S_ISREG(mode))
		add_data(squash, tar, inode);
	else
		inode->content = describe_special(entry);
	return inode;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp((*(struct name *const *)a)->last, (*(struct name *const *)b)->last);
}

/* Sorts each folder and numbers the inodes. Returns the folders, each before those in it. */
static struct inode **arrange(struct squash *squash)
{
	struct inode **folders = xresize(NULL, squash->folder_count, sizeof(struct inode *));
	uint32_t *last = &squash->super.inode_count;
	size_t count = 0;

	folders[count++] = &squash->root;
	squash->root.base.inode_number = ++*last;
	for (size_t i = 0; i < count; i++) {
		struct inode *folder = folders[i];

		if (folder->count > 1)
			qsort(folder->names, folder->count, sizeof(struct name *), compare_names);
		for (size_t j = 0; j < folder->count; j++) {
			struct inode *inode = folder->names[j]->inode;

			if (inode->base.inode_number)
				continue;
			inode->base.inode_number = ++*last;
			inode->parent = folder->base.inode_number;
			if (S_ISDIR(inode->base.mode))
				folders[count++] = inode;
		}
	}
	squash->root.parent = *last + 1;
	return folders;
}

static void write_inode(struct squash *squash, struct inode *inode)
{
	sqfs_u64 block;
	uint32_t offset;

	inode->base.type = inode->content->base.type;
	inode->content->base = inode->base;
	sqfs_meta_writer_get_position(squash->inode_table, &block, &offset);
	inode->reference = block << 16 | offset;
	inode->written = true;
	check(sqfs_meta_writer_write_inode(squash->inode_table, inode->content));
}

static void write_leaf(struct squash *squash, struct inode *inode)
{
	sqfs_inode_generic_t *content = inode->content;

	/* The count is at one place in the basic forms, but a file's has none. */
	if (!S_ISREG(inode->base.mode)) {
		content->data.ipc.nlink = inode->links;
	} else if (inode->links > 1) {
		check(sqfs_inode_make_extended(content));
		content->data.file_ext.nlink = inode->links;
	}
	if (inode->attributes != NO_ATTRIBUTES)
		check(sqfs_inode_set_xattr_index(content, inode->attributes));
	write_inode(squash, inode);
}

static void write_folder(struct squash *squash, struct inode *folder)
{
	check(sqfs_dir_writer_begin(squash->folder, 0));
	for (size_t i = 0; i < folder->count; i++) {
		struct inode *inode = folder->names[i]->inode;

		if (!inode->written)
			write_leaf(squash, inode);
		check(sqfs_dir_writer_add_entry(squash->folder, folder->names[i]->last,
						inode->base.inode_number, inode->reference,
						inode->base.mode));
	}
	check(sqfs_dir_writer_end(squash->folder));
	folder->content = made(sqfs_dir_writer_create_inode(squash->folder, 0, folder->attributes,
							    folder->parent));
	write_inode(squash, folder);
}

static void write_tree(struct squash *squash)
{
	AUTO_FREE struct inode **folders = arrange(squash);
	sqfs_file_t *file = squash->file;

	squash->inode_table = made(sqfs_meta_writer_create(file, squash->compressor, 0));
	squash->folder_table = made(
		sqfs_meta_writer_create(file, squash->compressor, SQFS_META_WRITER_KEEP_IN_MEMORY));
	squash->folder = made(sqfs_dir_writer_create(squash->folder_table, 0));
	squash->super.inode_table_start = file->get_size(file);
	for (size_t i = squash->folder_count; i-- > 0;)
		write_folder(squash, folders[i]);
	check(sqfs_meta_writer_flush(squash->inode_table));
	check(sqfs_meta_writer_flush(squash->folder_table));
	squash->super.root_inode_ref = squash->root.reference;
	squash->super.directory_table_start = file->get_size(file);
	check(sqfs_meta_write_write_to_file(squash->folder_table));
}

/* A block device shows only whole blocks, so the file is padded. */
static void finish(struct squash *squash)
{
	sqfs_super_t *super = &squash->super;
	sqfs_file_t *file = squash->file;

	check(sqfs_block_processor_finish(squash->blocks));
	write_tree(squash);
	check(sqfs_frag_table_write(squash->fragments, file, super, squash->compressor));
	check(sqfs_id_table_write(squash->ids, file, super, squash->compressor));
	check(sqfs_xattr_writer_flush(squash->attributes, file, super, squash->compressor));
	super->flags &= (uint16_t)~SQFS_FLAG_NO_DUPLICATES;
	super->bytes_used = file->get_size(file);
	check(sqfs_super_write(super, file));
	check(file->truncate(file, roundup(super->bytes_used, (uint64_t)SQFS_DEVBLK_SIZE)));
}

void squash_write(int tar_fd, const char *path)
{
	struct archive *tar = tar_open_stream(tar_fd);
	struct squash squash = {};

	begin(&squash, path);
	for (struct archive_entry *entry; (entry = tar_next(tar));) {
		const char *link = archive_entry_hardlink(entry);
		AUTO_FREE char *name = tar_clean_path(archive_entry_pathname(entry));
		AUTO_FREE char *target = link ? tar_clean_path(link) : NULL;

		add_name(&squash, name,
			 target ? find(&squash, target) : add_inode(&squash, tar, entry));
	}
	finish(&squash);
}
