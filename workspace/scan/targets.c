/* Following a path to its end, and marking that and the way there. */
#include "base/channel.h"
#include "base/path.h"
#include "workspace/notes.h"
#include "workspace/route.h"
#include "workspace/scan/job.h"

enum {
	CROSSING_LIMIT = 16, /* times that one path leaves the shares */
	LOOKUP_BYTES_LIMIT = 256 * MIB,
	LINKED_FOLDER_LIMIT = 4 * KIB, /* bytes; each request looks through them */
};

/* What a path led to. One outside the shares is taken for a symlink to where it enters them. */
struct lookup {
	mode_t type;
	char *link;
};

struct way {
	struct scan *scan;
	struct mark link_mark; /* for each symlink on it */
	bool has_lifted_link;
};

static struct lookup look_now(struct scan *scan, const char *path)
{
	char link[PATH_MAX];
	struct stat status;

	if (!sharing_find_writable(scan->host.sharing, path))
		return (struct lookup){ .link = scan->guard->find_entrance(scan->host.sharing,
									   path) };
	if (!host_status(scan->host, path, &status))
		return (struct lookup){};

	ssize_t length =
		S_ISLNK(status.st_mode) ? host_read_link(scan->host, path, link, sizeof(link)) : 0;

	return (struct lookup){ status.st_mode & S_IFMT,
				length > 0 ? xstrndup(link, (size_t)length) : NULL };
}

/* Nothing is beneath what is no folder, and the lookup of that shows when it becomes one. */
static bool is_in_missing_folder(struct scan *scan, const char *path)
{
	AUTO_FREE char *folder = path_folder(path);
	const struct lookup *above = path_table_find(&scan->lookups, folder);

	return above && !S_ISDIR(above->type) && sharing_find_writable(scan->host.sharing, folder);
}

static struct lookup look(struct scan *scan, const char *path)
{
	struct lookup *known = path_table_find(&scan->lookups, path);

	if (scan->lookups.bytes > LOOKUP_BYTES_LIMIT)
		scan->guard->rules.overflowed = true;
	if (known || scan->guard->rules.overflowed || is_in_missing_folder(scan, path))
		return known ? *known : (struct lookup){};
	known = path_table_add(&scan->lookups, path, sizeof(*known));
	*known = look_now(scan, path);
	return *known;
}

mode_t target_type(struct scan *scan, const char *path)
{
	return sharing_find_writable(scan->host.sharing, path) ? look(scan, path).type : 0;
}

bool targets_have_changed(struct scan *scan)
{
	for (struct lookup *known = NULL; (known = path_table_next(&scan->lookups, known));) {
		struct lookup now = look_now(scan, path_table_key(known));
		AUTO_FREE char *link = now.link;

		if (now.type != known->type || !equal(link ?: "", known->link ?: ""))
			return true;
	}
	return false;
}

void targets_forget(struct scan *scan)
{
	for (struct lookup *known = NULL; (known = path_table_next(&scan->lookups, known));)
		free(known->link);
	path_table_free(&scan->lookups);
}

/* The review process learns of each file that the task cannot write, to look for it in commits. */
static void add_mark(struct scan *scan, const char *path, struct mark mark)
{
	struct path_rules *rules = &scan->guard->rules;
	enum zone zone = MAX(mark.zone, mark.file_zone);
	bool is_told = zone_is_protected(zone) &&
		       target_type(scan, path) != (mark.zone ? 0 : S_IFDIR) &&
		       !(zone == ZONE_REFERENCED && path_rules_is_lifted(rules, path));

	if (!path_rules_mark(rules, path, mark))
		rules->overflowed = true;
	else if (is_told && path_table_add_once(&scan->told, path))
		message_send(scan->guard->review_fd, NOTE_PROTECTED, path, strlen(path));
}

static ssize_t read_link(void *context, const char *path, char *target, size_t size)
{
	const char *link = look(((struct way *)context)->scan, path).link;
	size_t length = link ? strnlen(link, size) : 0;

	memcpy(target, link ?: "", length);
	return (ssize_t)length;
}

