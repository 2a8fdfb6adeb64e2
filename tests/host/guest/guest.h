/*
 * A stand-in for QEMU, the guest's kernel and guest-init at once. hutch finds it on PATH under
 * QEMU's name and runs it in QEMU's jail, where it can start threads but no process. It drives the
 * real vsock, file system and network devices, and takes a task's arguments for a script: see
 * commands.c.
 *
 * Each thread holds the guest's one lock except while it waits, so nothing else needs locking.
 */
#pragma once

#include <linux/fuse.h>
#include <linux/virtio_ring.h>
#include <pthread.h>
#include <sys/queue.h>

#include "base/channel.h"
#include "protocol/guest.h"

enum {
	PIECE_SIZE = 64 * KIB, /* the most data in one request or reply */
};

/* A virtqueue that has one request at a time. It lies in the memory that the device shares. */
struct ring {
	_Alignas(16) struct vring_desc descriptors[2];
	struct {
		uint16_t flags, index, heads[2], used_event;
	} available;
	struct {
		uint16_t flags, index;
		struct vring_used_elem elements[2];
		uint16_t available_event;
	} used;
	_Alignas(16) char request[PIECE_SIZE + KIB], reply[PIECE_SIZE + KIB];
	int kick_fd, call_fd;
};

struct stream {
	LIST_ENTRY(stream) link;
	struct guest *guest;
	uint32_t port, own_port;
	uint32_t sent, host_forwarded, host_credit, taken;
	struct buffer input;
	struct buffer message; /* the last that stream_receive returned */
	bool is_answered, input_ended, is_closed;
};

/* What the host has sent to set a task up. */
struct settings {
	struct guest_start start;
	struct strings arguments, environment;
	char *folder;
};

struct task {
	LIST_ENTRY(task) link;
	struct guest *guest;
	struct settings settings;
	struct stream *control, *streams[3];
	struct stream *service; /* the one in use */
	bool ignores_signals;
	bool is_finished;
	int status; /* -1 until it exits or is killed */
};

struct guest {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct ring *vsock, *fs; /* the first two of each */
	struct network *network;
	int console_fd;
	struct stream *control; /* the first task's */
	bool is_stopping;
	uint32_t last_port;
	LIST_HEAD(, stream) streams;
	LIST_HEAD(, task) tasks;  /* that run */
	struct strings shares;	  /* names and paths in turn */
	struct strings files;	  /* that the host has sent: paths and contents in turn */
	struct settings settings; /* the first task's, from which the others start */
};

/* ring.c */
/* Sets up the first two rings of the vhost-user device at `fd`. */
struct ring *rings_open(int fd);
/* Sends `size` bytes of the request, offers `room` for the reply, and returns the reply's size. */
size_t ring_call(struct ring *ring, size_t size, size_t room);

/* stream.c */
void streams_start(struct guest *guest, int fd);
/* Takes a port as in protocol/guest.h. If the host refuses, the stream is closed. */
struct stream *stream_open(struct guest *guest, uint32_t port);
/* Waits for some bytes, and returns 0 at the end. */
size_t stream_read(struct stream *stream, void *data, size_t size);
bool stream_write(struct stream *stream, const void *data, size_t size);
bool stream_receive(struct stream *stream, struct message *message);
bool stream_send(struct stream *stream, uint32_t type, const void *data, size_t size);
void stream_end_output(struct stream *stream);
/* Wakes whoever waits for it. A stream is never freed. */
void stream_close(struct stream *stream);

/* files.c: paths are the guest's, and results are 0 or an errno. */
void files_mount(struct guest *guest, int fd);
/* Follows all symlinks, the last one too. */
int files_find(struct task *task, const char *path, struct fuse_entry_out *entry);
int files_read(struct task *task, const char *path, struct buffer *content);
/* Creates the file if need be. `flags` may have O_TRUNC or O_APPEND. */
int files_write(struct task *task, const char *path, int flags, const void *data, size_t size);
int files_list(struct task *task, const char *path, struct strings *names);
int files_read_link(struct task *task, const char *path, struct buffer *target);
int files_change(struct task *task, const char *path, struct fuse_setattr_in changes);
/* With a `value` of NULL it removes the attribute. */
int files_set_xattr(struct task *task, const char *path, const char *name, const char *value);
int files_make_folder(struct task *task, const char *path);
int files_symlink(struct task *task, const char *target, const char *path);
int files_link(struct task *task, const char *from, const char *to);
int files_rename(struct task *task, const char *from, const char *to, uint32_t flags);
/* With FUSE_UNLINK or FUSE_RMDIR. */
int files_remove(struct task *task, const char *path, uint32_t opcode);

/* network.c: results are 0 or an errno. */
void network_start(struct guest *guest, const char *socket_path);
/* Takes an address too. */
int network_resolve(struct task *task, const char *name, uint32_t *address);
/*
 * Connects and sends `text`. With `answer`, takes all that comes until the peer ends, and nothing
 * is ECONNRESET. Without, leaves the connection open.
 */
int network_call(struct task *task, const char *host, uint16_t port, const char *text,
		 struct buffer *answer);

/* commands.c */
/* Runs until the script ends, or the task has a status. */
void commands_run(struct task *task, const char *script);
/* Adds the words of one command. */
void commands_split(const char *line, struct strings *words);

/* programs.c */
/* Carries out the task's arguments. */
void programs_run(struct task *task);

/* main.c */
/* Lets the other threads run until something has changed, or for a short while. */
void guest_wait(struct guest *guest);
/* To the task's standard output or error. Returns 0 or EPIPE. */
int task_write(struct task *task, int number, const void *data, size_t size);
int task_print(struct task *task, int number, const char *format, ...) PRINTF(3);
