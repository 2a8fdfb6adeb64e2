#include "workspace/route.h"

#include "base/jail/spawn.h"
#include "protocol/report.h"

enum {
	SYMLINK_LIMIT = 40
};

enum side {
	SIDE_INSIDE,
	SIDE_ABOVE, /* a share's path is real, so no symlink is here */
	SIDE_OUTSIDE,
};

static enum side side_of(const struct sharing *sharing, const char *path)
{
	if (sharing_find_writable(sharing, path))
		return SIDE_INSIDE;
	FOR_EACH_OF(const struct share, share, sharing->shares, sharing->count)
		if (share->kind != SHARE_READ && path_beneath(path, share->path))
			return SIDE_ABOVE;
	return SIDE_OUTSIDE;
}

static void drop_last_name(struct buffer *path)
{
	const char *slash = strrchr(path->data, '/');

	path->size = slash ? (size_t)(slash - path->data) : 0;
	path->data[path->size] = '\0';
}

/* A second mount of a share's folder leads into the share as a symlink would. */
static ssize_t read_link_or_mount(void *sharing, const char *path, char *target, size_t size)
{
	FOR_EACH_ALIAS(alias, &((const struct sharing *)sharing)->aliases)
		if (equal(alias.other, path) && strlen(alias.path) < size)
			return stpcpy(target, alias.path) - target;
	return readlink(path, target, size);
}

static char *walk(const struct sharing *sharing, const char *path, enum side own,
		  const struct path_walker *walker, bool *crossed)
{
	AUTO_FREE char *pending = xstrdup(path);
	AUTO_BUFFER struct buffer walked = {};
	char target[PATH_MAX];
	unsigned links = 0;

	*crossed = false;
	buffer_append(&walked, "", 0);
	for (char *rest = pending; rest;) {
		const char *name = strsep(&rest, "/");

		if (equal(name, ".."))
			drop_last_name(&walked);
		if (!*name || equal(name, ".") || equal(name, ".."))
			continue;
		buffer_append(&walked, "/", 1);
		buffer_append(&walked, name, strlen(name));
		if (walked.size >= PATH_MAX)
			return NULL;

		enum side side = side_of(sharing, walked.data);

		if (side == SIDE_ABOVE)
			continue;
		if (side != own) {
			*crossed = true;
			return xformat("%s/%s", walked.data, rest ?: "");
		}

		ssize_t length =
			walker->read_link(walker->context, walked.data, target, sizeof(target));

		if (walker->visit && !walker->visit(walker->context, walked.data, length > 0))
			return NULL;
		if (length <= 0)
			continue;
		if (++links > SYMLINK_LIMIT)
			return NULL;
		do
			drop_last_name(&walked);
		while (*target == '/' && walked.size > 0);
		rest = xformat("%.*s/%s", (int)length, target, rest ?: "");
		free(pending);
		pending = rest;
	}
	return xstrdup(walked.size > 0 ? walked.data : "/");
}

char *route_walk_inside(const struct sharing *sharing, const char *path,
			const struct path_walker *walker, bool *left)
{
	return walk(sharing, path, SIDE_INSIDE, walker, left);
}

char *route_walk_outside(const struct sharing *sharing, const char *path)
{
	const struct path_walker walker = { read_link_or_mount, NULL, (void *)sharing };
	bool entered;
	AUTO_FREE char *end = walk(sharing, path, SIDE_OUTSIDE, &walker, &entered);

	return end && entered ? xstrdup(end) : NULL;
}

char *route_ask_parent(const struct sharing *sharing UNUSED, const char *path)
{
	struct channel parent = { .fd = CHILD_REPORT_FD, .limit = REPORT_SIZE_LIMIT };
	struct message message;
	struct report answer;

	report_send(parent.fd, REPORT_WANT_PATH, path);
	/* A parent that has hung up is ending this process, which must not write unguarded. */
	if (!channel_await(&parent, &message) || !report_read(&message, &answer) ||
	    answer.kind != ANSWER_PATH)
		_exit(EXIT_SUCCESS);

	char *entrance = *answer.fields[0] ? xstrdup(answer.fields[0]) : NULL;

	buffer_free(&parent.input);
	return entrance;
}

void route_answer(const struct sharing *sharing, struct channel *child, const char *path)
{
	AUTO_FREE char *entrance = route_walk_outside(sharing, path);

	report_put(child, &(struct report){ ANSWER_PATH, { entrance } });
}
