/*
 * The gate before any change to an existing file. It is passed for each request and not once at
 * open, because the host may rename a file, or link it, while the guest holds it.
 *
 * A file with names that the guest did not give it may also be a protected file, or one outside
 * the workspace, as in pnpm's store. So the guest's name gets a copy first.
 *
 * A file whose content is vetted is never written in place. Its whole new content is judged, and
 * then goes into a fresh inode that takes over the name.
 */
#include <fcntl.h>
#include <stdio.h>
#include <sys/random.h>

#include "base/disk.h"
#include "base/io.h"
#include "vmm/fs/request.h"
#include "workspace/git/config.h"
#include "workspace/git/vet.h"
#include "workspace/xattrs.h"

/* A name may have become special since the guest made it, as config does in a bare repository. */
static nlink_t count_own_names(struct file_server *server, const struct node *node)
{
	const struct name *name;
	nlink_t count = 0;

	LIST_FOREACH(name, &node->names, aliases) {
		AUTO_PLACE(place);

		if (place_open(&server->nodes, name->folder, name->text, &place) ||
		    place_stat(&place) || !node_is_file(node, &place.status))
			continue;

		AUTO_SUBJECT subject = guard_subject(&server->guard, place.path);

		count += !zone_is_protected(path_info_zone(&subject.info, node->type)) &&
			 !repository_vets(&subject, node->type);
	}
	return count;
}

static int copy_file(int from, int to, const struct stat *status)
{
	const struct timespec times[] = { status->st_atim, status->st_mtim };

	return disk_copy_range(from, 0, to, 0, (uint64_t)status->st_size)
		       ? or_errno(futimens(to, times))
		       : -errno;
}

/*
 * Puts a new file at `place`, with `content`, or if that is NULL as a copy of `original`. Takes the
 * mode from the status in `place`, and then fills that in. It has the locks and extended attributes
 * of `node`, unless that is NULL. Returns a descriptor.
 */
static int replace_file(struct file_server *server, const struct node *node, struct place *place,
			int original, const struct buffer *content)
{
	AUTO_BUFFER struct buffer xattrs = {};
	char temporary[32];
	uint64_t random;

	if (getrandom(&random, sizeof(random), 0) < 0)
		return -errno;
	snprintf(temporary, sizeof(temporary), ".hutch-%016llx", (unsigned long long)random);

	/* If this process is killed meanwhile, an undo removes the temporary file. */
	AUTO_FREE char *path =
		xformat("%.*s%s", (int)(place->name - place->path), place->path, temporary);
	int error =
		journal_before(&server->journal, place->folder, place->path, NULL, CHANGE_NAME)
			?: journal_before(&server->journal, place->folder, path, NULL, CHANGE_NAME);

	if (error)
		return error;

	AUTO_CLOSE int fd =
		openat(place->folder, temporary, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0)
		return -errno;
	error = content ? 0 : copy_file(original, fd, &place->status);
	if (content && !write_all(fd, content->data, content->size))
		error = -errno;
	if (!error && node && xattrs_read(original, &xattrs) && !xattrs_write(fd, &xattrs))
		error = -errno;
	if (!error && node)
		error = lock_copy(node, fd);
	if (!error && (fchmod(fd, place->status.st_mode & ACCESSPERMS) < 0 ||
		       renameat(place->folder, temporary, place->folder, place->name) < 0 ||
		       fstat(fd, &place->status) < 0))
		error = -errno;
	if (error)
		unlinkat(place->folder, temporary, 0);
	return error ?: take_fd(&fd);
}

static int replace_node(struct file_server *server, struct node *node, struct place *place,
			const struct buffer *content)
{
	int original =
		node->type == S_IFREG ? descriptor_get(&server->descriptors, node, false) : -EPERM;
	int fd = original < 0 ? original : replace_file(server, node, place, original, content);

	if (fd >= 0) {
		node->device = place->status.st_dev;
		node->inode = place->status.st_ino;
		node->told.changed = place->status.st_ctim;
		lock_move(node, fd);
		descriptor_set(&server->descriptors, node, fd, true);
	}
	/* Held open for writing, the file could not be executed on the host. */
	if (node->writers == 0)
		descriptor_close(&server->descriptors, node);
	return MIN(fd, 0);
}

