/* Descriptors and whole files. Unless noted, failure is false or -1, with errno set. */
#pragma once

#include "base/alloc.h"

/* Writes everything, waiting if the descriptor does not block. */
bool write_all(int fd, const void *data, size_t size);

/* Reads exactly `size` bytes. An early end of input is ENODATA. */
bool read_all(int fd, void *data, size_t size);

/* Appends the rest of `fd` to `content`. More than `limit` bytes is EFBIG. */
bool read_to_end(int fd, size_t limit, struct buffer *content);
bool read_file(const char *path, size_t limit, struct buffer *content);

/* The same, but anything but a regular file is EINVAL, and is not waited for. */
bool read_plain_file(const char *path, size_t limit, struct buffer *content);

/* As openat, but it refuses to pass through a symlink or to leave the folder. */
int open_beneath(int folder, const char *path, int flags);

/* Creates or replaces the content of a file. */
bool write_file(const char *path, const void *data, size_t size, mode_t mode);

/* Like mkdir -p. */
bool make_folders(const char *path, mode_t mode);

/* An anonymous file with this content, which nobody can change. */
int open_sealed_file(const char *name, const void *data, size_t size);

/* These die on failure. */
void set_nonblocking(int fd);
void make_socket_pair(int type, int pair[2]);
void make_pipe(int pair[2]);
int make_sealed_file(const char *name, const void *data, size_t size);
const void *map_sealed_file(int fd, size_t size); /* for good; it closes `fd` */

enum {
	PASSED_FD_LIMIT = 8
};

/* Sends one message on a Unix socket, with a copy of `fd`. */
bool send_with_fd(int socket, const void *data, size_t size, int fd);
/* The same, with up to PASSED_FD_LIMIT. */
bool send_with_fds(int socket, const void *data, size_t size, const int fds[], size_t count);

/* Like recv. The caller owns the descriptors that came along; unused places in `fds` are -1. */
ssize_t receive_with_fds(int socket, void *data, size_t size, int fds[PASSED_FD_LIMIT]);
void close_passed_fds(int fds[PASSED_FD_LIMIT]);

/* Milliseconds on a clock that only goes forward. */
int64_t now_ms(void);
