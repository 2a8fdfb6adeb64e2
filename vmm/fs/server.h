/* The file server: FUSE requests from a hostile guest, carried out on the host's folders. */
#pragma once

#include <linux/fuse.h>
#include <sys/types.h>

#include "policy/sharing.h"
#include "protocol/locks.h"
#include "vmm/virtio/span.h"

struct server_settings {
	const struct sharing *sharing; /* must outlive the server */
	int root_fd; /* the working directory, which holds the shares and nothing else */
	int report_fd;
	bool keeps_undo; /* it asks for undo points on `report_fd` */
	bool is_jailed;	 /* so the supervisor is asked about paths outside the shares */
	int review_fd;	 /* see notes.h */
	uid_t uid;	 /* owns every file, until the guest says otherwise */
	gid_t gid;
	uint64_t cache_ms; /* for names and attributes; the host cannot take them back sooner */
	size_t node_limit; /* how many names the guest may know at once */
	size_t descriptor_limit; /* how many files are open on the host at once */
};

struct file_server *server_create(const struct server_settings *settings);
void server_destroy(struct file_server *server);

/* Call once before the first request. It begins the scan, and waits for the review. */
void server_prepare(struct file_server *server);

/* Call server_poll when one of these descriptors becomes readable. The first may be -1. */
int server_events_fd(const struct file_server *server);
int server_timer_fd(const struct file_server *server);
void server_poll(struct file_server *server);

/* Forgets all that the guest knew, as after an unmount. Requests that wait are failed. */
void server_reset(struct file_server *server);

/* Whether a request looks like one that waits for the disk. It is only a hint. */
bool server_must_wait(const struct span *in);

/*
 * Answers one request and returns the size of the reply, or 0 if it takes none. After
 * SERVER_DEFERRED, server_take_answer will give the reply, with this ticket. No span is kept.
 */
#define SERVER_DEFERRED SIZE_MAX
size_t server_handle(struct file_server *server, struct span *in, struct span *out,
		     uint32_t ticket);

struct server_answer {
	uint32_t ticket;
	struct {
		struct fuse_out_header header; /* its length says whether the rest counts */
		struct fuse_ioctl_out ioctl;
		struct lock_work work;
	} reply;
};

/* Call this until it is false after server_handle, server_poll and server_reset. */
bool server_take_answer(struct file_server *server, struct server_answer *answer);
