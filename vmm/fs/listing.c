/* Reading folders. The offsets are the host's own, so nothing is kept between requests. */
#include <dirent.h>
#include <fcntl.h>

#include "vmm/fs/request.h"

/* Without a node, the guest just looks the name up later. */
static struct fuse_entry_out look_up(struct request *request, int folder, const char *name)
{
	struct stat status;

	if (equal(name, ".") || equal(name, "..") ||
	    fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return (struct fuse_entry_out){};

	struct node *node = node_enter(&request->server->nodes, request->node, name, &status);

	return node ? describe(request->server, node, &status) : (struct fuse_entry_out){};
}

/* False if the entry does not fit in `*room`. */
static bool add_entry(struct request *request, int folder, const struct dirent64 *entry,
		      size_t *room)
{
	static const char padding[sizeof(uint64_t)];
	bool plus = request->header.opcode == FUSE_READDIRPLUS;
	struct fuse_dirent out = {
		.ino = entry->d_ino,
		.off = (uint64_t)entry->d_off,
		.namelen = (uint32_t)strlen(entry->d_name),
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
	reply(request, entry->d_name, out.namelen);
	reply(request, padding, plain_size - FUSE_NAME_OFFSET - out.namelen);
	return true;
}

int handle_readdir(struct request *request)
{
	_Alignas(struct dirent64) char entries[4 * KIB];
	size_t room = MIN(request->read.size, request->out->size);

	if (request->node->opens == 0 || request->node->type != S_IFDIR)
		return -EBADF;

	int folder = descriptor_get(&request->server->descriptors, request->node, false);

	if (folder < 0)
		return folder;
	if (lseek(folder, (off_t)request->read.offset, SEEK_SET) < 0)
		return -errno;

	ssize_t size = getdents64(folder, entries, sizeof(entries));

	for (ssize_t at = 0; at < size;) {
		const struct dirent64 *entry = (const struct dirent64 *)(entries + at);

		if (!add_entry(request, folder, entry, &room))
			break;
		at += entry->d_reclen;
	}
	return size < 0 ? -errno : 0;
}
