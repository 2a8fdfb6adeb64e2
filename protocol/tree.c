#include "protocol/tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/random.h>

#include "base/channel.h"
#include "base/io.h"
#include "base/log.h"
#include "base/path.h"

enum {
	DEPTH_LIMIT = 128,
	PIECE_SIZE = 64 * KIB,
};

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

/* Either end's way through its tree. */
struct cursor {
	const struct tree *tree;
	struct buffer below; /* from the top to the current entry: nothing, or /a/b */
	bool incomplete;
};

static void descend(struct cursor *cursor, const char *name)
{
	buffer_append_text(&cursor->below, "/");
	buffer_append_text(&cursor->below, name);
}

static void ascend(struct cursor *cursor)
{
	const char *slash = strrchr(cursor->below.data, '/');

	cursor->below.size = slash ? (size_t)(slash - cursor->below.data) : 0;
	cursor->below.data[cursor->below.size] = '\0';
}

static char *current_path(const struct cursor *cursor)
{
	const char *top = cursor->tree->path;

	return xformat("%s%s", equal(top, "/") && cursor->below.size > 0 ? "" : top,
		       cursor->below.data);
}

static const char *current_name(const struct cursor *cursor)
{
	return path_last_name(cursor->below.size > 0 ? cursor->below.data : cursor->tree->within);
}

/* By its path, each time: a guest that shares the tree may have moved a folder that is held open.
 */
static int open_current_folder(const struct cursor *cursor)
{
	AUTO_FREE char *path = xformat("./%s%s", cursor->tree->within, cursor->below.data);

	*strrchr(path, '/') = '\0';
	return open_beneath(cursor->tree->root_fd, path, O_PATH | O_DIRECTORY);
}

static bool is_admitted(struct cursor *cursor, mode_t type)
{
	const struct tree *tree = cursor->tree;
	AUTO_FREE char *path = current_path(cursor);
	bool admitted = !tree->admits || tree->admits(tree->context, path, type);

	cursor->incomplete |= !admitted;
	return admitted;
}

static bool fail(const char *verb, const struct cursor *cursor)
{
	AUTO_FREE char *path = current_path(cursor);

	say("cannot %s %s: %m", verb, path);
	return false;
}

