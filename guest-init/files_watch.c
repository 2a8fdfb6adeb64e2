/* Printing a line for each change in a folder, until this process is ended. */
#include <fts.h>
#include <stdio.h>
#include <sys/inotify.h>

#include "base/alloc.h"
#include "base/path.h"
#include "guest-init/files.h"

#define EVENTS (IN_CREATE | IN_MODIFY | IN_DELETE | IN_MOVE | IN_ATTRIB)

struct watching {
	int fd;
	const char *top;
	bool is_recursive;
	struct strings folders; /* by the number of the watch, which counts up from 1 */
};

static void print_event(json_t *event)
{
	files_print(event);
	putchar('\n');
	fflush(stdout);
}

static bool add_watch(struct watching *watching, const char *folder)
{
	int number = inotify_add_watch(watching->fd, folder, EVENTS | IN_ONLYDIR);

	if (number < 0)
		return false;
	while (watching->folders.count <= (size_t)number)
		strings_add(&watching->folders, "");
	free(watching->folders.items[number]);
	watching->folders.items[number] = xstrdup(folder);
	return true;
}

static void add_tree(struct watching *watching, const char *folder)
{
	FTS *tree = fts_open((char *[]){ (char *)folder, NULL },
			     FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);

	for (const FTSENT *entry; tree && (entry = fts_read(tree));)
		if (entry->fts_info == FTS_D)
			add_watch(watching, entry->fts_path);
	if (tree)
		fts_close(tree);
}

static void take_event(struct watching *watching, const struct inotify_event *event)
{
	static const struct {
		uint32_t mask;
		const char *name;
	} types[] = {
		{ IN_CREATE | IN_MOVED_TO, "CREATE" },
		{ IN_MODIFY, "WRITE" },
		{ IN_DELETE, "REMOVE" },
		{ IN_MOVED_FROM, "RENAME" },
		{ IN_ATTRIB, "CHMOD" },
	};

	/* Events are lost, and the client must learn that. */
	if (event->mask & IN_Q_OVERFLOW)
		exit(EXIT_FAILURE);
	if (event->len == 0)
		return;

	AUTO_FREE char *path = path_join(watching->folders.items[event->wd], event->name);

	if (watching->is_recursive && event->mask & IN_ISDIR && event->mask & types->mask)
		add_tree(watching, path);
	FOR_EACH(type, types)
		if (event->mask & type->mask)
			print_event(json_pack("{s{so ss+}}", "filesystem", "name",
					      files_text(path_beneath(watching->top, path) ?: path),
					      "type", "EVENT_TYPE_", type->name));
}

void files_watch(const json_t *request)
{
	AUTO_FREE char *path = files_resolve(json_get_text(request, "path"));
	struct watching watching = { inotify_init1(IN_CLOEXEC), path,
				     json_is_true(json_object_get(request, "recursive")) };
	_Alignas(struct inotify_event) char events[16 * KIB];

	if (!add_watch(&watching, path))
		files_fail(path);
	if (watching.is_recursive)
		add_tree(&watching, path);
	files_accept();
	print_event(json_pack("{s{}}", "start"));
	for (ssize_t size; (size = read(watching.fd, events, sizeof(events))) > 0;)
		for (const char *at = events; at < events + size;) {
			const struct inotify_event *event = (const struct inotify_event *)at;

			take_event(&watching, event);
			at += sizeof(*event) + event->len;
		}
	strings_free(&watching.folders);
}
