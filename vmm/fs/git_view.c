/*
 * git checks a file out by removing it and making it anew, even if only its times differ from the
 * index's. Where that is refused it stops halfway, and then takes the old file for an edit to
 * commit. So what git removes or makes at a protected name happens in memory, as a shadow that only
 * git sees. Every other program sees the host's file, and is refused as ever.
 *
 * Any process that has opened a repository's index counts as git, so this needs nothing from the
 * image. The guest can fake that and gains nothing: no function here changes anything on the host.
 *
 * The guest's kernel has one cache of names for all processes, so a name that has a shadow is never
 * cached. A shadow ends when the host changes what it covers.
 */
#include <fcntl.h>

#include "base/io.h"
#include "base/path.h"
#include "vmm/fs/request.h"
#include "workspace/git/vet.h"

enum {
	GIT_IDLE_MS = 60000, /* after which its process id may be another program's */
	DEPTH_LIMIT = 64,
};

/* A listing has its shadows first, at offsets that end in their ids and that ext4 never uses. */
#define SHADOW_OFFSETS 0x7fffffff00000000u
#define SHADOW_OFFSET_MASK 0x7fffffffu

static bool is_index(struct file_server *server, const struct node *folder, const char *name)
{
	char path[SHARED_PATH_MAX];

	if ((!equal(name, "index") && !after_prefix(name, "index.")) || node_path(folder, path) < 0)
		return false;

	AUTO_SUBJECT subject = guard_subject(&server->guard, path);

	return zone_is_git(subject.info.zone);
}

static bool opens_index(const struct request *request)
{
	const struct name *name = LIST_FIRST(&request->node->names);

	if (request->header.opcode == FUSE_CREATE)
		return is_index(request->server, request->node, request->name);
	return request->header.opcode == FUSE_OPEN && name &&
	       is_index(request->server, name->folder, name->text);
}

static bool comes_from_git(const struct request *request)
{
	struct git_view *view = &request->server->git_view;
	struct git_process *known = NULL, *oldest = view->processes;

	if (request->header.pid == 0)
		return false;
	FOR_EACH(process, view->processes) {
		if (process->id == request->header.pid)
			known = process;
		if (process->seen_ms < oldest->seen_ms)
			oldest = process;
	}
	if (!opens_index(request) && (!known || now_ms() - known->seen_ms > GIT_IDLE_MS))
		return false;
	*(known ?: oldest) = (struct git_process){ request->header.pid, now_ms() };
	return true;
}

static struct shadows *shadows_of(const struct request *request)
{
	return &request->server->git_view.shadows;
}

/* The shadow that a request is addressed to, where `request->node` is NULL. */
static struct shadow *addressee(const struct request *request)
{
	return shadow_by_id(shadows_of(request), request->header.nodeid);
}

static struct shadow_list *folder_of(const struct request *request)
{
	return request->node ? &request->node->shadows : &addressee(request)->children;
}

/* Zeros if the host has nothing there, or if `folder` is NULL. */
static struct stat status_beneath(const struct request *request, const struct node *folder,
				  const char *name)
{
	AUTO_PLACE(place);

	if (!folder || place_open(&request->server->nodes, folder, name, &place) ||
	    place_stat(&place))
		return (struct stat){};
	return place.status;
}

/* It has no path if that is too long or too deep for a shadow. */
static struct subject subject_of(const struct request *request, const struct node *folder,
				 const char *name)
{
	struct subject subject = {};
	char path[SHARED_PATH_MAX];
	unsigned depth = 0;

	if (!folder) {
		subject.path = xformat("%s/%s", addressee(request)->path, name);
	} else if (node_path(folder, path) >= 0 && folder->id != FUSE_ROOT_ID) {
		AUTO_FREE char *whole = xformat("%s/%s", path, name);

		subject = guard_subject(&request->server->guard, whole);
	}
	for (const char *c = subject.path; c && (c = strchr(c, '/')); c++)
		depth++;
	if (subject.path && depth <= DEPTH_LIMIT && strlen(subject.path) < PATH_MAX)
		return subject;
	subject_free(&subject);
	return (struct subject){};
}

static bool looks_empty(const struct request *request, struct node *folder, const char *name);

/* A process keeps its own shadows, so that the host cannot come between its unlink and create. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by DEPTH_LIMIT
static bool is_current(const struct request *request, struct node *folder,
		       const struct shadow *shadow)
{
	if (!folder || shadow->maker == request->header.pid)
		return true;

	const struct stat now = status_beneath(request, folder, shadow->name),
			  *then = &shadow->covered;

	if (S_ISDIR(now.st_mode) && S_ISDIR(then->st_mode))
		return looks_empty(request, folder, shadow->name);
	return now.st_ino == then->st_ino && stamp_equal(stamp_of(&now), stamp_of(then));
}

/* `folder` is NULL for the shadow that the request is addressed to. */
// NOLINTNEXTLINE(misc-no-recursion): as above
static struct shadow *find_current(const struct request *request, struct node *folder,
				   const char *name)
{
	struct shadow *shadow = shadow_by_name(
		shadows_of(request), folder ? &folder->shadows : folder_of(request), name);

	if (!shadow || is_current(request, folder, shadow))
		return shadow;
	shadow_drop(shadows_of(request), shadow);
	return NULL;
}

