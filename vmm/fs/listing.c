/*
 * Reading folders. The offsets are the host's own, so nothing is kept between requests.
 *
 * btrfs numbers entries as they are made, and ends a listing with those that were there at its
 * last seek. Each request seeks, so a program that adds files as it lists would never finish.
 * There the guest's offsets also carry the number of the entry that was last at the start.
 */
#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/statfs.h>

#include "vmm/fs/request.h"

#define NUMBER_BITS 30
#define NUMBER_END (BIT(NUMBER_BITS) - 1)
#define CARRIES_LAST BIT(2 * NUMBER_BITS)

#define FOR_EACH_DIRENT(entry, start, size)                          \
	for (const struct dirent64 *(entry) = (const void *)(start); \
	     (const char *)(entry) < (start) + (size);               \
	     (entry) = (const void *)((const char *)(entry) + (entry)->d_reclen))

static bool is_on_btrfs(struct file_server *server, const struct node *node, int fd)
{
	struct statfs status;

	if (node->device != server->listed.device && fstatfs(fd, &status) == 0) {
		server->listed.device = node->device;
		server->listed.is_btrfs = status.f_type == BTRFS_SUPER_MAGIC;
	}
	return node->device == server->listed.device && server->listed.is_btrfs;
}

/* 0 if it is too large to carry. An entry's d_off is the number of the next, or else INT_MAX. */
static uint64_t find_last_number(int fd)
{
	_Alignas(struct dirent64) char entries[32 * KIB];
	uint64_t last = 0;
	ssize_t size = lseek(fd, 0, SEEK_SET);

	while (size >= 0 && (size = getdents64(fd, entries, sizeof(entries))) > 0)
		FOR_EACH_DIRENT(entry, entries, size)
			last = entry->d_off == INT_MAX ? last : MAX(last, (uint64_t)entry->d_off);
	return size == 0 && last < NUMBER_END ? last : 0;
}

static uint64_t offset_after(const struct dirent64 *entry, uint64_t last)
{
	uint64_t next = (uint64_t)entry->d_off;

	return last ? CARRIES_LAST | last << NUMBER_BITS | (next > last ? NUMBER_END : next) : next;
}

/* Without a node, the guest just looks the name up later. */
static struct fuse_entry_out look_up(struct request *request, int folder, const char *name)
{
	struct stat status;

	if (equal(name, ".") || equal(name, "..") ||
	    fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return (struct fuse_entry_out){};

	struct node *node = node_enter(&request->server->nodes, request->node, name, &status);

	if (node && node->type == S_IFDIR && !is_in_copy(request->server, node))
		watcher_add(&request->server->watcher, node);
	return node ? describe(request->server, node, &status) : (struct fuse_entry_out){};
}

/* The name that the guest knows an entry by, to be freed; NULL if it is hidden. */
static char *shown_name(struct guard *guard, const struct subject *folder, const char *stored)
{
	if (equal(stored, ".") || equal(stored, ".."))
		return xstrdup(stored);
	if (ends_with(stored, ESCAPE_SUFFIX)) {
		AUTO_FREE char *plain = xstrndup(stored, strlen(stored) - strlen(ESCAPE_SUFFIX));
		AUTO_SUBJECT original = guard_child(guard, folder, plain);

		if (original.info.escapes)
			return xstrdup(plain);
	}

	AUTO_SUBJECT entry = guard_child(guard, folder, stored);

	return entry.info.hidden ? NULL : xstrdup(stored);
}

/* False if the entry does not fit in `*room`. */
static bool add_entry(struct request *request, int folder, const struct dirent64 *entry,
		      const char *name, uint64_t last, size_t *room)
{
	static const char padding[sizeof(uint64_t)];
	bool plus = request->header.opcode == FUSE_READDIRPLUS;
	struct fuse_dirent out = {
		.ino = inode_number(request->server, request->node->device, entry->d_ino),
		.off = offset_after(entry, last),
		.namelen = (uint32_t)strlen(name),
		.type = entry->d_type,
	};
	size_t plain_size = FUSE_DIRENT_SIZE(&out);
	size_t size = plain_size + (plus ? sizeof(struct fuse_entry_out) : 0);

	if (size > *room)
		return false;
	*room -= size;
	if (plus) {
		struct fuse_entry_out attributes = look_up(request, folder, entry->d_name);

		reply(request, &attributes, sizeof(attributes));
	}
	reply(request, &out, FUSE_NAME_OFFSET);
	reply(request, name, out.namelen);
	reply(request, padding, plain_size - FUSE_NAME_OFFSET - out.namelen);
	return true;
}

/* An empty reply means the end, so this reads on until it has an entry that is not hidden. */
static int list(struct request *request, int fd, const struct subject *folder, uint64_t last)
{
	_Alignas(struct dirent64) char entries[4 * KIB];
	size_t whole = MIN(request->read.size, request->out->size), room = whole;
	ssize_t size = 0;

	while (room == whole && (size = getdents64(fd, entries, sizeof(entries))) > 0)
		FOR_EACH_DIRENT(entry, entries, size) {
			AUTO_FREE char *name =
				shown_name(&request->server->guard, folder, entry->d_name);

			if ((name && !add_entry(request, fd, entry, name, last, &room)) ||
			    (last && (uint64_t)entry->d_off > last))
				return 0;
		}
	return size < 0 ? -errno : 0;
}

int handle_readdir(struct request *request)
{
	struct file_server *server = request->server;
	char path[SHARED_PATH_MAX];

	if (request->node->opens == 0 || request->node->type != S_IFDIR)
		return -EBADF;

	int error = node_path(request->node, path);
	int fd = error < 0 ? error : descriptor_get(&server->descriptors, request->node, false);

	if (fd < 0)
		return fd;

	uint64_t offset = request->read.offset, last = 0;
	bool is_numbered = is_on_btrfs(server, request->node, fd);

	if (is_numbered && offset == 0) {
		last = find_last_number(fd);
	} else if (is_numbered && offset >> 2 * NUMBER_BITS == 1) {
		last = offset >> NUMBER_BITS & NUMBER_END;
		offset &= NUMBER_END;
	}
	if (last && offset > last)
		return 0;
	if (lseek(fd, (off_t)offset, SEEK_SET) < 0)
		return -errno;

	AUTO_SUBJECT folder = guard_subject(&server->guard, path);

	return list(request, fd, &folder, last);
}
