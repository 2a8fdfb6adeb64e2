#include "vmm/fs/descriptor.h"

#include <fcntl.h>
#include <linux/fuse.h>

void descriptors_init(struct descriptors *descriptors, struct nodes *nodes, size_t limit)
{
	*descriptors = (struct descriptors){ .nodes = nodes, .limit = limit };
	TAILQ_INIT(&descriptors->recent);
}

void descriptor_close(struct descriptors *descriptors, struct node *node)
{
	if (node->fd < 0)
		return;
	TAILQ_REMOVE(&descriptors->recent, node, recent);
	descriptors->count--;
	close_fd(&node->fd);
}

int descriptors_make_room(struct descriptors *descriptors)
{
	struct node *node;

	if (descriptors->count < descriptors->limit)
		return 0;
	TAILQ_FOREACH(node, &descriptors->recent, recent)
		if (!LIST_EMPTY(&node->names)) {
			descriptor_close(descriptors, node);
			return 0;
		}
	return -ENFILE;
}

void descriptor_set(struct descriptors *descriptors, struct node *node, int fd, bool writes)
{
	descriptor_close(descriptors, node);
	node->fd = fd;
	node->fd_writes = writes;
	TAILQ_INSERT_TAIL(&descriptors->recent, node, recent);
	descriptors->count++;
}

static int open_by_name(struct descriptors *descriptors, struct node *node, bool write)
{
	AUTO_PLACE(place);
	int error = place_find(descriptors->nodes, node, &place);

	if (!error && node->fd < 0)
		error = descriptors_make_room(descriptors);
	if (error)
		return error;

	/* The name may lead elsewhere by now, so this must not wait on a FIFO, and is checked. */
	AUTO_CLOSE int fd = openat(place.folder, place.name,
				   (write ? O_RDWR : O_RDONLY) | O_NOFOLLOW | O_NONBLOCK |
					   O_NOCTTY | O_CLOEXEC);

	if (fd < 0 || fstat(fd, &place.status) < 0)
		return -errno;
	if (node->id != FUSE_ROOT_ID && !node_is_file(node, &place.status))
		return -ESTALE;
	descriptor_set(descriptors, node, take_fd(&fd), write);
	return node->fd;
}

int descriptor_get(struct descriptors *descriptors, struct node *node, bool write)
{
	write = write || node->writers > 0;
	if (node->type != S_IFREG && node->type != S_IFDIR)
		return -ENXIO;
	if (node->fd < 0 || (write && !node->fd_writes))
		return open_by_name(descriptors, node, write);
	TAILQ_REMOVE(&descriptors->recent, node, recent);
	TAILQ_INSERT_TAIL(&descriptors->recent, node, recent);
	return node->fd;
}
