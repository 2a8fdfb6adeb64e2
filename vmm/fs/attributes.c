/*
 * On the host every file belongs to the user. The guest's kernel checks permissions itself, so the
 * owners that it sets are remembered here and shown back to it.
 */
#include <fcntl.h>
#include <sys/vfs.h>

#include "vmm/fs/request.h"
#include "vmm/fs/sqlite.h"

struct stamp stamp_of(const struct stat *status)
{
	return (struct stamp){ status->st_size, status->st_ctim };
}

bool stamp_equal(struct stamp a, struct stamp b)
{
	return a.size == b.size && a.changed.tv_sec == b.changed.tv_sec &&
	       a.changed.tv_nsec == b.changed.tv_nsec;
}

uint64_t inode_number(const struct file_server *server, dev_t device, ino_t inode)
{
	return inode ^ (device ^ server->device) << 44;
}

bool is_in_copy(const struct file_server *server, const struct node *node)
{
	const struct sharing *sharing = server->settings.sharing;
	const struct name *top = *sharing->copy_folder ? LIST_FIRST(&node->names) : NULL;

	while (top && top->folder->id != FUSE_ROOT_ID)
		top = LIST_FIRST(&top->folder->names);
	FOR_EACH_OF(const struct share, share, sharing->shares, top ? sharing->count : 0)
		if (equal(share->name, top->text))
			return share->kind <= SHARE_GIT;
	return false;
}

static uint64_t cache_ms_of(struct file_server *server, const struct node *node,
			    const struct stat *status)
{
	const struct name *name = LIST_FIRST(&node->names);

	if (!name)
		return server->settings.cache_ms;
	/* The guest never looks up a mount's root again, so ESTALE cannot refresh such a file. */
	if (node->type == S_IFREG && name->folder->id == FUSE_ROOT_ID)
		return 0;
	if (node->type == S_IFREG && sqlite_is_journal(name->text))
		return 0;
	/* The next process to ask may be git, which gets another answer. */
	if (shadow_by_name(&server->git_view.shadows, &name->folder->shadows, name->text))
		return 0;
	/* A file with several names may change under another, which is another node. */
	if (is_in_copy(server, node) && (node->type == S_IFDIR || status->st_nlink == 1))
		return COPY_CACHE_SECONDS * UINT64_C(1000);
	return server->settings.cache_ms;
}

struct fuse_entry_out describe(struct file_server *server, struct node *node,
			       const struct stat *status)
{
	uint64_t cache_ms = cache_ms_of(server, node, status), seconds = cache_ms / 1000;
	uint32_t nanoseconds = (uint32_t)(cache_ms % 1000) * 1000000;

	node->told = stamp_of(status);
	node->guest_asks = false;
	return (struct fuse_entry_out){
		.nodeid = node->id,
		.generation = node->generation,
		.entry_valid = seconds,
		.attr_valid = seconds,
		.entry_valid_nsec = nanoseconds,
		.attr_valid_nsec = nanoseconds,
		.attr = {
			.ino = inode_number(server, status->st_dev, status->st_ino),
			.size = (uint64_t)status->st_size,
			.blocks = (uint64_t)status->st_blocks,
			.atime = (uint64_t)status->st_atim.tv_sec,
			.mtime = (uint64_t)status->st_mtim.tv_sec,
			.ctime = (uint64_t)status->st_ctim.tv_sec,
			.atimensec = (uint32_t)status->st_atim.tv_nsec,
			.mtimensec = (uint32_t)status->st_mtim.tv_nsec,
			.ctimensec = (uint32_t)status->st_ctim.tv_nsec,
			.mode = node->has_permissions ? node->type | node->permissions : status->st_mode,
			.nlink = (uint32_t)status->st_nlink,
			.uid = node->has_owner ? node->uid : server->settings.uid,
			.gid = node->has_owner ? node->gid : server->settings.gid,
			.blksize = 64 * KIB,
		},
	};
}

void set_owner(const struct file_server *server, struct node *node, uid_t uid, gid_t gid)
{
	node->uid = uid;
	node->gid = gid;
	node->has_owner = uid != server->settings.uid || gid != server->settings.gid;
}

int handle_getattr(struct request *request)
{
	struct node *node = request->node;
	AUTO_PLACE(place);
	int error = node->fd >= 0 ? or_errno(fstat(node->fd, &place.status))
				  : place_find(&request->server->nodes, node, &place);

	if (error)
		return error;

	struct fuse_entry_out entry = describe(request->server, node, &place.status);
	struct fuse_attr_out out = { entry.attr_valid, entry.attr_valid_nsec, .attr = entry.attr };

	return reply(request, &out, sizeof(out));
}

