#include "workspace/undo/changes.h"

#include <fcntl.h>

#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "protocol/paths.h"
#include "workspace/xattrs.h"

enum {
	TICK_SECONDS = 2,   /* of the coarsest clock that a file system has */
	CHANGE_SECONDS = 5, /* that a single change is taken to last at most */
};

void changes_bind(struct jail *jail, const struct point_set *set)
{
	for (size_t i = 0; i < set->count; i++) {
		AUTO_FREE char *source = xformat("%s/%s", set->store, set->names[i]);
		AUTO_FREE char *target = xformat("points/%zu", i);

		jail_bind(jail, source, target, JAIL_READ);
	}
}

static int open_part(size_t point, const char *name)
{
	AUTO_FREE char *path = xformat("/points/%zu/%s", point, name);

	return open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
}

static bool is_plain_path(const char *path)
{
	AUTO_FREE char *closed = xformat("/%s/", path);

	return strlen(path) < SHARED_PATH_MAX && !strstr(closed, "//") && !strstr(closed, "/./") &&
	       !strstr(closed, "/../");
}

static bool is_shared(const struct changes *changes, const char *path)
{
	const struct sharing *sharing = changes->host.sharing;

	for (size_t i = changes->set->lacks_workspace ? 1 : 0; i < sharing->count; i++)
		if (path_beneath(sharing->shares[i].name, path))
			return sharing->shares[i].kind <= SHARE_GIT;
	return false;
}

static bool has_content(const struct file_state *state)
{
	return S_ISREG(state->mode) || S_ISLNK(state->mode);
}

bool change_is_git_index(const struct change *change)
{
	return equal(path_last_name(change->path), "index") &&
	       (after_prefix(change->path, "git/") || strstr(change->path, "/.git/"));
}

/* A second change within one tick of the clock would leave a file's times as they are. */
static bool is_void(const struct changes *changes, const struct change *change)
{
	const struct file_state *before = &change->before, *after = &change->after;

	if (change->pending_until || change->touches_xattrs || !file_state_is_like(before, after))
		return false;
	return change->keeping == KEPT_IN_PLACE ||
	       (before->inode == after->inode &&
		time_compare(before->changed, after->changed) == 0 &&
		before->changed.tv_sec < changes->opened.tv_sec - TICK_SECONDS);
}

static bool goes_on_from(const struct change *change, const struct file_state *next)
{
	return change->pending_until || file_state_is_like(&change->after, next) ||
	       (change_is_git_index(change) && next->mode && change->after.size == next->size);
}

static void take_xattrs(struct change *change, const struct journal_record *record)
{
	const struct journal_xattrs *xattrs = journal_record_xattrs(record);

	if (!xattrs || (change->before.mode & S_IFMT) != (record->before.mode & S_IFMT))
		return;
	if (!change->knows_xattrs)
		buffer_append(&change->xattrs, xattrs->set, xattrs->size);
	change->knows_xattrs = true;
	change->touches_xattrs |= xattrs->is_touched;
	if (xattrs->is_touched)
		change->xattrs_after = record->is_pending ? 0 : xattrs->after;
}

static void take_record(struct changes *changes, const struct journal_record *record, size_t point,
			time_t active, bool from_start)
{
	struct change *change = path_table_find(&changes->table, record->path);
	bool is_first = !change || change->is_void;
	bool was_edited = !is_first && !from_start && !goes_on_from(change, &record->before);

	if (!change) {
		change = path_table_add(&changes->table, record->path, sizeof(*change));
		change->path = path_table_key(change);
	}
	if (is_first || was_edited) {
		buffer_free(&change->xattrs);
		*change = (struct change){ change->path, record->before,
					   .was_edited = was_edited || change->was_edited };
	}
	take_xattrs(change, record);
	if (change->keeping == KEPT_IN_PLACE && has_content(&change->before) &&
	    (change->before.mode & S_IFMT) == (record->before.mode & S_IFMT)) {
		change->keeping = record->keeping;
		change->point = point;
		change->offset = record->offset;
		change->size = MIN(change->before.size, record->before.size);
		change->inode = record->before.inode;
		change->linked = record->linked;
	}
	change->after = record->after;
	change->is_mixed = record->is_mixed;
	change->pending_until = record->is_pending ? active + CHANGE_SECONDS : 0;
	change->is_void = is_void(changes, change);
}

