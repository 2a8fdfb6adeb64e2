/*
 * The gate before any change to an existing file. It is passed for each request and not once at
 * open, because the host may rename a file, or link it, while the guest holds it.
 *
 * A file with names that the guest did not give it may also be a protected file, or one outside
 * the workspace, as in pnpm's store. So the guest's name gets a copy first.
 */
#include <fcntl.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/sendfile.h>

#include "vmm/fs/request.h"

static nlink_t count_own_names(struct nodes *nodes, const struct node *node)
{
	const struct name *name;
	nlink_t count = 0;

	LIST_FOREACH(name, &node->names, aliases) {
		AUTO_PLACE(place);

		if (!place_open(nodes, name->folder, name->text, &place) && !place_stat(&place) &&
		    node_is_file(node, &place.status))
			count++;
	}
	return count;
}

static int copy_file(int from, int to, struct stat *status)
{
	const struct timespec times[] = { status->st_atim, status->st_mtim };
	off_t offset = 0;
	ssize_t copied;

	while ((copied = sendfile(to, from, &offset, GIB)) > 0)
		;
	if (copied < 0 || fchmod(to, status->st_mode & ACCESSPERMS) < 0 || futimens(to, times) < 0)
		return -errno;
	return or_errno(fstat(to, status));
}

static int replace_with_copy(struct file_server *server, struct node *node, struct place *place)
{
	int original =
		node->type == S_IFREG ? descriptor_get(&server->descriptors, node, false) : -EPERM;
	char temporary[32];
	uint64_t random;

	if (original < 0)
		return original;
	if (getrandom(&random, sizeof(random), 0) < 0)
		return -errno;
	snprintf(temporary, sizeof(temporary), ".hutch-%016llx", (unsigned long long)random);

	AUTO_CLOSE int copy =
		openat(place->folder, temporary, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (copy < 0)
		return -errno;

	int error =
		copy_file(original, copy, &place->status)
			?: or_errno(renameat(place->folder, temporary, place->folder, place->name));

	if (error) {
		unlinkat(place->folder, temporary, 0);
		return error;
	}
	node->device = place->status.st_dev;
	node->inode = place->status.st_ino;
	node->told.changed = place->status.st_ctim;
	/* Opened for writing, the copy could not be executed on the host while a reader holds it.
	 */
	if (node->writers > 0)
		descriptor_set(&server->descriptors, node, take_fd(&copy), true);
	else
		descriptor_close(&server->descriptors, node);
	return 0;
}

int change_begin(struct file_server *server, struct node *node, struct place *place)
{
	int error = place_find(&server->nodes, node, place);

	if (error == -ESTALE && node->fd >= 0 && fstat(node->fd, &place->status) == 0 &&
	    place->status.st_nlink == 0) {
		place_close(place);
		return 0;
	}
	error = error ?: guard_file(&server->guard, place);
	if (error || node->type == S_IFDIR || place->status.st_nlink == 1 ||
	    place->status.st_nlink == count_own_names(&server->nodes, node))
		return error;
	return replace_with_copy(server, node, place);
}
