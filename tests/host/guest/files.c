/*
 * The guest's end of virtio-fs. Like a kernel it follows symlinks itself. Unlike one it caches
 * nothing and checks no mode, so each answer is the host's. Outside the shares there is nothing.
 */
#include <fcntl.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/path.h"
#include "tests/host/guest/guest.h"

enum {
	REQUESTS = 1
};

/* The last reply, after its header. */
static const void *reply_of(const struct guest *guest)
{
	return guest->fs[REQUESTS].reply + sizeof(struct fuse_out_header);
}

static size_t reply_size(const struct guest *guest)
{
	const struct fuse_out_header *header = (const void *)guest->fs[REQUESTS].reply;

	return header->len - sizeof(*header);
}

/* `tail` follows the arguments: names, or data. */
static int call(struct guest *guest, uint32_t opcode, uint64_t node, const void *arguments,
		size_t size, const void *tail, size_t tail_size)
{
	struct ring *ring = &guest->fs[REQUESTS];
	const struct fuse_out_header *out = (const void *)ring->reply;
	const struct fuse_in_header in = {
		.len = (uint32_t)(sizeof(in) + size + tail_size),
		.opcode = opcode,
		.nodeid = node,
		.uid = guest->settings.start.uid,
		.gid = guest->settings.start.gid,
	};

	if (in.len > sizeof(ring->request))
		return ENAMETOOLONG;
	memcpy(mempcpy(mempcpy(ring->request, &in, sizeof(in)), arguments, size), tail, tail_size);
	ring_call(ring, in.len, sizeof(*out) + PIECE_SIZE);
	return -out->error;
}

#define CALL(guest, opcode, node, arguments) \
	call(guest, opcode, node, &(arguments), sizeof(arguments), "", 0)

void files_mount(struct guest *guest, int fd)
{
	const struct fuse_init_in in = { FUSE_KERNEL_VERSION, FUSE_KERNEL_MINOR_VERSION };

	guest->fs = rings_open(fd);
	errno = CALL(guest, FUSE_INIT, 0, in);
	if (errno)
		die("cannot mount the shares: %m");
}

/*
 * Takes an absolute path, and follows no symlink: at one, it fails with that in `entry`. A later
 * share covers an earlier.
 */
static int look_up(struct guest *guest, const char *path, struct fuse_entry_out *entry)
{
	AUTO_FREE char *inner = NULL;

	for (size_t i = guest->shares.count; i > 0 && !inner; i -= 2) {
		const char *rest = path_beneath(guest->shares.items[i - 1], path);

		if (rest)
			inner = xformat("%s/%s", guest->shares.items[i - 2], rest);
	}
	*entry = (struct fuse_entry_out){ .nodeid = FUSE_ROOT_ID };
	for (char *rest = inner; rest && *rest;) {
		if (S_ISLNK(entry->attr.mode))
			return ENOTDIR;

		const char *name = strsep(&rest, "/");
		int error = call(guest, FUSE_LOOKUP, entry->nodeid, "", 0, name, strlen(name) + 1);

		if (error)
			return error;
		memcpy(entry, reply_of(guest), sizeof(*entry));
		if (!entry->nodeid)
			return ENOENT;
	}
	return inner ? 0 : ENOENT;
}

static ssize_t read_link(void *context, const char *path, char *target, size_t size)
{
	struct guest *guest = context;
	struct fuse_entry_out entry;

	if (look_up(guest, path, &entry) || !S_ISLNK(entry.attr.mode) ||
	    call(guest, FUSE_READLINK, entry.nodeid, "", 0, "", 0))
		return -1;
	size = MIN(size, reply_size(guest));
	memcpy(target, reply_of(guest), size);
	return (ssize_t)size;
}

/* NULL if the symlinks loop. The walk looks each name up from the top, so most paths go without. */
static char *resolve(struct task *task, const char *path)
{
	char *plain = path_join(task->settings.folder, path);
	struct fuse_entry_out last;

	look_up(task->guest, plain, &last);
	if (!S_ISLNK(last.attr.mode) && !strstr(path, ".."))
		return plain;
	free(plain);
	return path_walk(task->settings.folder, path,
			 &(struct path_walker){ read_link, .context = task->guest });
}