/* The journal may still grow, so no more is read than its header has counted. */
static bool read_journal(struct changes *changes, size_t point, bool from_start)
{
	AUTO_CLOSE int fd = open_part(point, POINT_JOURNAL);
	struct journal_header header;

	if (fd < 0 || !read_all(fd, &header, sizeof(header)) || header.size < sizeof(header) ||
	    header.size > JOURNAL_SIZE_LIMIT)
		return false;

	size_t size = header.size - sizeof(header);
	AUTO_FREE char *records = xalloc(size + 1);

	if (!read_all(fd, records, size))
		return false;
	if (point == 0)
		changes->opened = header.opened;
	for (size_t at = 0; at < size;) {
		const struct journal_record *record = (const void *)(records + at);

		if (size - at <= sizeof(*record) || record->size <= sizeof(*record) ||
		    record->size > size - at || record->size % sizeof(uint64_t) ||
		    records[at + record->size - 1] || record->keeping > KEPT_AS_LINK ||
		    record->offset > INT64_MAX / 2 || record->before.size > INT64_MAX / 2 ||
		    (!journal_record_is_spare(record) && !is_plain_path(record->path)))
			return false;
		if (!journal_record_is_spare(record) && is_shared(changes, record->path))
			take_record(changes, record, point,
				    MIN(header.active.tv_sec, INT64_MAX / 2), from_start);
		at += record->size;
	}
	return true;
}

static int compare_changes(const void *a, const void *b)
{
	return strcmp((*(struct change *const *)a)->path, (*(struct change *const *)b)->path);
}

/* What is there is the interrupted change's doing, unless it is too late for that. */
static void settle(const struct changes *changes, struct change *change)
{
	struct file_state now = changes_look(changes, change->path);

	if (now.changed.tv_sec <= change->pending_until)
		change->after = now;
	change->pending_until = 0;
	change->is_void = is_void(changes, change);
}

/* As in ../lib/file. */
static char *name_outside(const struct sharing *sharing, const char *path)
{
	if (path_beneath(sharing->shares->name, path))
		return NULL;

	const struct share *share;
	AUTO_FREE char *on_host = sharing_to_host(sharing, path, &share);
	AUTO_FREE char *common = xstrdup(sharing_workspace(sharing));
	struct buffer name = {};

	if (!share || share->kind != SHARE_WORKSPACE)
		return NULL;
	while (*common && !path_beneath(common, on_host)) {
		*strrchr(common, '/') = '\0';
		buffer_append_text(&name, "../");
	}
	buffer_append_text(&name, *common ? path_beneath(common, on_host) : on_host + 1);
	return name.data;
}

void changes_load(struct changes *changes, const struct point_set *set, struct host host,
		  bool from_start)
{
	*changes = (struct changes){ set, host, .copies_fd = -1 };
	for (size_t point = 0; point < set->count; point++)
		if (!read_journal(changes, point, from_start))
			die("the undo point %s is damaged, or cannot be read", set->names[point]);
	changes->items = xresize(NULL, changes->table.table.count + 1, sizeof(struct change *));
	for (struct change *change = NULL; (change = path_table_next(&changes->table, change));) {
		if (change->pending_until)
			settle(changes, change);
		if (change->is_void)
			continue;
		change->outside_name = name_outside(host.sharing, change->path);
		changes->items[changes->count++] = change;
	}
	qsort(changes->items, changes->count, sizeof(struct change *), compare_changes);
}

void changes_free(struct changes *changes)
{
	for (struct change *change = NULL; (change = path_table_next(&changes->table, change));)
		free(change->outside_name);
	for (struct change *change = NULL; (change = path_table_next(&changes->table, change));)
		buffer_free(&change->xattrs);
	path_table_free(&changes->table);
	free(changes->items);
	close_fd(&changes->copies_fd);
}

struct change *changes_find(struct changes *changes, const char *path)
{
	struct change *change = path_table_find(&changes->table, path);

	return change && !change->is_void ? change : NULL;
}

struct file_state changes_look(const struct changes *changes, const char *path)
{
	AUTO_CLOSE int fd = open_beneath(changes->host.root_fd, path, O_PATH | O_NOFOLLOW);
	struct stat status;

	return fd >= 0 && fstat(fd, &status) == 0 ? file_state_of(&status) : (struct file_state){};
}

static bool is_during_undo(const struct point_set *set, struct timespec time)
{
	FOR_EACH(undo, set->undos)
		if (time_compare(undo->start, time) <= 0 && time_compare(time, undo->end) <= 0)
			return true;
	return false;
}

/*
 * The time of the last change to an inode also shows an edit whose time of modification was put
 * back. But it moves with any of the file's other links, and an undo gives the file a new one.
 */
bool change_is_as_left(const struct changes *changes, const struct change *change,
		       const struct file_state *now)
{
	const struct file_state *after = &change->after;
	AUTO_BUFFER struct buffer set = {};

	if (S_ISDIR(after->mode) && change->xattrs_after &&
	    xattrs_read_at(changes->host.root_fd, change->path, &set) &&
	    xattrs_digest(&set) != change->xattrs_after)
		return false;
	return !change->is_mixed && file_state_is_like(after, now) &&
	       (time_compare(after->changed, now->changed) == 0 || after->links > 1 ||
		now->links > 1 || is_during_undo(changes->set, now->changed));
}

