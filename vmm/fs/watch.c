#include "vmm/fs/watch.h"

#include <sys/inotify.h>

#include "protocol/edits.h"
#include "protocol/report.h"

#define COME (IN_CREATE | IN_MOVED_TO)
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
	char path[SHARED_PATH_MAX];

	if (folder->considered || watcher->by_number.count == WATCH_LIMIT ||
	    node_path(folder, path) < 0)
		return;
	folder->considered = true;

	AUTO_SUBJECT subject = guard_subject(watcher->guard, path);
	const struct path_info *info = &subject.info;

	if (!info->writable || info->holds_packages || info->in_package || zone_is_git(info->zone))
		return;

	int number = inotify_add_watch(watcher->fd, path,
				       IN_MODIFY | IN_ATTRIB | IN_CLOSE_WRITE | COME | GONE |
					       IN_ONLYDIR | IN_DONT_FOLLOW | IN_EXCL_UNLINK);
	struct watch *watch = find_watch(watcher, number);

	if (!watch && number >= 0) {
		watch = xalloc(sizeof(*watch));
		table_add(&watcher->by_number, &watch->link, (uint64_t)number);
	}
	if (watch)
		watch->node_id = folder->id;
}

static void report_edit(const struct watcher *watcher, enum edit edit, const char *folder,
			const char *name)
{
	AUTO_FREE char *text = xformat("%c%s/%s", edit, folder, name);

	if (strlen(text) <= PATH_MAX)
		report_send(watcher->guard->report_fd, REPORT_HOST_EDIT, text, "");
}

/* The server closes files at any time, so a close counts only after the host has written. */
static bool is_own_close(struct watcher *watcher, const struct inotify_event *event)
{
	uint64_t hash = table_hash(&watcher->by_number, (uint64_t)event->wd, event->name);
	uint64_t *slot = &watcher->written[hash % ARRAY_SIZE(watcher->written)];
	bool ends = event->mask & IN_CLOSE_WRITE && *slot == hash;

	if (ends || event->mask & (IN_MODIFY | IN_CREATE))
		*slot = ends ? 0 : hash;
	return event->mask & IN_CLOSE_WRITE && !ends;
}

/* A move is a removal and a creation. A name that the guest knows has only got another file. */
static void report_edits(struct watcher *watcher, const struct node *folder, const char *path,
			 const struct inotify_event *event)
{
	const struct node *known = node_by_name(watcher->nodes, folder, event->name);
	uint32_t mask = event->mask;
	bool is_new = mask & COME && !(known && known->lookups), is_folder = mask & IN_ISDIR;
	bool is_saved = mask & IN_MOVED_TO && !is_folder;

	if (mask & GONE)
		report_edit(watcher, is_folder ? EDIT_FOLDER_REMOVED : EDIT_FILE_REMOVED, path,
			    event->name);
	if (is_new)
		report_edit(watcher, EDIT_CREATED, path, event->name);
	if (mask & IN_MODIFY || (mask & COME && !is_new) || is_saved)
		report_edit(watcher, EDIT_MODIFIED, path, event->name);
	if (mask & IN_ATTRIB)
		report_edit(watcher, EDIT_ATTRIBUTES, path, event->name);
	if (mask & IN_CLOSE_WRITE || is_saved)
		report_edit(watcher, EDIT_CLOSED, path, event->name);
}

static void report_event(struct watcher *watcher, const struct inotify_event *event)
{
	struct watch *watch = find_watch(watcher, event->wd);
	struct node *node = watch ? node_by_id(watcher->nodes, watch->node_id) : NULL;
	char path[SHARED_PATH_MAX];

	if (watch && event->mask & IN_IGNORED) {
		table_remove(&watcher->by_number, &watch->link);
		free(watch);
	}
	/* A new folder under its name may get its inode number, and so its node. */
	if (node && event->mask & IN_IGNORED)
		node->considered = false;
	if (!node || event->len == 0 || is_own_close(watcher, event) || node_path(node, path) < 0)
		return;

	AUTO_SUBJECT folder = guard_subject(watcher->guard, path);
	AUTO_SUBJECT file = guard_child(watcher->guard, &folder, event->name);

	if (!file.info.hidden)
		report_edits(watcher, node, path, event);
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