int files_find(struct task *task, const char *path, struct fuse_entry_out *entry)
{
	AUTO_FREE char *real = resolve(task, path);

	return real ? look_up(task->guest, real, entry) : ELOOP;
}

static int find_folder(struct task *task, const char *path, struct fuse_entry_out *folder)
{
	AUTO_FREE char *above = xstrndup(path, (size_t)(path_last_name(path) - path));

	return files_find(task, above, folder);
}

/* Calls on the path's folder, with its last name and any `second` as the tail. */
static int call_at(struct task *task, uint32_t opcode, const char *path, const char *second,
		   const void *arguments, size_t size)
{
	const char *name = path_last_name(path);
	AUTO_BUFFER struct buffer names = {};
	struct fuse_entry_out folder;

	buffer_append(&names, name, strlen(name) + 1);
	if (second)
		buffer_append(&names, second, strlen(second) + 1);
	return find_folder(task, path, &folder)
		       ?: call(task->guest, opcode, folder.nodeid, arguments, size, names.data,
			       names.size);
}

/* Does not follow the last name. */
static int find_itself(struct task *task, const char *path, struct fuse_entry_out *entry)
{
	int error = call_at(task, FUSE_LOOKUP, path, NULL, "", 0);

	memcpy(entry, reply_of(task->guest), sizeof(*entry));
	return error ?: entry->nodeid ? 0 : ENOENT;
}

struct file {
	struct guest *guest; /* NULL unless it is open */
	struct fuse_entry_out entry;
	struct fuse_open_out opened;
};

static void close_file(struct file *file)
{
	const struct fuse_release_in in = { .fh = file->opened.fh };

	if (file->guest)
		CALL(file->guest, S_ISDIR(file->entry.attr.mode) ? FUSE_RELEASEDIR : FUSE_RELEASE,
		     file->entry.nodeid, in);
}

#define AUTO_FILE CLEANUP(close_file) struct file

static int open_once(struct task *task, const char *path, uint32_t flags, struct file *file)
{
	const struct fuse_create_in create = { .flags = flags, .mode = S_IFREG | 0644 };
	const struct fuse_open_in open = { .flags = flags & ~(uint32_t)O_CREAT };
	const char *reply = reply_of(task->guest);
	AUTO_FREE char *real = resolve(task, path);
	int error = real ? look_up(task->guest, real, &file->entry) : ELOOP;

	if (real && error == ENOENT && flags & O_CREAT) {
		error = call_at(task, FUSE_CREATE, real, NULL, &create, sizeof(create));
		memcpy(&file->entry, reply, sizeof(file->entry));
		reply += sizeof(file->entry);
	} else if (!error && S_ISDIR(file->entry.attr.mode) != !!(flags & O_DIRECTORY)) {
		error = flags & O_DIRECTORY ? ENOTDIR : EISDIR;
	} else if (!error) {
		error = CALL(task->guest, flags & O_DIRECTORY ? FUSE_OPENDIR : FUSE_OPEN,
			     file->entry.nodeid, open);
	}
	memcpy(&file->opened, reply, sizeof(file->opened));
	file->guest = error ? NULL : task->guest;
	return error;
}

/* Linux tries once more after ESTALE, and the file server counts on that. */
static int open_file(struct task *task, const char *path, uint32_t flags, struct file *file)
{
	int error = open_once(task, path, flags, file);

	return error == ESTALE ? open_once(task, path, flags, file) : error;
}

int files_read(struct task *task, const char *path, struct buffer *content)
{
	const struct strings *sent = &task->guest->files;
	AUTO_FILE file = {};

	for (size_t i = sent->count; i > 0; i -= 2)
		if (equal(sent->items[i - 2], path)) {
			buffer_append(content, sent->items[i - 1], strlen(sent->items[i - 1]));
			return 0;
		}

	int error = open_file(task, path, O_RDONLY, &file);

	for (struct fuse_read_in in = { file.opened.fh, 0, PIECE_SIZE }; !error;
	     in.offset += reply_size(task->guest)) {
		error = CALL(task->guest, FUSE_READ, file.entry.nodeid, in);
		buffer_append(content, reply_of(task->guest), reply_size(task->guest));
		if (reply_size(task->guest) == 0)
			break;
	}
	return error;
}