static bool has_present_shadow(const struct shadow_list *folder)
{
	const struct shadow *shadow;

	LIST_FOREACH(shadow, folder, siblings)
		if (shadow->mode)
			return true;
	return false;
}

/* Whether git has removed all that is in the host's folder `name`, and has put nothing there. */
// NOLINTNEXTLINE(misc-no-recursion): as above
static bool looks_empty(const struct request *request, struct node *folder, const char *name)
{
	struct node *node = node_by_name(&request->server->nodes, folder, name);
	AUTO_SUBJECT subject = subject_of(request, folder, name);
	AUTO_STRINGS struct strings entries = {};

	if (!subject.path || (node && has_present_shadow(&node->shadows)) ||
	    !host_list(guard_host(&request->server->guard), subject.path, &entries))
		return false;
	for (size_t i = 0; i < entries.count; i++)
		if (!node || !find_current(request, node, entries.items[i] + 1))
			return false;
	return true;
}

static struct fuse_attr attributes_of(const struct request *request, const struct shadow *shadow)
{
	uint64_t seconds = (uint64_t)shadow->changed.tv_sec;
	uint32_t nanoseconds = (uint32_t)shadow->changed.tv_nsec;

	return (struct fuse_attr){
		.ino = shadow->id,
		.size = shadow->content.size,
		.mtime = seconds,
		.ctime = seconds,
		.mtimensec = nanoseconds,
		.ctimensec = nanoseconds,
		.mode = shadow->mode,
		.nlink = 1,
		.uid = request->server->settings.uid,
		.gid = request->server->settings.gid,
	};
}

static int reply_entry(struct request *request, const struct shadow *shadow)
{
	struct fuse_entry_out out = { shadow->id, .attr = attributes_of(request, shadow) };

	return reply(request, &out, sizeof(out));
}

static int view_lookup(struct request *request)
{
	const struct shadow *shadow = find_current(request, request->node, request->name);

	if (!shadow && request->node)
		return handle_lookup(request);
	return shadow && shadow->mode ? reply_entry(request, shadow) : -ENOENT;
}

static int view_getattr(struct request *request)
{
	struct fuse_attr_out out = { .attr = attributes_of(request, addressee(request)) };

	return reply(request, &out, sizeof(out));
}

static int view_readlink(struct request *request)
{
	const struct shadow *shadow = addressee(request);

	return S_ISLNK(shadow->mode) ? reply(request, shadow->content.data, shadow->content.size)
				     : -EINVAL;
}

/* Puts a shadow at the request's name. NULL if there is no room. */
static struct shadow *cover(struct request *request, mode_t mode, const struct stat *covered)
{
	AUTO_SUBJECT subject = subject_of(request, request->node, request->name);
	struct shadow *shadow = subject.path ? shadow_add(shadows_of(request), folder_of(request),
							  subject.path, mode)
					     : NULL;

	if (shadow) {
		shadow->maker = request->header.pid;
		shadow->covered = *covered;
		shadow_announce(shadows_of(request), shadow);
	}
	return shadow;
}

/* Without room git sees the host's file again, and never a part of its own. */
static int fill(struct request *request, struct shadow *shadow, const void *data, size_t size)
{
	if (shadow_append(shadows_of(request), shadow, data, size))
		return 0;
	shadow_drop(shadows_of(request), shadow);
	return -ENOSPC;
}

static mode_t mode_to_make(const struct request *request)
{
	if (request->header.opcode == FUSE_CREATE)
		return S_IFREG | (request->create.mode & ACCESSPERMS);
	if (request->header.opcode == FUSE_MKDIR)
		return S_IFDIR | (request->mkdir.mode & ACCESSPERMS);
	return S_IFLNK | ACCESSPERMS;
}

