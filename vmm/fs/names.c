/*
 * Operations on names. Outside a copy a missing name is never cached, so a file that the host adds
 * shows at once.
 */
#include <fcntl.h>
#include <stdio.h>

#include "vmm/fs/request.h"

/*
 * Opens the place where the guest's name is stored. In a package, a protected name is stored with a
 * suffix, unless the host has put a file there under the name itself. Sets `*hidden` if given.
 */
static int open_stored(struct file_server *server, const struct node *folder, const char *name,
		       struct place *place, bool *hidden)
{
	int error = place_open(&server->nodes, folder, name, place);

	if (error)
		return error;

	AUTO_SUBJECT subject = guard_subject(&server->guard, place->path);

	if (subject.info.escapes && place_stat(place) == -ENOENT) {
		AUTO_FREE char *escaped = xformat("%s" ESCAPE_SUFFIX, name);

		error = place_open(&server->nodes, folder, escaped, place);
		if (error)
			return error;
		subject_free(&subject);
		subject = guard_subject(&server->guard, place->path);
	}
	if (hidden)
		*hidden = subject.info.hidden;
	return 0;
}

static int open_named(struct request *request, struct place *place)
{
	return open_stored(request->server, request->node, request->name, place, NULL);
}

static int reply_entry(struct request *request, struct node *node, const struct stat *status)
{
	struct fuse_entry_out out = describe(request->server, node, status);

	if (node->type == S_IFDIR && !is_in_copy(request->server, node))
		watcher_add(&request->server->watcher, node);
	return reply(request, &out, sizeof(out));
}

/* git may see a name that others do not. */
static int reply_missing(struct request *request)
{
	const struct fuse_entry_out none = { .entry_valid = COPY_CACHE_SECONDS };
	bool is_lasting = request->header.opcode == FUSE_LOOKUP &&
			  is_in_copy(request->server, request->node) &&
			  LIST_EMPTY(&request->node->shadows);

	return is_lasting ? reply(request, &none, sizeof(none)) : -ENOENT;
}

int handle_lookup(struct request *request)
{
	struct nodes *nodes = &request->server->nodes;
	bool hidden = false;
	AUTO_PLACE(place);
	int error = open_stored(request->server, request->node, request->name, &place, &hidden);

	if (error)
		return error;
	error = hidden ? -ENOENT : place_stat(&place);
	if (error == -ENOENT)
		node_set_name(nodes, request->node, place.name, NULL);
	if (error)
		return error == -ENOENT ? reply_missing(request) : error;

	struct node *node = node_enter(nodes, request->node, place.name, &place.status);

	return node ? reply_entry(request, node, &place.status) : -ENOMEM;
}

int handle_readlink(struct request *request)
{
	char target[PATH_MAX];
	AUTO_PLACE(place);
	int length =
		place_find(&request->server->nodes, request->node, &place)
			?: or_errno(readlinkat(place.folder, place.name, target, sizeof(target)));

	return length < 0 ? length : reply(request, target, (size_t)length);
}

static int check_making(struct request *request, mode_t type, struct place *place)
{
	if (nodes_are_full(&request->server->nodes))
		return -ENOMEM;

	struct guard *guard = &request->server->guard;
	int answer =
		open_named(request, place) ?: guard_make(guard, place->path, type, request->second);

	if (answer < 0)
		return answer;

	int error = guard_spend(guard, place->path, GUARD_BLOCK)
			    ?: change_name(request->server, request->node, place);

	return error ?: answer;
}

/* A new file is empty, which needs no vetting. */
static int begin_making(struct request *request, mode_t type, struct place *place)
{
	int answer = check_making(request, type, place);

	return answer == GUARD_VETTED ? 0 : answer;
}

/* The inode number may be that of a file that the host deleted, so the old node must go first. */
static struct node *enter_new(struct request *request, const struct place *place)
{
	struct nodes *nodes = &request->server->nodes;

	node_set_name(nodes, request->node, place->name, NULL);

	struct node *node = node_enter(nodes, request->node, place->name, &place->status);

	set_owner(request->server, node, request->header.uid, request->header.gid);
	return node;
}

/* `result` is that of the system call that made it. */
static int finish_making(struct request *request, struct place *place, int result)
{
	int error = or_errno(result) ?: place_stat(place);

	return error ?: reply_entry(request, enter_new(request, place), &place->status);
}

int handle_create(struct request *request)
{
	struct descriptors *descriptors = &request->server->descriptors;
	AUTO_PLACE(place);
	int error = begin_making(request, S_IFREG, &place) ?: descriptors_make_room(descriptors);

	if (error)
		return error;

	bool write = (request->create.flags & O_ACCMODE) != O_RDONLY;
	AUTO_CLOSE int fd = openat(place.folder, place.name,
				   (write ? O_RDWR : O_RDONLY) | O_CREAT | O_EXCL | O_CLOEXEC,
				   request->create.mode & ACCESSPERMS);

	/* The host made it since the guest looked. The guest will look again, and open it. */
	if (fd < 0 && errno == EEXIST && !(request->create.flags & O_EXCL))
		return -ESTALE;
	if (fd < 0 || fstat(fd, &place.status) < 0)
		return -errno;

	struct node *node = enter_new(request, &place);
	struct fuse_open_out out = content_opened(request->server, node, request->create.flags);

	descriptor_set(descriptors, node, take_fd(&fd), write);
	return reply_entry(request, node, &place.status) ?: reply(request, &out, sizeof(out));
}