int files_write(struct task *task, const char *path, int flags, const void *data, size_t size)
{
	const struct fuse_setattr_in empty = { .valid = FATTR_SIZE };
	const struct fuse_write_out *out = reply_of(task->guest);
	AUTO_FILE file = {};
	int error = open_file(task, path, O_WRONLY | O_CREAT | (flags & O_APPEND), &file);
	uint64_t start = flags & O_APPEND ? file.entry.attr.size : 0;

	if (!error && flags & O_TRUNC && file.entry.attr.size > 0)
		error = CALL(task->guest, FUSE_SETATTR, file.entry.nodeid, empty);
	for (size_t done = 0; !error && done < size; done += out->size) {
		const struct fuse_write_in in = { file.opened.fh, start + done,
						  (uint32_t)MIN(size - done, PIECE_SIZE) };

		error = call(task->guest, FUSE_WRITE, file.entry.nodeid, &in, sizeof(in),
			     (const char *)data + done, in.size);
	}
	return error;
}

int files_list(struct task *task, const char *path, struct strings *names)
{
	const char *reply = reply_of(task->guest);
	AUTO_FILE folder = {};
	int error = open_file(task, path, O_RDONLY | O_DIRECTORY, &folder);

	for (struct fuse_read_in in = { folder.opened.fh, 0, PIECE_SIZE }; !error;) {
		error = CALL(task->guest, FUSE_READDIR, folder.entry.nodeid, in);
		if (reply_size(task->guest) == 0)
			break;
		for (size_t at = 0; at < reply_size(task->guest);) {
			const struct fuse_dirent *entry = (const void *)(reply + at);
			AUTO_FREE char *name = xstrndup(entry->name, entry->namelen);

			if (!equal(name, ".") && !equal(name, ".."))
				strings_add(names, name);
			in.offset = entry->off;
			at += FUSE_DIRENT_SIZE(entry);
		}
	}
	return error;
}

int files_read_link(struct task *task, const char *path, struct buffer *target)
{
	struct fuse_entry_out entry;
	int error = find_itself(task, path, &entry)
			    ?: call(task->guest, FUSE_READLINK, entry.nodeid, "", 0, "", 0);

	buffer_append(target, reply_of(task->guest), error ? 0 : reply_size(task->guest));
	return error;
}

int files_change(struct task *task, const char *path, struct fuse_setattr_in changes)
{
	struct fuse_entry_out entry;

	return files_find(task, path, &entry)
		       ?: CALL(task->guest, FUSE_SETATTR, entry.nodeid, changes);
}

int files_set_xattr(struct task *task, const char *path, const char *name, const char *value)
{
	const struct fuse_setxattr_in in = { (uint32_t)strlen(value ?: "") };
	AUTO_FREE char *both = xformat("%s%c%s", name, '\0', value ?: "");
	struct fuse_entry_out entry;

	return files_find(task, path, &entry)
		       ?: call(task->guest, value ? FUSE_SETXATTR : FUSE_REMOVEXATTR, entry.nodeid,
			       &in, value ? FUSE_COMPAT_SETXATTR_IN_SIZE : 0, both,
			       strlen(name) + 1 + in.size);
}

int files_make_folder(struct task *task, const char *path)
{
	const struct fuse_mkdir_in in = { .mode = 0755 };

	return call_at(task, FUSE_MKDIR, path, NULL, &in, sizeof(in));
}

int files_symlink(struct task *task, const char *target, const char *path)
{
	return call_at(task, FUSE_SYMLINK, path, target, "", 0);
}

int files_link(struct task *task, const char *from, const char *to)
{
	struct fuse_entry_out old;

	return find_itself(task, from, &old)
		       ?: call_at(task, FUSE_LINK, to, NULL, &(struct fuse_link_in){ old.nodeid },
				  sizeof(struct fuse_link_in));
}

int files_rename(struct task *task, const char *from, const char *to, uint32_t flags)
{
	struct fuse_entry_out old, folder;

	return find_itself(task, from, &old)
		       ?: find_folder(task, to, &folder)
		       ?: call_at(task, FUSE_RENAME2, from, path_last_name(to),
				  &(struct fuse_rename2_in){ folder.nodeid, flags },
				  sizeof(struct fuse_rename2_in));
}

int files_remove(struct task *task, const char *path, uint32_t opcode)
{
	struct fuse_entry_out entry;

	return find_itself(task, path, &entry) ?: call_at(task, opcode, path, NULL, "", 0);
}