/* The change shows under each name that the guest has given the file. */
int change_keep(struct file_server *server, const struct node *node, const struct place *place,
		enum change_kind kind)
{
	const struct name *name;

	if (place->folder < 0 || kind == CHANGE_NOTHING)
		return 0;

	int error =
		journal_before(&server->journal, place->folder, place->path, &place->status, kind);

	if (node->type == S_IFDIR || place->status.st_nlink == 1)
		return error;
	LIST_FOREACH(name, &node->names, aliases) {
		AUTO_PLACE(other);

		if (!error && !place_open(&server->nodes, name->folder, name->text, &other) &&
		    !place_stat(&other) && node_is_file(node, &other.status))
			error = journal_before(&server->journal, other.folder, other.path,
					       &other.status, kind);
	}
	return error;
}

int change_name(struct file_server *server, const struct node *folder, struct place *place)
{
	const struct node *node = node_by_name(&server->nodes, folder, place->name);

	/* A link would keep the file alive, and only a deleted file can be written without a name.
	 */
	return journal_before(&server->journal, place->folder, place->path, NULL,
			      node && node->writers > 0 ? CHANGE_CONTENT : CHANGE_NAME);
}

static bool is_deleted(const struct node *node, struct stat *status)
{
	return node->fd >= 0 && fstat(node->fd, status) == 0 && status->st_nlink == 0;
}

static bool has_only_own_names(struct file_server *server, const struct node *node,
			       const struct stat *status)
{
	return node->type == S_IFDIR || status->st_nlink == 1 ||
	       status->st_nlink == count_own_names(server, node);
}

bool change_is_allowed(struct file_server *server, const struct node *node)
{
	AUTO_PLACE(place);

	if (place_find(&server->nodes, node, &place) < 0)
		return node->writers > 0 && is_deleted(node, &place.status);
	return guard_allows_file(&server->guard, place.path, node->type) &&
	       has_only_own_names(server, node, &place.status);
}

int change_begin(struct file_server *server, struct node *node, struct place *place,
		 enum change_kind kind)
{
	int answer = place_find(&server->nodes, node, place);

	if (answer == -ESTALE && is_deleted(node, &place->status)) {
		place_close(place);
		return 0;
	}
	answer = answer ?: guard_file(&server->guard, place->path, place->status.st_mode);
	if (answer < 0)
		return answer;
	if (has_only_own_names(server, node, &place->status))
		return change_keep(server, node, place, kind) ?: answer;

	int error = guard_spend(&server->guard, place->path, (uint64_t)place->status.st_size)
			    ?: replace_node(server, node, place, NULL);

	return error ?: answer;
}

static int read_place(const struct place *place, struct buffer *content)
{
	AUTO_CLOSE int fd = openat(place->folder, place->name,
				   O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	return fd >= 0 && read_to_end(fd, GIT_CONFIG_LIMIT, content) ? 0 : -errno;
}

int change_vetted(struct file_server *server, struct node *node, struct place *place,
		  uint64_t offset, struct span *data)
{
	AUTO_BUFFER struct buffer content = {};

	buffer_append(&content, "", 0);

	int error = read_place(place, &content);

	if (offset == CHANGE_AT_END)
		offset = content.size;
	if (error || offset > GIT_CONFIG_LIMIT ||
	    offset + (data ? data->size : 0) > GIT_CONFIG_LIMIT)
		return error ?: -EFBIG;
	while (content.size < offset + (data ? data->size : 0))
		buffer_append(&content, "", 1);
	if (data)
		span_read(data, content.data + offset, data->size);
	else
		content.data[content.size = offset] = '\0';
	return guard_content(&server->guard, place->path, &content)
		       ?: replace_node(server, node, place, &content);
}

int change_by_rename(struct file_server *server, const struct place *from, struct place *to)
{
	AUTO_BUFFER struct buffer content = {};
	int error = read_place(from, &content) ?: guard_content(&server->guard, to->path, &content);

	to->status.st_mode = from->status.st_mode;

	AUTO_CLOSE int fd = error ?: replace_file(server, NULL, to, -1, &content);

	return fd < 0 ? fd : or_errno(unlinkat(from->folder, from->name, 0));
}
