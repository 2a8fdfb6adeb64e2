#include "tests/unit/client.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/text.h"
#include "protocol/edits.h"
#include "protocol/guest.h"

void client_open(struct client *client, size_t node_limit, size_t descriptor_limit)
{
	assert_true(make_folders(GUEST_WORKSPACE_SHARE, 0755));
	AUTO_FREE char *workspace = realpath(GUEST_WORKSPACE_SHARE, NULL);

	sharing_add(&client->sharing, SHARE_WORKSPACE, workspace);
	text_copy(client->sharing.git_top, PATH_MAX, workspace);
	text_copy(client->sharing.home, PATH_MAX, getenv("HOME") ?: "/");
	reports_open(&client->notes);
	reports_open(&client->reports);
	client->root_fd = open(".", O_PATH | O_DIRECTORY);
	client->server = server_create(&(struct server_settings){
		.root_fd = client->root_fd,
		.report_fd = client->reports.fd,
		.review_fd = client->notes.fd,
		.sharing = &client->sharing,
		.uid = CLIENT_UID,
		.gid = CLIENT_UID,
		.cache_ms = 1000,
		.node_limit = node_limit,
		.descriptor_limit = descriptor_limit,
	});
	/* The review is ready, and has seen the repository. */
	assert_true(write_all(client->notes.channel.fd, "\0", 2));
	server_prepare(client->server);
}

void client_close(struct client *client)
{
	server_destroy(client->server);
	reports_close(&client->reports);
	reports_close(&client->notes);
	close(client->root_fd);
}

int client_call(struct client *client, uint32_t opcode, uint64_t node, const void *arguments,
		size_t arguments_size, const void *tail, size_t tail_size)
{
	struct fuse_in_header in = {
		.opcode = opcode,
		.unique = ++client->ticket,
		.nodeid = node,
		.uid = client->is_root ? 0 : CLIENT_UID,
		.gid = client->edit ? EDIT_GROUP_BASE + client->edit : CLIENT_UID,
		.pid = client->pid,
	};
	struct fuse_out_header out = {};
	struct iovec to[] = { { &out, sizeof(out) },
			      { &client->reply, sizeof(client->reply) - 1 } };
	AUTO_BUFFER struct buffer request = {};

	buffer_append(&request, &in, sizeof(in));
	buffer_append(&request, arguments, arguments_size);
	buffer_append(&request, tail, tail_size);
	reports_discard(&client->reports);
	reports_discard(&client->notes);

	size_t size = server_handle(
		client->server,
		&(struct span){ &(struct iovec){ request.data, request.size }, 1, request.size },
		&(struct span){ to, 2, to[0].iov_len + to[1].iov_len }, client->ticket);

	if (size == SERVER_DEFERRED) {
		client->reply_size = 0;
		return CLIENT_DEFERRED;
	}
	assert_int_equal(size, out.len);
	client->reply_size = size - MIN(size, sizeof(out));
	return out.error;
}

uint64_t client_find(struct client *client, const char *path)
{
	AUTO_FREE char *whole =
		xformat(*path ? GUEST_WORKSPACE_SHARE "/%s" : GUEST_WORKSPACE_SHARE "%s", path);
	uint64_t node = FUSE_ROOT_ID;

	for (char *rest = whole; rest; node = client->reply.entry.nodeid) {
		const char *name = strsep(&rest, "/");

		if (client_call(client, FUSE_LOOKUP, node, NULL, 0, name, strlen(name) + 1))
			return 0;
	}
	return node;
}

static uint64_t find_folder(struct client *client, const char *path, const char **name)
{
	const char *slash = strrchr(path, '/');
	AUTO_FREE char *folder = xstrndup(path, slash ? (size_t)(slash - path) : 0);

	*name = slash ? slash + 1 : path;
	return client_find(client, folder);
}