/* Sends a file whole, or the start of a folder, which it then puts in `*opened`. */
static bool send_entry(int fd, struct cursor *cursor, int folder, DIR **opened)
{
	const char *name = current_name(cursor);
	struct stat status;

	*opened = NULL;
	if (folder < 0 || fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return false;
	if (!is_admitted(cursor, status.st_mode & S_IFMT))
		return true;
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

bool tree_send(int fd, const struct tree *tree)
{
	struct cursor cursor = { tree };
	DIR *folders[DEPTH_LIMIT + 1];

	buffer_append_text(&cursor.below, "");

	AUTO_CLOSE int above = open_current_folder(&cursor);
	bool sent = send_entry(fd, &cursor, above, folders) || fail("copy", &cursor);

	for (size_t depth = folders[0] ? 1 : 0; depth > 0;) {
		DIR *folder = folders[depth - 1];
		const struct dirent *entry = sent ? readdir(folder) : NULL;

		if (!entry) {
			sent = sent && message_send(fd, TREE_END, NULL, 0);
			closedir(folders[--depth]);
			ascend(&cursor);
		} else if (!equal(entry->d_name, ".") && !equal(entry->d_name, "..")) {
			descend(&cursor, entry->d_name);
			errno = ELOOP;
			sent = send_entry(fd, &cursor, depth < DEPTH_LIMIT ? dirfd(folder) : -1,
					  &folders[depth]) ||
			       fail("copy", &cursor);
			if (folders[depth])
				depth++;
			else
				ascend(&cursor);
		}
	}
	buffer_free(&cursor.below);
	return sent && !cursor.incomplete;
}

struct receiver {
	struct channel channel;
	struct cursor cursor;
	size_t depth;	   /* the folders that have begun and not ended */
	size_t kept_depth; /* those of them that are not left out */
};

/* Takes the data up to TREE_END: into `file` unless that is -1, and its start into `*text`. */
static bool receive_data(struct receiver *receiver, int file, char **text)
{
	struct message message = {};

	while (channel_await(&receiver->channel, &message) && message.type == TREE_DATA) {
		if (file >= 0 && !write_all(file, message.data, message.size))
			return false;
		if (text && !*text)
			*text = message_text(&message);
	}
	errno = ENODATA;
	return message.type == TREE_END;
}

static bool stage(struct receiver *receiver, uint32_t type, int folder, const char *name)
{
	AUTO_FREE char *target = NULL;

	if (type == TREE_LINK)
		return receive_data(receiver, -1, &target) &&
		       symlinkat(target ?: "", folder, name) == 0;

	AUTO_CLOSE int file = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
				     type == TREE_PROGRAM ? 0777 : 0666);

	return file >= 0 && receive_data(receiver, file, NULL);
}

/*
 * What was there stays until all of the new has come. The sender decides how long that takes, and
 * can change the tree meanwhile, so the path is admitted and followed once more at the end.
 */
static bool receive_content(struct receiver *receiver, uint32_t type, mode_t file_type)
{
	struct cursor *cursor = &receiver->cursor;
	AUTO_CLOSE int folder = open_current_folder(cursor);
	uint64_t random;

	if (folder < 0 || getrandom(&random, sizeof(random), 0) < 0)
		return false;

	AUTO_FREE char *staged =
		xformat("%s%016llx", cursor->tree->staging_prefix, (unsigned long long)random);
	bool good = stage(receiver, type, folder, staged);

	if (good && is_admitted(cursor, file_type)) {
		AUTO_CLOSE int now = open_current_folder(cursor);

		if (now >= 0 && renameat(folder, staged, now, current_name(cursor)) == 0)
			return true;
		good = false;
	}

	int error = errno;

	unlinkat(folder, staged, 0);
	errno = error;
	return good;
}

static bool make_folder(const struct cursor *cursor)
{
	AUTO_CLOSE int folder = open_current_folder(cursor);
	const char *name = current_name(cursor);

	if (folder < 0 || (mkdirat(folder, name, 0777) < 0 && errno != EEXIST))
		return false;

	AUTO_CLOSE int made = open_beneath(folder, name, O_PATH | O_DIRECTORY | O_NOFOLLOW);

	return made >= 0;
}

static bool receive_entry(struct receiver *receiver, const struct message *message)
{
	static const mode_t file_types[] = { [TREE_FOLDER] = S_IFDIR,
					     [TREE_FILE] = S_IFREG,
					     [TREE_PROGRAM] = S_IFREG,
					     [TREE_LINK] = S_IFLNK };
	struct cursor *cursor = &receiver->cursor;
	AUTO_FREE char *name = message_text(message);
	bool is_name = *name && !strchr(name, '/') && !equal(name, ".") && !equal(name, "..");
	uint32_t type = message->type;

	if (receiver->depth > 0)
		descend(cursor, name);
	errno = EPROTO;
	if (type >= ARRAY_SIZE(file_types) || (receiver->depth > 0 && !is_name) ||
	    receiver->depth == DEPTH_LIMIT)
		return false;

	bool kept =
		receiver->kept_depth == receiver->depth && is_admitted(cursor, file_types[type]);

	if (type == TREE_FOLDER) {
		receiver->depth++;
		receiver->kept_depth += kept;
		return !kept || make_folder(cursor);
	}
	if (kept ? !receive_content(receiver, type, file_types[type])
		 : !receive_data(receiver, -1, NULL))
		return false;
	ascend(cursor);
	return true;
}

bool tree_receive(int fd, const struct tree *tree)
{
	struct receiver receiver = { { .fd = fd, .limit = PIECE_SIZE }, { tree } };
	struct message message;
	bool good;

	buffer_append_text(&receiver.cursor.below, "");
	/* If the stream ends early, the sender has said why. */
	do {
		good = channel_await(&receiver.channel, &message);
		if (good && message.type == TREE_END && receiver.depth > 0) {
			receiver.depth--;
			receiver.kept_depth = MIN(receiver.kept_depth, receiver.depth);
			ascend(&receiver.cursor);
		} else if (good) {
			good = receive_entry(&receiver, &message) ||
			       fail("store", &receiver.cursor);
		}
	} while (good && receiver.depth > 0);
	buffer_free(&receiver.channel.input);
	buffer_free(&receiver.cursor.below);
	return good && !receiver.cursor.incomplete;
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