static int view_make(struct request *request)
{
	struct shadow *former = find_current(request, request->node, request->name);
	const struct stat host = status_beneath(request, request->node, request->name);
	mode_t mode = mode_to_make(request);

	if (former ? former->mode : host.st_mode)
		return -EEXIST;
	/* The host's folder comes back, for it may be about to get files that are not protected. */
	if (S_ISDIR(mode) && S_ISDIR(host.st_mode)) {
		shadow_drop(shadows_of(request), former);
		return handle_lookup(request);
	}

	struct shadow *shadow = cover(request, mode, &host);
	struct fuse_open_out opened = { .fh = 1, .open_flags = FOPEN_DIRECT_IO };

	if (!shadow)
		return -ENOSPC;
	if (S_ISLNK(mode)) {
		int error = fill(request, shadow, request->second, strlen(request->second));

		if (error)
			return error;
		shadow_announce(shadows_of(request), shadow);
	}
	return reply_entry(request, shadow)
		       ?: reply(request, &opened, S_ISREG(mode) ? sizeof(opened) : 0);
}

static int view_remove(struct request *request)
{
	struct shadow *shadow = find_current(request, request->node, request->name);
	const struct stat host = status_beneath(request, request->node, request->name);
	mode_t mode = shadow ? shadow->mode : host.st_mode;

	if (!mode)
		return -ENOENT;
	if (S_ISDIR(mode) != (request->header.opcode == FUSE_RMDIR))
		return S_ISDIR(mode) ? -EISDIR : -ENOTDIR;
	if (S_ISDIR(mode) && (shadow ? has_present_shadow(&shadow->children)
				     : !looks_empty(request, request->node, request->name)))
		return -ENOTEMPTY;
	if (!host.st_mode) {
		shadow_drop(shadows_of(request), shadow);
		return 0;
	}

	struct node *node = node_by_name(&request->server->nodes, request->node, request->name);

	/* The guest's kernel lets nothing be made in a folder that it has seen removed. */
	if (node && node->type == S_IFDIR)
		node->generation++;
	return cover(request, 0, &host) ? 0 : -ENOSPC;
}

static int view_open(struct request *request)
{
	struct fuse_open_out out = {};

	return (request->open.flags & O_ACCMODE) == O_RDONLY ? reply(request, &out, sizeof(out))
							     : -EPERM;
}

static int view_read(struct request *request)
{
	const struct buffer *content = &addressee(request)->content;
	uint64_t offset = request->read.offset;

	if (offset >= content->size)
		return 0;
	return reply(request, content->data + offset,
		     MIN(content->size - offset, request->read.size));
}

/* git writes a file once, from its start to its end. */
static int view_write(struct request *request)
{
	struct shadow *shadow = addressee(request);
	struct fuse_write_out out = { .size = request->write.size };
	char piece[16 * KIB];
	int error = 0;

	if (!S_ISREG(shadow->mode) || request->write.offset != shadow->content.size ||
	    request->in->size != out.size)
		return -EINVAL;
	for (size_t size; !error && (size = MIN(request->in->size, sizeof(piece)));) {
		span_read(request->in, piece, size);
		error = fill(request, shadow, piece, size);
	}
	return error ?: reply(request, &out, sizeof(out));
}

static int view_release(struct request *request)
{
	if (request->release.fh)
		shadow_announce(shadows_of(request), addressee(request));
	return 0;
}

static int view_sync(struct request *request UNUSED)
{
	return 0;
}

static int view_refuse(struct request *request UNUSED)
{
	return -EPERM;
}

/* With no node, so that the guest looks the name up. False if the entry does not fit. */
static bool add_entry(struct request *request, const struct fuse_dirent *entry, const char *name)
{
	static const char zeros[sizeof(struct fuse_entry_out)];
	size_t before = request->header.opcode == FUSE_READDIRPLUS ? sizeof(zeros) : 0;

	if (before + FUSE_DIRENT_SIZE(entry) > request->out->size)
		return false;
	reply(request, zeros, before);
	reply(request, entry, FUSE_NAME_OFFSET);
	reply(request, name, entry->namelen);
	reply(request, zeros, FUSE_DIRENT_SIZE(entry) - FUSE_NAME_OFFSET - entry->namelen);
	return true;
}

/* Those after `offset`. False if they do not all fit. */
static bool list_shadows(struct request *request, uint64_t offset)
{
	for (struct shadow *shadow = LIST_FIRST(folder_of(request)), *next; shadow; shadow = next) {
		struct fuse_dirent entry = {
			.ino = shadow->id,
			.off = SHADOW_OFFSETS | (shadow->id & SHADOW_OFFSET_MASK),
			.namelen = (uint32_t)strlen(shadow->name),
			.type = IFTODT(shadow->mode),
		};

		next = LIST_NEXT(shadow, siblings);
		if (shadow->mode && (offset == 0 || entry.off < offset) &&
		    find_current(request, request->node, shadow->name) &&
		    !add_entry(request, &entry, shadow->name))
			return false;
	}
	return true;
}