static int call_with_names(struct client *client, uint32_t opcode, const char *path,
			   const char *second, const void *arguments, size_t size)
{
	AUTO_BUFFER struct buffer names = {};
	const char *name;
	uint64_t folder = find_folder(client, path, &name);

	buffer_append(&names, name, strlen(name) + 1);
	if (second)
		buffer_append(&names, second, strlen(second) + 1);
	return client_call(client, opcode, folder, arguments, size, names.data, names.size);
}

int client_call_at(struct client *client, uint32_t opcode, const char *path, const void *arguments,
		   size_t size)
{
	return call_with_names(client, opcode, path, NULL, arguments, size);
}

int client_create(struct client *client, const char *path, mode_t mode)
{
	struct fuse_create_in in = { .flags = O_WRONLY | O_EXCL, .mode = S_IFREG | mode };

	return client_call_at(client, FUSE_CREATE, path, &in, sizeof(in))
		       ?: client_release(client, client->reply.entry.nodeid, true);
}

int client_mkdir(struct client *client, const char *path)
{
	struct fuse_mkdir_in in = { .mode = 0755 };

	return client_call_at(client, FUSE_MKDIR, path, &in, sizeof(in));
}

int client_symlink(struct client *client, const char *target, const char *path)
{
	return call_with_names(client, FUSE_SYMLINK, path, target, NULL, 0);
}

int client_link(struct client *client, const char *from, const char *to)
{
	struct fuse_link_in in = { .oldnodeid = client_find(client, from) };

	return client_call_at(client, FUSE_LINK, to, &in, sizeof(in));
}

int client_rename(struct client *client, const char *from, const char *to, uint32_t flags)
{
	const char *name;
	struct fuse_rename2_in in = { .newdir = find_folder(client, to, &name), .flags = flags };

	return call_with_names(client, FUSE_RENAME2, from, name, &in, sizeof(in));
}

int client_unlink(struct client *client, const char *path)
{
	return client_call_at(client, FUSE_UNLINK, path, NULL, 0);
}

int client_rmdir(struct client *client, const char *path)
{
	return client_call_at(client, FUSE_RMDIR, path, NULL, 0);
}

int client_open_node(struct client *client, uint64_t node, uint32_t flags)
{
	struct fuse_open_in in = { .flags = flags };

	return client_call(client, FUSE_OPEN, node, &in, sizeof(in), NULL, 0);
}

int client_release(struct client *client, uint64_t node, bool wrote)
{
	struct fuse_release_in in = { .fh = wrote };

	return client_call(client, FUSE_RELEASE, node, &in, sizeof(in), NULL, 0);
}

int client_write(struct client *client, uint64_t node, uint64_t offset, const char *text)
{
	struct fuse_write_in in = { .fh = 1, .offset = offset, .size = (uint32_t)strlen(text) };

	return client_call(client, FUSE_WRITE, node, &in, sizeof(in), text, in.size);
}

int client_setattr(struct client *client, uint64_t node, struct fuse_setattr_in changes)
{
	return client_call(client, FUSE_SETATTR, node, &changes, sizeof(changes), NULL, 0);
}

int client_set_xattr(struct client *client, uint64_t node, const char *name, const char *value)
{
	const struct fuse_setxattr_in in = { (uint32_t)strlen(value ?: "") };
	AUTO_BUFFER struct buffer entry = {};

	buffer_append(&entry, name, strlen(name) + 1);
	buffer_append_text(&entry, value ?: "");
	return client_call(client, value ? FUSE_SETXATTR : FUSE_REMOVEXATTR, node, &in,
			   value ? FUSE_COMPAT_SETXATTR_IN_SIZE : 0, entry.data, entry.size);
}

const char *client_read(struct client *client, uint64_t node)
{
	struct fuse_read_in in = { .size = sizeof(client->reply) - 1 };

	if (client_call(client, FUSE_READ, node, &in, sizeof(in), NULL, 0))
		return NULL;
	client->reply.bytes[client->reply_size] = '\0';
	return client->reply.bytes;
}
