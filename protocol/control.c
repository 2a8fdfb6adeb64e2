#include "protocol/control.h"

#include <ctype.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/disk.h"
#include "base/io.h"
#include "protocol/folders.h"

enum {
	LISTS_LIMIT = 16 * MIB,
	NOTICE_BACKLOG_LIMIT = 160 * KIB, /* of the 208 that a socket has by default */
};

static char *socket_path(const char *name)
{
	AUTO_FREE char *state = folder_path(FOLDER_STATE);

	return xformat("%s/sockets/%s", state, name);
}

/* By way of a descriptor, since the folder's own path may be too long for an address. */
static int open_socket(const char *name, int (*attach)(int, __CONST_SOCKADDR_ARG, socklen_t))
{
	AUTO_FREE char *path = socket_path("");
	AUTO_CLOSE int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct sockaddr_un address = { AF_UNIX };

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/%.64s", folder,
		 name);
	return attach(fd, (struct sockaddr *)&address, sizeof(address)) == 0 ? take_fd(&fd) : -1;
}

void control_unlink(const char *name)
{
	AUTO_FREE char *path = socket_path(name);

	unlink(path);
}

/* A long-lived VM's socket is left for its next start to replace, which may be happening now. */
void control_list(struct strings *names)
{
	AUTO_FREE char *folder = socket_path("");
	AUTO_STRINGS struct strings all = {};

	disk_list(folder, &all);
	for (size_t i = 0; i < all.count; i++) {
		AUTO_CLOSE int fd = open_socket(all.items[i], connect);

		if (fd >= 0 || errno == EAGAIN)
			strings_add(names, all.items[i]);
		else if (errno == ECONNREFUSED && isdigit((unsigned char)*all.items[i]))
			control_unlink(all.items[i]);
	}
}

/* It gets its name once it listens, so that nobody takes it for a dead one. */
int control_listen(const char *name)
{
	AUTO_FREE char *hidden = xformat(".%s", name), *folder = socket_path("");
	AUTO_FREE char *from = socket_path(hidden), *to = socket_path(name);
	AUTO_STRINGS struct strings others = {};

	control_list(&others);
	unlink(from);

	AUTO_CLOSE int fd = make_folders(folder, 0700) && chmod(folder, 0700) == 0
				    ? open_socket(hidden, bind)
				    : -1;

	if (fd < 0 || chmod(from, 0600) < 0 || listen(fd, 64) < 0 || rename(from, to) < 0)
		return -1;
	return take_fd(&fd);
}

bool control_is_own_user(int fd)
{
	struct ucred peer;

	return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) == 0 &&
	       peer.uid == geteuid();
}

int control_connect(const char *name)
{
	errno = ENOENT;

	AUTO_CLOSE int fd = strchr(name, '/') ? -1 : open_socket(name, connect);

	return fd >= 0 && control_is_own_user(fd) ? take_fd(&fd) : -1;
}

#define LISTS(request)                                                                       \
	{                                                                                    \
		&(request)->options, &(request)->removals, &(request)->command,              \
			&(request)->environment, &(request)->folder, &(request)->preferences \
	}

void control_request_free(struct control_request *request)
{
	struct strings *const lists[] = LISTS(request);

	FOR_EACH(list, lists)
		strings_free(*list);
}

/* Each string has a digit for its list before it, and a NUL after it. */
int control_pack(const struct control_request *request)
{
	const struct strings *const lists[] = LISTS(request);
	AUTO_BUFFER struct buffer packed = {};

	for (size_t list = 0; list < ARRAY_SIZE(lists); list++)
		for (size_t i = 0; i < lists[list]->count; i++) {
			const char *item = lists[list]->items[i];

			buffer_append(&packed, &(char){ (char)('0' + list) }, 1);
			buffer_append(&packed, item, strlen(item) + 1);
		}
	return open_sealed_file("request", packed.data, packed.size);
}

/* Only a sealed file is sure not to keep the reader waiting. */
bool control_unpack(int fd, struct control_request *request)
{
	struct strings *const lists[] = LISTS(request);
	AUTO_BUFFER struct buffer packed = {};

	if (fcntl(fd, F_GET_SEALS) < 0 || !read_to_end(fd, LISTS_LIMIT, &packed))
		return false;
	FOR_EACH_RECORD(record, &packed) {
		size_t list = (size_t)(*record - '0');

		if (list >= ARRAY_SIZE(lists))
			return false;
		strings_add(lists[list], record + 1);
	}
	return true;
}

void control_send_reply(int fd, const struct control_reply *reply)
{
	int unread = 0;

	if (fd < 0 || (reply->kind == REPLY_NOTICE && ioctl(fd, SIOCOUTQ, &unread) == 0 &&
		       unread > NOTICE_BACKLOG_LIMIT))
		return;
	send(fd, reply, offsetof(struct control_reply, text) + strlen(reply->text),
	     MSG_DONTWAIT | MSG_NOSIGNAL);
}

void control_send_text(int fd, enum control_reply_kind kind, const char *text)
{
	struct control_reply reply = { kind };

	snprintf(reply.text, sizeof(reply.text), "%s", text);
	control_send_reply(fd, &reply);
}