static int set_mode(struct request *request, const struct stat *status)
{
	struct node *node = request->node;
	mode_t mode = request->setattr.mode & (ACCESSPERMS | S_ISVTX);

	/* A FIFO or socket is never opened, and chmod by name would follow a symlink. */
	if (node->type == S_IFIFO || node->type == S_IFSOCK) {
		node->permissions = mode;
		node->has_permissions = true;
		return 0;
	}
	/* No set-id bit is ever made, but a folder may keep the one it has. */
	if (node->type == S_IFDIR)
		mode |= status->st_mode & request->setattr.mode & S_ISGID;

	int fd = descriptor_get(&request->server->descriptors, node, false);

	return fd < 0 ? fd : or_errno(fchmod(fd, mode));
}

static int set_size(struct request *request)
{
	int fd = descriptor_get(&request->server->descriptors, request->node, true);

	return fd < 0 ? fd : or_errno(ftruncate(fd, (off_t)request->setattr.size));
}

static struct timespec choose_time(bool set, bool now, uint64_t seconds, uint32_t nanoseconds)
{
	if (now || !set)
		return (struct timespec){ .tv_nsec = now ? UTIME_NOW : UTIME_OMIT };
	return (struct timespec){ (time_t)seconds, nanoseconds };
}

/* What only the guest sees must move the file's ctime too, as setting any of its times does. */
static bool is_only_remembered(const struct request *request)
{
	uint32_t valid = request->setattr.valid;
	mode_t type = request->node->type;

	return valid & (FATTR_UID | FATTR_GID) ||
	       (valid & FATTR_MODE && (type == S_IFIFO || type == S_IFSOCK));
}

static int set_times(const struct request *request, const struct place *place)
{
	const struct fuse_setattr_in *in = &request->setattr;
	struct timespec times[] = {
		choose_time(in->valid & FATTR_ATIME, in->valid & FATTR_ATIME_NOW, in->atime,
			    in->atimensec),
		choose_time(in->valid & FATTR_MTIME, in->valid & FATTR_MTIME_NOW, in->mtime,
			    in->mtimensec),
	};

	if (!(in->valid & (FATTR_ATIME | FATTR_MTIME)))
		times[0] = place->status.st_atim;
	if (place->folder < 0)
		return or_errno(futimens(request->node->fd, times));
	return or_errno(utimensat(place->folder, place->name, times, AT_SYMLINK_NOFOLLOW));
}

int handle_setattr(struct request *request)
{
	const struct fuse_setattr_in *in = &request->setattr;
	struct file_server *server = request->server;
	struct node *node = request->node;
	AUTO_PLACE(place);
	int answer = change_begin(server, node, &place,
				  in->valid & FATTR_SIZE ? CHANGE_CONTENT : CHANGE_ATTRIBUTES);
	int error = MIN(answer, 0);

	if (!error && in->valid & FATTR_SIZE)
		error = answer == GUARD_VETTED ? change_vetted(server, node, &place,
							       MIN(in->size, INT64_MAX), NULL)
					       : set_size(request);
	if (!error && in->valid & FATTR_MODE)
		error = set_mode(request, &place.status);
	if (!error && in->valid & (FATTR_ATIME | FATTR_MTIME))
		error = set_times(request, &place);
	else if (!error && is_only_remembered(request))
		set_times(request, &place); /* which fails for a file of another user's */
	if (!error && in->valid & (FATTR_UID | FATTR_GID)) {
		struct fuse_attr now = describe(server, node, &place.status).attr;

		set_owner(server, node, in->valid & FATTR_UID ? in->uid : now.uid,
			  in->valid & FATTR_GID ? in->gid : now.gid);
	}
	error = error ?: handle_getattr(request);
	if (node->opens == 0)
		descriptor_close(&server->descriptors, node);
	return error;
}

int handle_statfs(struct request *request)
{
	const struct node *folder = request->node;
	const struct name *name = LIST_FIRST(&folder->names);
	struct statfs status;
	AUTO_PLACE(place);

	if (folder->type != S_IFDIR && name)
		folder = name->folder;

	int error = place_open(&request->server->nodes, folder, ".", &place)
			    ?: or_errno(fstatfs(place.folder, &status));

	if (error)
		return error;

	struct fuse_statfs_out out = { {
		.blocks = status.f_blocks,
		.bfree = status.f_bfree,
		.bavail = status.f_bavail,
		.files = status.f_files,
		.ffree = status.f_ffree,
		.bsize = (uint32_t)status.f_bsize,
		.frsize = (uint32_t)status.f_frsize,
		.namelen = NAME_MAX,
	} };

	return reply(request, &out, sizeof(out));
}