int handle_mknod(struct request *request)
{
	mode_t mode = request->mknod.mode & (S_IFMT | ACCESSPERMS);
	AUTO_PLACE(place);

	if (!S_ISREG(mode) && !S_ISFIFO(mode) && !S_ISSOCK(mode))
		return -EPERM;
	return begin_making(request, mode, &place)
		       ?: finish_making(request, &place,
					mknodat(place.folder, place.name, mode, 0));
}

int handle_mkdir(struct request *request)
{
	mode_t mode = request->mkdir.mode & (ACCESSPERMS | S_ISVTX);
	AUTO_PLACE(place);

	return begin_making(request, S_IFDIR, &place)
		       ?: finish_making(request, &place, mkdirat(place.folder, place.name, mode));
}

int handle_symlink(struct request *request)
{
	AUTO_PLACE(place);

	return begin_making(request, S_IFLNK, &place)
		       ?: finish_making(request, &place,
					symlinkat(request->second, place.folder, place.name));
}

int handle_link(struct request *request)
{
	struct file_server *server = request->server;
	struct node *node = node_by_id(&server->nodes, request->link.oldnodeid);
	AUTO_PLACE(from);
	AUTO_PLACE(to);

	if (!node || node->type == S_IFDIR)
		return node ? -EPERM : -ESTALE;

	int error = guard_unvetted(&server->guard, to.path, check_making(request, node->type, &to));

	if (!error)
		error = guard_unvetted(&server->guard, from.path,
				       change_begin(server, node, &from, CHANGE_ATTRIBUTES));

	if (!error && from.folder < 0)
		error = -ENOENT;
	if (!error)
		error = or_errno(linkat(from.folder, from.name, to.folder, to.name, 0))
				?: place_stat(&to);
	if (error)
		return error;
	node->lookups++;
	node_set_name(&server->nodes, request->node, to.name, node);
	return reply_entry(request, node, &to.status);
}

/* A file that the guest has open cannot be found by name once it has lost it. */
static int hold_if_open(struct file_server *server, const struct node *folder, const char *name)
{
	struct node *node = node_by_name(&server->nodes, folder, name);
	int fd = node && node->opens > 0 ? descriptor_get(&server->descriptors, node, false) : 0;

	return fd >= 0 || fd == -ESTALE ? 0 : fd;
}

int handle_remove(struct request *request)
{
	struct file_server *server = request->server;
	int flags = request->header.opcode == FUSE_RMDIR ? AT_REMOVEDIR : 0;
	AUTO_PLACE(place);
	int error = open_named(request, &place) ?: place_stat(&place);

	if (!error)
		error = guard_remove(&server->guard, place.path, place.status.st_mode)
				?: hold_if_open(server, request->node, place.name);
	if (!error)
		error = change_name(server, request->node, &place)
				?: or_errno(unlinkat(place.folder, place.name, flags));
	if (error)
		return error;

	struct node *removed = node_by_name(&server->nodes, request->node, place.name);

	if (removed)
		shadow_drop_all(&server->git_view.shadows, &removed->shadows);
	node_set_name(&server->nodes, request->node, place.name, NULL);
	return 0;
}

static int check_rename(struct guard *guard, struct place *from, struct place *to, unsigned flags)
{
	int answer =
		place_stat(from) ?: guard_move(guard, from->path, to->path, from->status.st_mode);

	if (answer == GUARD_VETTED && flags == RENAME_NOREPLACE && place_stat(to) == 0)
		return -EEXIST;
	if (flags != RENAME_EXCHANGE)
		return answer;
	answer = guard_unvetted(guard, to->path, answer) ?: place_stat(to);
	return answer
		       ?: guard_unvetted(
				  guard, from->path,
				  guard_move(guard, to->path, from->path, to->status.st_mode));
}

/* The guard has filled in the status of `from`, and for an exchange that of `to`. */
static int keep_moved(struct request *request, const struct node *folder, struct place *from,
		      struct place *to)
{
	struct file_server *server = request->server;
	int error = change_name(server, request->node, from) ?: change_name(server, folder, to);

	if (!error && S_ISDIR(from->status.st_mode))
		error = journal_before_move(&server->journal, from->path, to->path);
	if (!error && request->rename.flags == RENAME_EXCHANGE && S_ISDIR(to->status.st_mode))
		error = journal_before_move(&server->journal, to->path, from->path);
	return error;
}

int handle_rename(struct request *request)
{
	struct file_server *server = request->server;
	struct node *folder = node_by_id(&server->nodes, request->rename.newdir);
	unsigned flags = request->rename.flags;
	AUTO_PLACE(from);
	AUTO_PLACE(to);

	if (!folder)
		return -ESTALE;
	/* RENAME_WHITEOUT would make a device node. */
	if (flags != 0 && flags != RENAME_NOREPLACE && flags != RENAME_EXCHANGE)
		return -EINVAL;

	int error = open_named(request, &from)
			    ?: open_stored(server, folder, request->second, &to, NULL);
	int answer = error ?: check_rename(&server->guard, &from, &to, flags);

	error = answer < 0 ? answer : hold_if_open(server, folder, to.name);
	error = error ?: keep_moved(request, folder, &from, &to);
	if (!error && answer == GUARD_VETTED)
		error = hold_if_open(server, request->node, from.name)
				?: change_by_rename(server, &from, &to);
	else if (!error)
		error = or_errno(renameat2(from.folder, from.name, to.folder, to.name, flags));
	/* Between two links to one file, rename succeeds and does nothing. */
	if (!error && (flags == RENAME_EXCHANGE || place_stat(&from) < 0))
		node_move(&server->nodes, request->node, from.name, folder, to.name,
			  flags == RENAME_EXCHANGE);
	return error;
}
