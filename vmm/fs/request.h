/* What the file server's operations share. Each returns 0 or a negative errno. */
#pragma once

#include <linux/fuse.h>

#include "vmm/fs/descriptor.h"
#include "vmm/fs/git_view.h"
#include "vmm/fs/server.h"
#include "vmm/fs/waiters.h"
#include "vmm/fs/watch.h"
#include "workspace/guard.h"
#include "workspace/undo/journal.h"

enum {
	TRANSFER_PAGES = 256,
	COPY_CACHE_SECONDS = 365 * 24 * 60 * 60,
};

struct file_server {
	struct server_settings settings;
	dev_t device; /* the workspace's */
	struct nodes nodes;
	struct descriptors descriptors;
	uint64_t last_handle;
	struct lock_table locks;
	struct waiters waiters;
	struct guard guard;
	struct journal journal;
	struct watcher watcher;
	struct git_view git_view;
	struct {
		dev_t device;
		bool is_btrfs;
	} listed; /* where the last listing was */
};

/* The header, arguments and names have been copied out of guest memory and checked. */
struct request {
	struct file_server *server;
	struct fuse_in_header header;
	struct node *node;
	uint32_t ticket;
	bool is_deferred; /* a waiter will answer it */
	union {
		struct fuse_batch_forget_in batch_forget;
		struct fuse_create_in create;
		struct fuse_fallocate_in fallocate;
		struct fuse_flush_in flush;
		struct fuse_forget_in forget;
		struct fuse_fsync_in fsync;
		struct fuse_getxattr_in getxattr;
		struct fuse_init_in init;
		struct fuse_ioctl_in ioctl;
		struct fuse_link_in link;
		struct fuse_lk_in lock;
		struct fuse_lseek_in lseek;
		struct fuse_mkdir_in mkdir;
		struct fuse_mknod_in mknod;
		struct fuse_open_in open;
		struct fuse_read_in read;
		struct fuse_release_in release;
		struct fuse_rename2_in rename; /* starts like fuse_rename_in */
		struct fuse_setattr_in setattr;
		struct fuse_setxattr_in setxattr;
		struct fuse_write_in write;
	};
	const char *name;   /* one component */
	const char *second; /* another, or a symlink's target */
	struct span *in;    /* what follows */
	struct span *out;
	char text[NAME_MAX + 1 + PATH_MAX]; /* holds the names */
};

static inline int reply(struct request *request, const void *data, size_t size)
{
	return span_write(request->out, data, size) ? 0 : -EINVAL;
}

/* attributes.c */
int handle_getattr(struct request *request);
int handle_setattr(struct request *request);
int handle_statfs(struct request *request);
struct stamp stamp_of(const struct stat *status);
bool stamp_equal(struct stamp a, struct stamp b);
/* The guest sees one device, so files from a second must not seem to be links to the first's. */
uint64_t inode_number(const struct file_server *server, dev_t device, ino_t inode);
/* Under --copy. Only the guest changes such a file, so all that it knows of it stays true. */
bool is_in_copy(const struct file_server *server, const struct node *node);
/* What to tell the guest of a file. The node remembers that it was told. */
struct fuse_entry_out describe(struct file_server *server, struct node *node,
			       const struct stat *status);
void set_owner(const struct file_server *server, struct node *node, uid_t uid, gid_t gid);

/* change.c */
/*
 * Call before changing a file; it may answer GUARD_VETTED. `place` is where the file is, and its
 * folder is -1 if the file has been deleted.
 */
int change_begin(struct file_server *server, struct node *node, struct place *place,
		 enum change_kind kind);

/* The part of that which keeps the old state, for a caller that knew no `kind` yet. */
int change_keep(struct file_server *server, const struct node *node, const struct place *place,
		enum change_kind kind);

/* Whether the file could be changed in place. It reports nothing, and changes nothing. */
bool change_is_allowed(struct file_server *server, const struct node *node);

/* Call before a name gets a file or loses one. `folder` holds it, and `place` may lack the status.
 */
int change_name(struct file_server *server, const struct node *folder, struct place *place);

/* After GUARD_VETTED: writes `data` at `offset`, or with NULL makes that the size. */
#define CHANGE_AT_END UINT64_MAX
int change_vetted(struct file_server *server, struct node *node, struct place *place,
		  uint64_t offset, struct span *data);
int change_by_rename(struct file_server *server, const struct place *from, struct place *to);

/* content.c */
int handle_open(struct request *request);
int handle_read(struct request *request);
int handle_write(struct request *request);
int handle_fallocate(struct request *request);
int handle_lseek(struct request *request);
int handle_fsync(struct request *request);
int handle_release(struct request *request);
/* Counts one more open of a node, and describes it to the guest. */
struct fuse_open_out content_opened(struct file_server *server, struct node *node, uint32_t flags);

/* listing.c */
int handle_readdir(struct request *request);

/* locks.c */
int handle_getlk(struct request *request);
int handle_setlk(struct request *request);
int handle_flush(struct request *request);
int handle_ioctl(struct request *request);
/* Gives their locks to those who wait for this node, or with NULL for any, and now can have them.
 */
void locks_retry(struct file_server *server, const struct node *node);

/* names.c */
int handle_lookup(struct request *request);
int handle_readlink(struct request *request);
int handle_create(struct request *request);
int handle_mknod(struct request *request);
int handle_mkdir(struct request *request);
int handle_symlink(struct request *request);
int handle_link(struct request *request);
int handle_remove(struct request *request);
int handle_rename(struct request *request);

/* replay.c */
/* The handler for a request that guest-init makes to replay an edit, and NULL for any other. */
request_handler *replay_route(const struct request *request);

/* xattr.c */
int handle_getxattr(struct request *request);
int handle_listxattr(struct request *request);
int handle_setxattr(struct request *request);
int handle_removexattr(struct request *request);
