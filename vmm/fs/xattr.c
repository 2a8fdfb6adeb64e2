/*
 * Extended attributes. The guest sees those under "user.", and the others are not supported: one
 * ENOSYS would turn them all off.
 */
#include <linux/limits.h>
#include <sys/xattr.h>

#include "vmm/fs/request.h"
#include "workspace/xattrs.h"

enum {
	ENTRY_LIMIT = XATTR_NAME_MAX + 1 + XATTR_SIZE_MAX
};

/* The rest of the request must be a name, and then a value of that size. */
static int read_entry(struct request *request, uint32_t value_size, struct buffer *entry)
{
	size_t size = request->in->size;

	if (size > ENTRY_LIMIT)
		return -E2BIG;
	*entry = (struct buffer){ xalloc(size + 1), size, size + 1 };
	span_read(request->in, entry->data, size);
	if (strlen(entry->data) + 1 + value_size != size)
		return -EINVAL;
	return after_prefix(entry->data, XATTR_NAMESPACE) ? 0 : -EOPNOTSUPP;
}

static bool may_have_any(const struct node *node)
{
	return node->type == S_IFREG || node->type == S_IFDIR;
}

static int finish(struct request *request, int result)
{
	if (request->node->opens == 0)
		descriptor_close(&request->server->descriptors, request->node);
	return result;
}

/* Without any room, the guest asks only for the size. */
static int reply_sized(struct request *request, const char *data, size_t size)
{
	const struct fuse_getxattr_out out = { (uint32_t)size };

	if (request->getxattr.size == 0)
		return reply(request, &out, sizeof(out));
	return size > request->getxattr.size ? -ERANGE : reply(request, data, size);
}

int handle_getxattr(struct request *request)
{
	AUTO_BUFFER struct buffer name = {};
	int error = read_entry(request, 0, &name);

	if (error || !may_have_any(request->node))
		return error ?: -ENODATA;

	AUTO_FREE char *value = xresize(NULL, XATTR_SIZE_MAX, 1);
	int fd = descriptor_get(&request->server->descriptors, request->node, false);
	int size = fd < 0 ? fd : or_errno(fgetxattr(fd, name.data, value, XATTR_SIZE_MAX));

	return finish(request, size < 0 ? size : reply_sized(request, value, (size_t)size));
}

/* ls asks this of every file, so one that cannot be opened simply has none. */
int handle_listxattr(struct request *request)
{
	AUTO_FREE char *names = xresize(NULL, XATTR_LIST_MAX, 1);
	AUTO_BUFFER struct buffer shown = {};
	int fd = descriptor_get(&request->server->descriptors, request->node, false);
	int size = fd < 0 ? fd : or_errno(flistxattr(fd, names, XATTR_LIST_MAX));

	if (size < 0 && size != -ENXIO && size != -EACCES && size != -EOPNOTSUPP)
		return finish(request, size);
	for (const char *name = names; name - names < size; name += strlen(name) + 1)
		if (after_prefix(name, XATTR_NAMESPACE))
			buffer_append(&shown, name, strlen(name) + 1);
	return finish(request, reply_sized(request, shown.data ?: "", shown.size));
}

/* All of a file's must fit in a set, or they could not be kept. */
static int check_room(int fd, const struct buffer *entry, bool adds)
{
	AUTO_BUFFER struct buffer set = {};

	if (!xattrs_read(fd, &set))
		return -errno;

	ssize_t old = fgetxattr(fd, entry->data, NULL, 0);
	size_t freed = old < 0 ? 0 : strlen(entry->data) + 1 + sizeof(uint32_t) + (size_t)old;

	return adds && set.size + entry->size + sizeof(uint32_t) > XATTRS_SIZE_LIMIT + freed
		       ? -ENOSPC
		       : 0;
}

/* Returns the file's descriptor. */
static int begin_change(struct request *request, const struct buffer *entry, bool adds)
{
	struct file_server *server = request->server;
	struct node *node = request->node;
	AUTO_PLACE(place);
	int error =
		may_have_any(node) ? change_begin(server, node, &place, CHANGE_NOTHING) : -EPERM;

	if (error >= 0)
		error = guard_xattr(&server->guard, place.path, entry->data)
				?: guard_spend(&server->guard, place.path,
					       adds ? GUARD_BLOCK + entry->size : 0);

	int fd = error ?: descriptor_get(&server->descriptors, node, false);

	if (fd < 0)
		return fd;
	return check_room(fd, entry, adds) ?: change_keep(server, node, &place, CHANGE_XATTRS) ?: fd;
}

int handle_setxattr(struct request *request)
{
	const struct fuse_setxattr_in *in = &request->setxattr;
	AUTO_BUFFER struct buffer entry = {};
	int fd = read_entry(request, in->size, &entry) ?: begin_change(request, &entry, true);

	if (fd < 0)
		return finish(request, fd);

	const char *value = entry.data + entry.size - in->size;

	return finish(request,
		      or_errno(fsetxattr(fd, entry.data, value, in->size, (int)in->flags)));
}

int handle_removexattr(struct request *request)
{
	AUTO_BUFFER struct buffer name = {};
	int fd = read_entry(request, 0, &name) ?: begin_change(request, &name, false);

	return finish(request, fd < 0 ? fd : or_errno(fremovexattr(fd, name.data)));
}
