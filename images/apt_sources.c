#include "images/apt_sources.h"

#include <sqfs/compressor.h>
#include <sqfs/data_reader.h>
#include <sqfs/dir.h>
#include <sqfs/dir_reader.h>
#include <sqfs/inode.h>
#include <sqfs/io.h>
#include <sqfs/super.h>

#include "base/io.h"
#include "base/jail/jail.h"
#include "base/log.h"
#include "base/path.h"
#include "protocol/children.h"

enum {
	FILE_LIMIT = 256, /* in each folder */
};

struct squash {
	sqfs_dir_reader_t *folders;
	sqfs_data_reader_t *data;
};

static const struct jail_call calls[] = {
	JAIL_ALLOW(openat), JAIL_ALLOW(newfstatat), JAIL_ALLOW(fstat), JAIL_ALLOW(pread64),
	JAIL_END,
};

static struct squash open_squash(const char *path)
{
	sqfs_file_t *file = sqfs_open_file(path, SQFS_FILE_OPEN_READ_ONLY);
	sqfs_compressor_config_t config;
	sqfs_compressor_t *compressor;
	sqfs_super_t super;

	if (!file || sqfs_super_read(&super, file) ||
	    sqfs_compressor_config_init(&config, super.compression_id, super.block_size,
					SQFS_COMP_FLAG_UNCOMPRESS) ||
	    sqfs_compressor_create(&config, &compressor))
		die("it is not a SquashFS file");

	struct squash squash = { sqfs_dir_reader_create(&super, compressor, file, 0),
				 sqfs_data_reader_create(file, super.block_size, compressor, 0) };

	if (!squash.folders || !squash.data ||
	    sqfs_data_reader_load_fragment_table(squash.data, &super))
		die("it is damaged");
	return squash;
}

static void print_line(const char *text)
{
	if (!write_all(STDOUT_FILENO, text, strlen(text)) || !write_all(STDOUT_FILENO, "\n", 1))
		die("cannot pass them on: %m");
}

/* In both of apt's formats, and in a list of mirrors, a URL is a word of its own. */
static void print_urls(const struct squash *squash, const char *path)
{
	AUTO_FREE sqfs_inode_generic_t *inode = NULL;
	AUTO_STRINGS struct strings lines = {}, words = {};
	char text[64 * KIB] = {};

	if (sqfs_dir_reader_find_by_path(squash->folders, NULL, path, &inode) ||
	    (inode->base.type != SQFS_INODE_FILE && inode->base.type != SQFS_INODE_EXT_FILE) ||
	    sqfs_data_reader_read(squash->data, inode, 0, text, sizeof(text) - 1) < 0)
		return;
	strings_add_split(&lines, text, "\n");
	for (size_t i = 0; i < lines.count; i++) {
		*strchrnul(lines.items[i], '#') = '\0';
		strings_add_split(&words, lines.items[i], " \t");
	}
	for (size_t i = 0; i < words.count; i++)
		if (after_prefix(words.items[i], "http://") ||
		    after_prefix(words.items[i], "https://"))
			print_line(words.items[i]);
}

static void print_folder(const struct squash *squash, const char *folder)
{
	AUTO_FREE sqfs_inode_generic_t *inode = NULL;
	AUTO_STRINGS struct strings paths = {};
	sqfs_dir_entry_t *entry;

	if (sqfs_dir_reader_find_by_path(squash->folders, NULL, folder, &inode) ||
	    sqfs_dir_reader_open_dir(squash->folders, inode, 0))
		return;
	while (paths.count < FILE_LIMIT && sqfs_dir_reader_read(squash->folders, &entry) == 0) {
		strings_add_format(&paths, "%s/%.*s", folder, entry->size + 1, entry->name);
		free(entry);
	}
	for (size_t i = 0; i < paths.count; i++)
		if (ends_with(paths.items[i], ".list") || ends_with(paths.items[i], ".sources"))
			print_urls(squash, paths.items[i]);
}

void apt_sources_main(void)
{
	const char *root = spawn_read_settings(PATH_MAX);
	struct jail jail;

	jail_begin(&jail);
	jail_bind(&jail, root, "image", JAIL_READ);
	jail_enter(&jail);
	jail_lock(&jail, &(struct jail_privileges){
				 .calls = (const struct jail_call *const[]){ calls, NULL },
				 .memory = GIB,
			 });

	const struct squash squash = open_squash("/image");

	print_urls(&squash, "/etc/apt/sources.list");
	print_folder(&squash, "/etc/apt/sources.list.d");
	print_folder(&squash, "/etc/apt/mirrors");
	_exit(EXIT_SUCCESS);
}

void apt_sources_read(const char *root, struct strings *urls)
{
	char path[PATH_MAX] = {};
	struct spawn spawn = child_prepare(CHILD_SOURCES, path, sizeof(path));
	AUTO_BUFFER struct buffer output = {};

	path_store(path, root);
	if (!spawn_to_end(&spawn, &output))
		die("cannot read apt's sources in %s: %.200s; remove that image, and get it again",
		    root, output.data ?: "");
	strings_add_split(urls, output.data ?: "", "\n");
}
