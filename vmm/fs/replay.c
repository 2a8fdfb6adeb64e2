/* See protocol/edits.h. The guest can fake a replay and gains nothing: none changes the host. */
#include <fcntl.h>

#include "protocol/edits.h"
#include "vmm/fs/request.h"

static uint32_t edit_of(const struct request *request)
{
	return request->header.gid - EDIT_GROUP_BASE;
}

static struct node *find_named(const struct request *request)
{
	return node_by_name(&request->server->nodes, request->node, request->name);
}

static bool is_gone(const struct request *request)
{
	AUTO_PLACE(place);
	int error = place_open(&request->server->nodes, request->node, request->name, &place);

	if (error)
		return error == -ENOENT;

	AUTO_SUBJECT subject = guard_subject(&request->server->guard, place.path);

	return subject.info.hidden || place_stat(&place) == -ENOENT;
}

/* The guest may still have the file open, or under another name. */
static struct stat recall_status(const struct node *node)
{
	const struct name *name = LIST_FIRST(&node->names);
	struct stat status = { .st_dev = node->device,
			       .st_ino = node->inode,
			       .st_mode = node->type | S_IRWXU,
			       .st_size = node->told.size };

	if (node->fd >= 0)
		fstat(node->fd, &status);
	status.st_nlink = name && LIST_NEXT(name, aliases) ? 2 : 1;
	return status;
}

/* Nothing of it is cached, so no other process sees it. */
static struct fuse_entry_out describe_gone(struct request *request, struct node *node)
{
	const struct stat status = recall_status(node);
	const struct fuse_entry_out entry = describe(request->server, node, &status);

	return (struct fuse_entry_out){ entry.nodeid, entry.generation, .attr = entry.attr };
}

static int look_up_gone(struct request *request, mode_t type)
{
	const struct node *known = find_named(request);
	const struct stat status = known && S_ISDIR(known->type) == S_ISDIR(type)
					   ? recall_status(known)
					   : (struct stat){ .st_mode = type };
	struct node *node =
		node_enter(&request->server->nodes, request->node, request->name, &status);

	if (!node)
		return -ENOMEM;

	const struct fuse_entry_out out = describe_gone(request, node);

	return reply(request, &out, sizeof(out));
}

/* What is to be made must seem to be missing, and what is to be removed to be there. */
static int replay_lookup(struct request *request)
{
	const struct node *known = find_named(request);
	uint32_t edit = edit_of(request);

	/* The guest's kernel would disown a name that is in use. */
	if (edit == EDIT_CREATED && !(known && (known->opens || known->children)))
		return -ENOENT;
	if (edit >= EDIT_FILE_REMOVED && is_gone(request))
		return look_up_gone(request, edit == EDIT_FILE_REMOVED ? S_IFREG : S_IFDIR);
	return handle_lookup(request);
}

static int replay_getattr(struct request *request)
{
	int error = handle_getattr(request);

	if (error != -ESTALE || edit_of(request) < EDIT_FILE_REMOVED)
		return error;

	const struct fuse_attr_out out = { .attr = describe_gone(request, request->node).attr };

	return reply(request, &out, sizeof(out));
}

/* The guest's kernel gives up a file that it has removed, so the host must not have it again. */
static int replay_remove(struct request *request)
{
	if (!is_gone(request))
		return -EBUSY;
	node_set_name(&request->server->nodes, request->node, request->name, NULL);
	return 0;
}

static int replay_open(struct request *request)
{
	request->open.flags = O_RDONLY;
	return handle_open(request);
}

static int refuse(struct request *request UNUSED)
{
	return -EPERM;
}

request_handler *replay_route(const struct request *request)
{
	static request_handler *const handlers[] = {
		[FUSE_LOOKUP] = replay_lookup,	 [FUSE_GETATTR] = replay_getattr,
		[FUSE_SETATTR] = handle_getattr, [FUSE_MKNOD] = handle_lookup,
		[FUSE_MKDIR] = handle_lookup,	 [FUSE_SYMLINK] = handle_lookup,
		[FUSE_UNLINK] = replay_remove,	 [FUSE_RMDIR] = replay_remove,
		[FUSE_OPEN] = replay_open,	 [FUSE_RELEASE] = handle_release,
	};
	uint32_t opcode = request->header.opcode, edit = edit_of(request);

	if (!request->node || edit < EDIT_MODIFIED || edit > EDIT_FOLDER_REMOVED)
		return NULL;
	return opcode < ARRAY_SIZE(handlers) && handlers[opcode] ? handlers[opcode] : refuse;
}
