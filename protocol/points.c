#include "protocol/points.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <time.h>

#include "base/disk.h"
#include "base/io.h"
#include "protocol/folders.h"

#define POINT_RECORD "point.json"
#define POINT_PATHS "paths"

enum {
	DAY_SECONDS = 24 * 60 * 60,
	MARGIN_SECONDS = 60,
	SMALL_SIZE = 256 * MIB,
	SMALL_DAYS = 14,
	LARGE_DAYS = 2,
};

void point_free(struct point *point)
{
	char *const texts[] = { point->name,	point->folder, point->run,    point->vm,
				point->command, point->undoes, point->project };

	FOR_EACH(text, texts)
		free(*text);
	strings_free(&point->shares);
	*point = (struct point){};
}

void points_free(struct points *points)
{
	FOR_EACH_POINT(point, points)
	point_free(point);
	free(points->items);
	*points = (struct points){};
}

char *points_folder(void)
{
	AUTO_FREE char *state = folder_path(FOLDER_STATE);

	return xformat("%s/undo", state);
}

static bool read_paths(struct point *point)
{
	AUTO_FREE char *file = xformat("%s/" POINT_PATHS, point->folder);
	AUTO_BUFFER struct buffer paths = {};

	if (!read_file(file, MIB, &paths))
		return false;
	FOR_EACH_RECORD(path, &paths)
		if (point->project)
			strings_add(&point->shares, path);
		else
			point->project = xstrdup(path);
	return point->shares.count > 0 && point->shares.count % 2 == 0;
}

static bool read_header(const char *folder, struct journal_header *header)
{
	AUTO_FREE char *path = xformat("%s/" POINT_JOURNAL, folder);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

	return fd >= 0 && read_all(fd, header, sizeof(*header));
}

enum reading {
	READ_WHOLE,
	READ_NOTHING, /* it has no change, or is being made or removed */
	READ_NEWER,
};

/* `point` is to be freed in any case. */
static enum reading read_point(const char *store, const char *name, struct point *point)
{
	AUTO_FREE char *path = xformat("%s/%s/" POINT_RECORD, store, name);
	AUTO_JSON *record = json_load_file(path, 0, NULL);

	*point = (struct point){
		.name = xstrdup(name),
		.folder = xformat("%s/%s", store, name),
		.run = xstrdup(json_get_text(record, "run")),
		.vm = xstrdup(json_get_text(record, "vm")),
		.task = (uint32_t)json_integer_value(json_object_get(record, "task")),
		.command = xstrdup(json_get_text(record, "command")),
		.undoes = xstrdup(json_get_text(record, "undoes")),
	};
	if (json_integer_value(json_object_get(record, "version")) > POINT_FORMAT_VERSION)
		return READ_NEWER;
	return read_paths(point) && read_header(point->folder, &point->header) &&
			       point->header.size > sizeof(point->header)
		       ? READ_WHOLE
		       : READ_NOTHING;
}

static int compare_points(const void *first, const void *second)
{
	const struct point *a = first, *b = second;

	return time_compare(a->header.opened, b->header.opened) ?: strverscmp(a->name, b->name);
}

/* The margin is for coarse clocks, and for one that is set back. */
static bool is_older(const char *store, const char *name, time_t time)
{
	AUTO_FREE char *folder = xformat("%s/%s", store, name);
	struct stat status;

	return time > 0 && stat(folder, &status) == 0 && status.st_mtime < time - MARGIN_SECONDS;
}

size_t points_list(const char *store, struct points *points)
{
	return points_list_since(store, 0, points);
}

size_t points_list_since(const char *store, time_t time, struct points *points)
{
	AUTO_STRINGS struct strings names = {};
	size_t newer = 0;

	disk_list(store, &names);
	points->items =
		xresize(points->items, points->count + names.count + 1, sizeof(struct point));
	for (size_t i = 0; i < names.count; i++) {
		if (is_older(store, names.items[i], time))
			continue;

		enum reading reading =
			read_point(store, names.items[i], &points->items[points->count]);

		if (reading == READ_WHOLE)
			points->count++;
		else
			point_free(&points->items[points->count]);
		newer += reading == READ_NEWER;
	}
	qsort(points->items, points->count, sizeof(struct point), compare_points);
	return newer;
}

static bool write_part(const struct point *point, const char *name, const void *data, size_t size)
{
	AUTO_FREE char *path = xformat("%s/%s", point->folder, name);

	return write_file(path, data, size, 0600);
}

int point_create(const struct point *point)
{
	AUTO_JSON *record = json_pack("{si ss ss sI ss ss}", "version", POINT_FORMAT_VERSION, "run",
				      point->run, "vm", point->vm, "task", (json_int_t)point->task,
				      "command", point->command, "undoes", point->undoes);
	AUTO_FREE char *text = json_dumps(record, JSON_INDENT(2));
	AUTO_BUFFER struct buffer paths = {};
	struct journal_header header = { .size = sizeof(header) };
	AUTO_CLOSE int folder =
		make_folders(point->folder, 0700) ? disk_lock(point->folder, LOCK_SH) : -1;

	if (folder < 0)
		return -1;
	buffer_append(&paths, point->project, strlen(point->project) + 1);
	for (size_t i = 0; i < point->shares.count; i++)
		buffer_append(&paths, point->shares.items[i], strlen(point->shares.items[i]) + 1);
	clock_gettime(CLOCK_REALTIME_COARSE, &header.opened);
	header.active = header.opened;
	if ((mkdirat(folder, POINT_LINKS, 0700) < 0 && errno != EEXIST) ||
	    !write_part(point, POINT_JOURNAL, &header, sizeof(header)) ||
	    !write_part(point, POINT_COPIES, "", 0) ||
	    !write_part(point, POINT_PATHS, paths.data, paths.size) ||
	    !write_part(point, POINT_RECORD, text, strlen(text)))
		return -1;
	return take_fd(&folder);
}

uint64_t point_size(const struct point *point)
{
	return point->header.size + point->header.copied + point->header.linked;
}

time_t point_expiry(const struct point *point)
{
	return point->header.active.tv_sec +
	       (time_t)DAY_SECONDS * (point_size(point) <= SMALL_SIZE ? SMALL_DAYS : LARGE_DAYS);
}

/* The record goes first, so that what an interruption leaves is no point any more. */
bool point_remove(const struct point *point, bool dry)
{
	AUTO_CLOSE int lock = disk_lock(point->folder, LOCK_EX | LOCK_NB);

	if (lock < 0 || dry)
		return lock >= 0;
	unlinkat(lock, POINT_RECORD, 0);
	return disk_remove(point->folder);
}

void points_expire(void)
{
	AUTO_FREE char *store = points_folder();
	AUTO_STRINGS struct strings names = {};

	disk_list(store, &names);
	for (size_t i = 0; i < names.count; i++) {
		CLEANUP(point_free) struct point point;
		enum reading reading = read_point(store, names.items[i], &point);
		struct stat status;

		if (reading == READ_WHOLE
			    ? time(NULL) >= point_expiry(&point)
			    : reading == READ_NOTHING && stat(point.folder, &status) == 0 &&
				      time(NULL) - status.st_mtime > DAY_SECONDS)
			point_remove(&point, false);
	}
}
