/*
 * A FUSE client that talks to the file server directly, free of the rules that a guest's kernel
 * would keep. The workspace is the folder "workspace" in the working directory. Paths are relative
 * to it, and results are 0 or a negative errno.
 */
#pragma once

#include <linux/fuse.h>

#include "tests/unit/support.h"
#include "vmm/fs/server.h"

enum {
	CLIENT_UID = 1000,
	CLIENT_DEFERRED = 1, /* a result: server_take_answer will have the real one */
};

struct client {
	struct file_server *server;
	struct reports reports;
	struct sharing sharing;
	struct reports notes;
	int root_fd;
	uint32_t pid; /* of the guest's process that makes the next requests */
	bool is_root;
	uint32_t edit;	 /* that they replay, or 0 */
	uint32_t ticket; /* of the last request, and its number too */
	union {
		struct fuse_entry_out entry;
		struct fuse_attr_out attributes;
		struct fuse_open_out open;
		struct fuse_lk_out lock;
		char bytes[12 * KIB];
	} reply;
	size_t reply_size;
};

/* The client starts as zeros, but for any protection in its sharing. */
void client_open(struct client *client, size_t node_limit, size_t descriptor_limit);
void client_close(struct client *client);

#define AUTO_CLIENT CLEANUP(client_close) struct client

/* `tail` follows the arguments: names, or data. */
int client_call(struct client *client, uint32_t opcode, uint64_t node, const void *arguments,
		size_t arguments_size, const void *tail, size_t tail_size);

/* The node at a path, or 0. */
uint64_t client_find(struct client *client, const char *path);

/* Calls with the path's folder as the node, and its last name as the tail. */
int client_call_at(struct client *client, uint32_t opcode, const char *path, const void *arguments,
		   size_t size);

int client_create(struct client *client, const char *path, mode_t mode);
int client_mkdir(struct client *client, const char *path);
int client_symlink(struct client *client, const char *target, const char *path);
int client_link(struct client *client, const char *from, const char *to);
int client_rename(struct client *client, const char *from, const char *to, uint32_t flags);
int client_unlink(struct client *client, const char *path);
int client_rmdir(struct client *client, const char *path);

int client_open_node(struct client *client, uint64_t node, uint32_t flags);
int client_release(struct client *client, uint64_t node, bool wrote);
int client_write(struct client *client, uint64_t node, uint64_t offset, const char *text);
int client_setattr(struct client *client, uint64_t node, struct fuse_setattr_in changes);

/* With a `value` of NULL it removes the attribute. */
int client_set_xattr(struct client *client, uint64_t node, const char *name, const char *value);

/* The start of an open file's content, good until the next call. NULL on an error. */
const char *client_read(struct client *client, uint64_t node);
