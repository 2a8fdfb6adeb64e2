#include "vmm/fs/watch.h"

#include <sys/inotify.h>

#include "protocol/report.h"

#define GONE (IN_DELETE | IN_MOVED_FROM)

struct watch {
	struct table_link link; /* its hash is inotify's number */
	uint64_t node_id;
};

void watcher_init(struct watcher *watcher, struct nodes *nodes, struct guard *guard)
{
	*watcher = (struct watcher){ inotify_init1(IN_NONBLOCK | IN_CLOEXEC), nodes, guard };
}

static void free_watch(struct table_link *link)
{
	free(container_of(link, struct watch, link));
}

void watcher_free(struct watcher *watcher)
{
	close_fd(&watcher->fd);
	table_clear(&watcher->by_number, free_watch);
}

static struct watch *find_watch(const struct watcher *watcher, int number)
{
	struct table_link *link = table_next(&watcher->by_number, NULL, (uint64_t)number);

	return link ? container_of(link, struct watch, link) : NULL;
}

void watcher_add(struct watcher *watcher, struct node *folder)
{
	char path[PATH_MAX];

	if (folder->considered || watcher->by_number.count == WATCH_LIMIT ||
	    node_path(folder, path) < 0)
		return;
	folder->considered = true;

	AUTO_SUBJECT subject = guard_subject(watcher->guard, path);
	const struct path_info *info = &subject.info;

	if (!info->writable || info->holds_packages || info->in_package || zone_is_git(info->zone))
		return;

	int number = inotify_add_watch(watcher->fd, path,
				       IN_MODIFY | IN_CREATE | IN_MOVED_TO | GONE | IN_ONLYDIR |
					       IN_DONT_FOLLOW | IN_EXCL_UNLINK);
	struct watch *watch = find_watch(watcher, number);

	if (!watch && number >= 0) {
		watch = xalloc(sizeof(*watch));
		table_add(&watcher->by_number, &watch->link, (uint64_t)number);
	}
	if (watch)
		watch->node_id = folder->id;
}

static void report_event(struct watcher *watcher, const struct inotify_event *event)
{
	struct watch *watch = find_watch(watcher, event->wd);
	const struct node *node = watch ? node_by_id(watcher->nodes, watch->node_id) : NULL;
	char path[PATH_MAX];

	if (watch && event->mask & IN_IGNORED) {
		table_remove(&watcher->by_number, &watch->link);
		free(watch);
	}
	if (!node || event->len == 0 || node_path(node, path) < 0)
		return;

	AUTO_SUBJECT folder = guard_subject(watcher->guard, path);
	AUTO_SUBJECT file = guard_child(watcher->guard, &folder, event->name);

	/* A file that is gone has no time to set, so its folder stands in for it. */
	if (!file.info.hidden)
		report_send(watcher->guard->report_fd, REPORT_HOST_EDIT,
			    event->mask & GONE ? folder.path : file.path, "");
}

void watcher_read(struct watcher *watcher, const char *own, const char *other_own)
{
	_Alignas(struct inotify_event) char events[4 * KIB];
	ssize_t size;

	while (watcher->by_number.count > 0 &&
	       (size = read(watcher->fd, events, sizeof(events))) > 0)
		for (ssize_t at = 0; at < size;) {
			const struct inotify_event *event =
				(const struct inotify_event *)(events + at);
			const char *name = event->len ? event->name : "/";

			if (!(own && equal(name, own)) && !(other_own && equal(name, other_own)))
				report_event(watcher, event);
			at += (ssize_t)(sizeof(*event) + event->len);
		}
}