/* Even a name that the path only passes through, as in a/../b, must not become a symlink. */
static bool keep_name(void *context, const char *path, bool is_link)
{
	struct way *way = context;

	add_mark(way->scan, path, is_link ? way->link_mark : (struct mark){});
	way->has_lifted_link |= is_link && path_rules_is_lifted(&way->scan->guard->rules, path);
	return true;
}

static char *walk(struct way *way, const char *path, bool keep)
{
	const struct sharing *sharing = way->scan->host.sharing;
	const struct path_walker walker = { read_link, keep ? keep_name : NULL, way };

	for (unsigned crossings = 0; path && crossings < CROSSING_LIMIT; crossings++) {
		bool left;
		AUTO_FREE char *end = route_walk_inside(sharing, path, &walker, &left);

		if (!end || !left)
			return end && sharing_find_writable(sharing, end) ? xstrdup(end) : NULL;
		path = look(way->scan, end).link;
	}
	return NULL;
}

char *target_resolve(struct scan *scan, const char *path)
{
	return walk(&(struct way){ scan }, path, false);
}

char *target_keep_way(struct scan *scan, const char *path, struct cause cause)
{
	return walk(&(struct way){ scan, { .file_zone = ZONE_HOST_RUN, .cause = cause } }, path,
		    true);
}

/* A symlink on the way to what may be written may itself go, and that is reported too. */
static struct mark mark_for_links(struct mark end)
{
	enum zone zone = MAX(end.zone, end.file_zone);

	if (zone == ZONE_OPEN && end.reported)
		return end;
	return (struct mark){ .file_zone = zone_is_protected(zone) ? zone : ZONE_HOST_RUN,
			      .cause = end.cause };
}

bool target_follow(struct scan *scan, const char *path, struct mark mark, const struct job *then)
{
	struct way way = { scan, mark_for_links(mark) };
	AUTO_FREE char *target = walk(&way, path, true);

	if (!target)
		return false;
	/* A symlink's target stands as the link does. */
	if (way.has_lifted_link && MAX(mark.zone, mark.file_zone) == ZONE_REFERENCED)
		mark = (struct mark){ .reported = true, .cause = mark.cause };
	add_mark(scan, target, mark);

	mode_t type = target_type(scan, target);

	if (then &&
	    (S_ISREG(type) ? then->format.syntax : S_ISDIR(type) && (mark.zone || mark.hidden)))
		scan_add_job(scan, &(struct job){ target, then->project, then->format, mark.zone });
	return true;
}

/* The rest of such a pattern holds beneath the link's target. */
static void link_patterns(struct scan *scan, const char *link, const char *target)
{
	struct patterns *linked = &scan->guard->rules.linked_folders;

	free(target_keep_way(scan, link, (struct cause){ link }));
	if (linked->size > LINKED_FOLDER_LIMIT || !aliases_add(linked, target, link))
		scan_report(scan, link, "--protect and --hide pass through too many symlinks");
}

void target_follow_link(struct scan *scan, const struct job *job)
{
	struct path_rules *rules = &scan->guard->rules;
	const struct share *share = sharing_find_writable(rules->sharing, job->path);
	struct path_info info = path_rules_lookup(rules, share, job->path);
	struct mark mark = { info.zone, .cause = { job->path, .lift = info.cause.lift } };
	AUTO_FREE char *target = target_resolve(scan, job->path);

	if (target && path_rules_pass_through(rules, job->path))
		link_patterns(scan, job->path, target);
	if (zone_is_git_data(info.zone) || info.zone == ZONE_GIT_MODULE)
		mark.zone = ZONE_OPEN;
	if (info.zone == ZONE_OPEN && info.likeness)
		mark.zone = ZONE_REFERENCED;
	/* A link back up would hide the whole workspace. */
	mark.hidden = info.hidden && target && !path_beneath(target, job->path);
	mark.reported = info.reported && mark.zone == ZONE_OPEN;
	if (mark.zone == ZONE_OPEN && !mark.hidden && !mark.reported)
		return;
	if (!target_follow(scan, job->path, mark, job) &&
	    (job->format.syntax || mark.zone == ZONE_AGENT || mark.zone == ZONE_GIT_HOOKS ||
	     mark.zone == ZONE_GITHUB || mark.zone == ZONE_VSCODE))
		scan_report(scan, job->path, "it is a symlink that leads out of the workspace");
}