bool change_has_other_xattrs(const struct changes *changes, const struct change *change)
{
	AUTO_BUFFER struct buffer set = {};

	return change->touches_xattrs &&
	       xattrs_read_at(changes->host.root_fd, change->path, &set) &&
	       !xattrs_equal(&set, &change->xattrs);
}

bool change_is_as_before(struct changes *changes, const struct change *change,
			 const struct file_state *now)
{
	AUTO_CONTENT(old);
	AUTO_CONTENT(current);

	if (now->mode != change->before.mode || now->size != change->before.size ||
	    change_has_other_xattrs(changes, change))
		return false;
	if (!has_content(now))
		return true;
	if (change->keeping == KEPT_IN_PLACE)
		return file_state_is_like(&change->before, now) ||
		       change_is_as_left(changes, change, now);
	return change_open_old(changes, change, &old) && !old.is_spoiled &&
	       changes_open_current(changes, change->path, &current) &&
	       content_equal(&old, &current);
}

void content_close(struct content *content)
{
	close_fd(&content->fd);
}

static bool open_link(const struct change *change, struct content *content)
{
	AUTO_FREE char *name = xformat(POINT_LINKS "/%llu", (unsigned long long)change->inode);
	struct stat status;

	content->fd = open_part(change->point, name);
	if (content->fd < 0 || fstat(content->fd, &status) < 0)
		return false;
	content->is_spoiled = (uint64_t)status.st_size < change->size ||
			      time_compare(status.st_mtim, change->linked) != 0;
	content->is_whole_file = (uint64_t)status.st_size == change->size;
	content->size = content->is_spoiled ? (uint64_t)status.st_size : change->size;
	return true;
}

static bool open_in_place(const struct changes *changes, const struct change *change,
			  struct content *content)
{
	const struct file_state now = changes_look(changes, change->path);

	if (!changes_open_current(changes, change->path, content))
		return false;
	if (change_has_grown(change)) {
		content->size = MIN(content->size, change->size);
		content->is_spoiled = !change_is_as_left(changes, change, &now);
	}
	return true;
}

bool change_open_old(struct changes *changes, const struct change *change, struct content *content)
{
	if (change->keeping == KEPT_IN_PLACE)
		return open_in_place(changes, change, content);
	if (change->keeping == KEPT_AS_LINK)
		return open_link(change, content);
	if (changes->copies_fd < 0 || changes->copies_point != change->point) {
		close_fd(&changes->copies_fd);
		changes->copies_fd = open_part(change->point, POINT_COPIES);
		changes->copies_point = change->point;
	}
	*content = (struct content){ dup(changes->copies_fd), (off_t)change->offset, change->size };
	return content->fd >= 0;
}

bool changes_open_current(const struct changes *changes, const char *path, struct content *content)
{
	AUTO_CLOSE int fd = open_beneath(changes->host.root_fd, path, O_PATH | O_NOFOLLOW);
	char target[PATH_MAX];
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return false;
	*content = (struct content){ -1, 0, (uint64_t)status.st_size };
	errno = EINVAL;
	if (S_ISREG(status.st_mode))
		content->fd = open_beneath(changes->host.root_fd, path,
					   O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
	else if (S_ISLNK(status.st_mode) &&
		 readlinkat(fd, "", target, sizeof(target)) == status.st_size)
		content->fd = open_sealed_file("target", target, content->size);
	return content->fd >= 0;
}

static bool read_piece(const struct content *content, uint64_t at, char *piece, size_t size)
{
	errno = ENODATA;
	return pread(content->fd, piece, size, content->offset + (off_t)at) == (ssize_t)size;
}

bool content_read(const struct content *content, size_t limit, struct buffer *out)
{
	errno = EFBIG;
	if (content->size > limit)
		return false;

	AUTO_FREE char *data = xalloc(content->size + 1);

	if (!read_piece(content, 0, data, content->size))
		return false;
	buffer_append(out, data, content->size);
	return true;
}

bool content_equal(const struct content *a, const struct content *b)
{
	char one[64 * KIB], two[sizeof(one)];

	for (uint64_t at = 0; a->size == b->size && at < a->size; at += sizeof(one)) {
		size_t size = MIN(sizeof(one), a->size - at);

		if (!read_piece(a, at, one, size) || !read_piece(b, at, two, size) ||
		    memcmp(one, two, size) != 0)
			return false;
	}
	return a->size == b->size;
}
