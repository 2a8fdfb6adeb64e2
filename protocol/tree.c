#include "protocol/tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/channel.h"
#include "base/io.h"
#include "base/log.h"
#include "base/path.h"

enum {
	DEPTH_LIMIT = 128,
	PIECE_SIZE = 64 * KIB,
};

/*
 * The first three carry a name. TREE_END follows a file's data, a link's target or a folder's
 * content.
 */
enum {
	TREE_FOLDER,
	TREE_FILE,
	TREE_PROGRAM,
	TREE_LINK,
	TREE_DATA,
	TREE_END,
};

static bool fail(const char *verb, const char *path)
{
	say("cannot %s %s: %m", verb, path);
	return false;
}

static bool send_content(int fd, int folder, const char *name, mode_t mode)
{
	AUTO_CLOSE int file =
		S_ISLNK(mode)
			? -1
			: openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	uint32_t type = S_ISLNK(mode) ? TREE_LINK : (mode & S_IXUSR ? TREE_PROGRAM : TREE_FILE);
	char data[PIECE_SIZE];
	ssize_t got = S_ISLNK(mode) ? readlinkat(folder, name, data, PATH_MAX) : 0;

	if ((S_ISLNK(mode) ? got : file) < 0 || !message_send(fd, type, name, strlen(name)))
		return false;
	do
		if (got > 0 && !message_send(fd, TREE_DATA, data, (size_t)got))
			return false;
	while (file >= 0 && (got = read(file, data, sizeof(data))) > 0);
	return got >= 0 && message_send(fd, TREE_END, NULL, 0);
}

/* Sends a file whole, or the start of a folder, which it then puts in `*opened`. */
static bool send_entry(int fd, int folder, const char *name, DIR **opened)
{
	struct stat status;

	*opened = NULL;
	if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return false;
	if (S_ISREG(status.st_mode) || S_ISLNK(status.st_mode))
		return send_content(fd, folder, name, status.st_mode);
	if (!S_ISDIR(status.st_mode)) {
		say("left out %s, which is neither a file nor a folder", name);
		return true;
	}

	int inner = openat(folder, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	*opened = inner < 0 ? NULL : fdopendir(inner);
	return *opened && message_send(fd, TREE_FOLDER, name, strlen(name));
}

bool tree_send(int fd, const char *path)
{
	DIR *folders[DEPTH_LIMIT + 1];
	bool sent = send_entry(fd, AT_FDCWD, path, folders) || fail("copy", path);

	for (size_t depth = folders[0] ? 1 : 0; depth > 0;) {
		DIR *folder = folders[depth - 1];
		const struct dirent *entry = sent ? readdir(folder) : NULL;

		if (!entry) {
			sent = sent && message_send(fd, TREE_END, NULL, 0);
			closedir(folders[--depth]);
		} else if (!equal(entry->d_name, ".") && !equal(entry->d_name, "..")) {
			errno = ELOOP;
			folders[depth] = NULL;
			sent = (depth < DEPTH_LIMIT &&
				send_entry(fd, dirfd(folder), entry->d_name, &folders[depth])) ||
			       fail("copy", entry->d_name);
			depth += folders[depth] != NULL;
		}
	}
	return sent;
}

struct receiver {
	struct channel channel;
	bool (*admits)(const char *path);
	struct level {
		int fd; /* -1 in a folder that is left out */
		char *path;
	} levels[DEPTH_LIMIT + 1];
	size_t depth;
	bool incomplete;
};

/*
 * With a folder of -1, the content is dropped. What was there stays until all of the new has come.
 */
static bool receive_content(struct receiver *receiver, uint32_t type, int folder, const char *name)
{
	AUTO_FREE char *beside = xformat(".hutch-copy-%d", getpid());
	bool is_file = folder >= 0 && type != TREE_LINK, good = true;
	AUTO_CLOSE int file =
		is_file ? openat(folder, beside, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
				 type == TREE_PROGRAM ? 0777 : 0666)
			: -1;
	AUTO_FREE char *target = NULL;
	struct message message = {};

	if (is_file && file < 0)
		return false;
	while (good && channel_await(&receiver->channel, &message) && message.type == TREE_DATA) {
		good = !is_file || write_all(file, message.data, message.size);
		target = target ?: message_text(&message);
	}
	errno = good ? ENODATA : errno;
	good = good && message.type == TREE_END &&
	       (folder < 0 || ((is_file || symlinkat(target ?: "", folder, beside) == 0) &&
			       renameat(folder, beside, folder, name) == 0));

	int error = errno;

	if (!good && folder >= 0)
		unlinkat(folder, beside, 0);
	errno = error;
	return good;
}

static bool receive_entry(struct receiver *receiver, uint32_t type, const char *name)
{
	const struct level *level = &receiver->levels[receiver->depth];
	AUTO_FREE char *path = xformat("%s/%s", level->path, name);
	int folder = level->fd;

	errno = EPROTO;
	if (type > TREE_LINK || !*name || strchr(name, '/') || equal(name, ".") ||
	    equal(name, "..") || receiver->depth == DEPTH_LIMIT)
		return fail("store", path);
	if (folder >= 0 && receiver->admits && !receiver->admits(path)) {
		receiver->incomplete = true;
		folder = -1;
	}
	if (type != TREE_FOLDER)
		return receive_content(receiver, type, folder, name) || fail("store", path);

	int inner = folder >= 0 && (mkdirat(folder, name, 0777) == 0 || errno == EEXIST)
			    ? openat(folder, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
			    : -1;

	receiver->levels[++receiver->depth] = (struct level){ inner, xstrdup(path) };
	return inner >= 0 || folder < 0 || fail("store", path);
}

static void leave(struct receiver *receiver)
{
	close_fd(&receiver->levels[receiver->depth].fd);
	free(receiver->levels[receiver->depth--].path);
}

bool tree_receive(int fd, const char *path, bool (*admits)(const char *path))
{
	AUTO_FREE char *folder = path_folder(path);
	AUTO_CLOSE int top = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct receiver receiver = { { .fd = fd, .limit = PIECE_SIZE },
				     admits,
				     { { top, folder } } };
	struct message message;
	bool good = top >= 0 || fail("store", path);

	/* If the stream ends early, the sender has said why. */
	do {
		good = good && channel_await(&receiver.channel, &message);

		AUTO_FREE char *name = good ? message_text(&message) : NULL;

		if (good && message.type == TREE_END && receiver.depth > 0)
			leave(&receiver);
		else if (good)
			good = receive_entry(&receiver, message.type,
					     receiver.depth ? name : path_last_name(path));
	} while (good && receiver.depth > 0);
	while (receiver.depth > 0)
		leave(&receiver);
	buffer_free(&receiver.channel.input);
	return good && !receiver.incomplete;
}

char *tree_find_target(const char *source, const char *target)
{
	AUTO_FREE char *whole = path_join("/", source), *real = path_real(target);
	struct stat status;

	if (real && stat(real, &status) == 0 && S_ISDIR(status.st_mode))
		return path_join(real, ends_with(source, "/.") || equal(source, ".")
					       ? "."
					       : path_last_name(whole));
	return xstrdup(real ?: target);
}
