#include "workspace/route.h"

#include "base/jail/spawn.h"
#include "protocol/report.h"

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

/* A second mount of a share's folder leads into the share as a symlink would. */
static ssize_t read_link_or_mount(void *sharing, const char *path, char *target, size_t size)
{
	FOR_EACH_ALIAS(alias, &((const struct sharing *)sharing)->aliases)
		if (equal(alias.other, path) && strlen(alias.path) < size)
			return stpcpy(target, alias.path) - target;
	return readlink(path, target, size);
}

/* A walk that keeps to one side, and shows its walker only the names there. */
struct route {
	const struct sharing *sharing;
	const struct path_walker *walker;
	enum side own;
	enum side side; /* of the latest name */
	bool is_too_long;
};

/* A path that has grown too long ends the walk too. */
static bool crosses(void *context, const char *path)
{
	struct route *route = context;

	route->is_too_long = strlen(path) >= PATH_MAX;
	if (route->is_too_long)
		return true;
	route->side = side_of(route->sharing, path);
	return route->side != SIDE_ABOVE && route->side != route->own;
}

static ssize_t read_own_link(void *context, const char *path, char *target, size_t size)
{
	const struct route *route = context;
	const struct path_walker *walker = route->walker;

	return route->side == SIDE_ABOVE ? 0
					 : walker->read_link(walker->context, path, target, size);
}

static bool visit_own(void *context, const char *path, bool is_link)
{
	const struct route *route = context;
	const struct path_walker *walker = route->walker;

	return route->side == SIDE_ABOVE || !walker->visit ||
	       walker->visit(walker->context, path, is_link);
}

static char *walk(const struct sharing *sharing, const char *path, enum side own,
		  const struct path_walker *walker, bool *crossed)
{
	struct route route = { sharing, walker, own, SIDE_ABOVE };
	AUTO_FREE char *end = path_walk(
		"/", path, &(struct path_walker){ read_own_link, visit_own, &route, crosses });

	*crossed = route.side != SIDE_ABOVE && route.side != own;
	return end && !route.is_too_long ? xstrdup(end) : NULL;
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