/* The host's entries after `offset` that no shadow covers. An empty reply would mean the end. */
static int list_uncovered(struct request *request, uint64_t offset)
{
	for (size_t room = request->out->size; request->out->size == room;) {
		_Alignas(struct fuse_dirent) char entries[4 * KIB];
		struct span out = { &(struct iovec){ entries, sizeof(entries) }, 1,
				    sizeof(entries) };
		struct request plain = { request->server,
					 { .opcode = FUSE_READDIR },
					 request->node,
					 .read = { .offset = offset, .size = sizeof(entries) },
					 .out = &out };
		int error = handle_readdir(&plain);

		if (error || out.size == sizeof(entries))
			return error;
		for (size_t at = 0; at < sizeof(entries) - out.size;) {
			const struct fuse_dirent *entry =
				(const struct fuse_dirent *)(entries + at);
			AUTO_FREE char *name = xstrndup(entry->name, entry->namelen);

			if (!find_current(request, request->node, name) &&
			    !add_entry(request, entry, name))
				return 0;
			offset = entry->off;
			at += FUSE_DIRENT_SIZE(entry);
		}
	}
	return 0;
}

static int view_readdir(struct request *request)
{
	uint64_t offset = request->read.offset;

	if (request->out->size > request->read.size)
		return -EINVAL;
	if (offset == 0 || (offset & ~(uint64_t)SHADOW_OFFSET_MASK) == SHADOW_OFFSETS) {
		if (!list_shadows(request, offset))
			return 0;
		offset = 0;
	}
	return request->node ? list_uncovered(request, offset) : 0;
}

static bool names_shadow(const struct request *request)
{
	return shadow_by_name(shadows_of(request), &request->node->shadows, request->name);
}

static bool holds_shadows(const struct request *request)
{
	return !LIST_EMPTY(&request->node->shadows);
}

/* Only a working tree's files: a hook stays refused, and a package has rules of its own. */
static bool names_protected(const struct request *request, mode_t type)
{
	struct guard *guard = &request->server->guard;
	AUTO_SUBJECT subject = subject_of(request, request->node, request->name);
	const struct path_info *info = &subject.info;
	char path[SHARED_PATH_MAX];

	if (!subject.path || !guard_why_protected(&subject, type) || !info->writable ||
	    guard->rules.sharing->protection.read_only || info->hidden || info->in_package ||
	    info->in_transcripts || node_path(request->node, path) < 0)
		return false;

	AUTO_SUBJECT folder = guard_subject(guard, path);

	return !zone_is_git(folder.info.zone);
}

static bool makes_protected(const struct request *request)
{
	return find_current(request, request->node, request->name) ||
	       names_protected(request, mode_to_make(request));
}

static bool unlinks_protected(const struct request *request)
{
	return find_current(request, request->node, request->name) ||
	       names_protected(request, S_IFREG);
}

static bool removes_protected_folder(const struct request *request)
{
	struct node *node = node_by_name(&request->server->nodes, request->node, request->name);

	return (node && !LIST_EMPTY(&node->shadows)) ||
	       find_current(request, request->node, request->name) ||
	       names_protected(request, S_IFDIR);
}

static const struct {
	request_handler *handle;
	/* Whether it is also the handler for this request of git's to one of the host's nodes. */
	bool (*applies)(const struct request *request);
} routes[] = {
	[FUSE_LOOKUP] = { view_lookup, names_shadow },
	[FUSE_CREATE] = { view_make, makes_protected },
	[FUSE_MKDIR] = { view_make, makes_protected },
	[FUSE_SYMLINK] = { view_make, makes_protected },
	[FUSE_UNLINK] = { view_remove, unlinks_protected },
	[FUSE_RMDIR] = { view_remove, removes_protected_folder },
	[FUSE_READDIR] = { view_readdir, holds_shadows },
	[FUSE_READDIRPLUS] = { view_readdir, holds_shadows },
	[FUSE_GETATTR] = { view_getattr },
	[FUSE_READLINK] = { view_readlink },
	[FUSE_OPEN] = { view_open },
	[FUSE_OPENDIR] = { view_open },
	[FUSE_READ] = { view_read },
	[FUSE_WRITE] = { view_write },
	[FUSE_FSYNC] = { view_sync },
	[FUSE_FSYNCDIR] = { view_sync },
	[FUSE_RELEASE] = { view_release },
	[FUSE_RELEASEDIR] = { view_release },
};

request_handler *git_view_route(struct request *request)
{
	uint32_t opcode = request->header.opcode;
	typeof(&routes[0]) route = &routes[opcode < ARRAY_SIZE(routes) ? opcode : 0];

	if (request->node)
		return comes_from_git(request) && route->applies && route->applies(request)
			       ? route->handle
			       : NULL;

	const struct shadow *shadow = addressee(request);

	if (!shadow || !shadow->mode)
		return NULL;
	return route->handle && (!route->applies || S_ISDIR(shadow->mode)) ? route->handle
									   : view_refuse;
}
