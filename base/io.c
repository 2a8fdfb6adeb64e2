#include "base/io.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>

#include "base/log.h"

bool write_all(int fd, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = write(fd, (const char *)data + done, size - done);

		if (written >= 0)
			done += (size_t)written;
		else if (errno == EAGAIN)
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		else if (errno != EINTR)
			return false;
	}
	return true;
}

bool read_all(int fd, void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = TEMP_FAILURE_RETRY(read(fd, (char *)data + done, size - done));

		if (got == 0)
			errno = ENODATA;
		if (got <= 0)
			return false;
		done += (size_t)got;
	}
	return true;
}

bool read_to_end(int fd, size_t limit, struct buffer *content)
{
	char chunk[16 * KIB];

	for (size_t total = 0; total <= limit;) {
		ssize_t got = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof(chunk)));

		if (got < 0)
			return false;
		buffer_append(content, chunk, (size_t)got);
		if (got == 0)
			return true;
		total += (size_t)got;
	}
	errno = EFBIG;
	return false;
}

bool read_file(const char *path, size_t limit, struct buffer *content)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	return fd >= 0 && read_to_end(fd, limit, content);
}

bool read_plain_file(const char *path, size_t limit, struct buffer *content)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return false;
	errno = EINVAL;
	return S_ISREG(status.st_mode) && read_to_end(fd, limit, content);
}

static int open_piece(int folder, const char *path, int flags)
{
	struct open_how how = {
		.flags = (unsigned)flags | O_CLOEXEC,
		.resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS,
	};

	return (int)syscall(SYS_openat2, folder, path, &how, sizeof(how));
}

/* The kernel takes no more than PATH_MAX at a time. */
int open_beneath(int folder, const char *path, int flags)
{
	AUTO_CLOSE int above = -1;
	const char *slash;

	while (strnlen(path, PATH_MAX) == PATH_MAX && (slash = memrchr(path, '/', PATH_MAX))) {
		AUTO_FREE char *piece = xstrndup(path, (size_t)(slash - path));

		folder = open_piece(folder, piece, O_PATH | O_DIRECTORY);
		close_fd(&above);
		above = folder;
		if (folder < 0)
			return -1;
		path = slash + 1;
	}
	return open_piece(folder, path, flags);
}

bool write_file(const char *path, const void *data, size_t size, mode_t mode)
{
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, mode);

	return fd >= 0 && write_all(fd, data, size);
}

bool make_folders(const char *path, mode_t mode)
{
	if (mkdir(path, mode) == 0 || errno == EEXIST)
		return true;

	AUTO_FREE char *copy = xformat("%s/", path);

	for (char *slash = strchr(copy + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		if (mkdir(copy, mode) < 0 && errno != EEXIST)
			return false;
		*slash = '/';
	}
	return true;
}

void set_nonblocking(int fd)
{
	int flags = fcntl(fd, F_GETFL);

	if (flags < 0 || fcntl(fd, F_SETFL, flags | O_NONBLOCK) < 0)
		die("cannot set up descriptor %d: %m", fd);
}

void make_socket_pair(int type, int pair[2])
{
	if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, pair) < 0)
		die("cannot make a socket pair: %m; check the limit on open files, 'ulimit -n'");
}

void make_pipe(int pair[2])
{
	if (pipe2(pair, O_CLOEXEC) < 0)
		die("cannot make a pipe: %m; check the limit on open files, 'ulimit -n'");
}

/* Settings are mostly room that is not used. */
static bool write_sparsely(int fd, const char *data, size_t size)
{
	static const char zeros[4 * KIB];

	for (size_t start = 0, end = 0; start < size; start = end += sizeof(zeros)) {
		while (end < size && memcmp(data + end, zeros, MIN(sizeof(zeros), size - end)) != 0)
			end = MIN(end + sizeof(zeros), size);
		if (end > start &&
		    pwrite(fd, data + start, end - start, (off_t)start) != (ssize_t)(end - start))
			return false;
	}
	return ftruncate(fd, (off_t)size) == 0;
}

int open_sealed_file(const char *name, const void *data, size_t size)
{
	AUTO_CLOSE int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd < 0 || !write_sparsely(fd, data, size) ||
	    fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL) < 0)
		return -1;
	return take_fd(&fd);
}

int make_sealed_file(const char *name, const void *data, size_t size)
{
	int fd = open_sealed_file(name, data, size);

	if (fd < 0)
		die("cannot hold the %s in memory: %m", name);
	return fd;
}

const void *map_sealed_file(int fd, size_t size)
{
	const void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (data == MAP_FAILED)
		die("cannot map the settings: %m");
	close(fd);
	return data;
}

union control_space {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(PASSED_FD_LIMIT * sizeof(int))];
};

bool send_with_fds(int socket, const void *data, size_t size, const int fds[], size_t count)
{
	union control_space control = { .bytes = {} };
	struct msghdr message = {
		.msg_iov = &(struct iovec){ (void *)data, size },
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = CMSG_SPACE(count * sizeof(int)),
	};

	control.header.cmsg_level = SOL_SOCKET;
	control.header.cmsg_type = SCM_RIGHTS;
	control.header.cmsg_len = CMSG_LEN(count * sizeof(int));
	memcpy(CMSG_DATA(&control.header), fds, count * sizeof(int));
	return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL)) == (ssize_t)size;
}

bool send_with_fd(int socket, const void *data, size_t size, int fd)
{
	return send_with_fds(socket, data, size, &fd, 1);
}

ssize_t receive_with_fds(int socket, void *data, size_t size, int fds[PASSED_FD_LIMIT])
{
	union control_space control;
	struct msghdr message = {
		.msg_iov = &(struct iovec){ data, size },
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};
	ssize_t got = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));
	const struct cmsghdr *header = got < 0 ? NULL : CMSG_FIRSTHDR(&message);

	for (size_t i = 0; i < PASSED_FD_LIMIT; i++)
		fds[i] = -1;
	if (header && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS)
		memcpy(fds, CMSG_DATA(header), header->cmsg_len - CMSG_LEN(0));
	return got;
}

void close_passed_fds(int fds[PASSED_FD_LIMIT])
{
	for (size_t i = 0; i < PASSED_FD_LIMIT; i++)
		close_fd(&fds[i]);
}

int64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_BOOTTIME, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}
