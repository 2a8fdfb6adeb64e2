#include "protocol/outputs.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/disk.h"
#include "base/io.h"
#include "protocol/folders.h"
#include "protocol/logs.h"

#define RECORD "task.json"
#define PIECE_SUFFIX ".out"

enum {
	KEPT_SECONDS = 30 * 24 * 60 * 60,
	KEPT_COUNT = 200,
	KEPT_BYTES = 256 * MIB,
	UNLOCKED_SECONDS = 60, /* for which a new folder may be on its way to its lock */
};

char *outputs_path(const char *id, const char *file)
{
	AUTO_FREE char *state = folder_path(FOLDER_STATE);

	return xformat("%s/outputs/%s%s%s", state, id, *file ? "/" : "", file);
}

/* The names sort as the numbers do. */
static char *piece_path(const char *id, uint64_t number)
{
	AUTO_FREE char *name = xformat("%014" PRIu64 PIECE_SUFFIX, number);

	return outputs_path(id, name);
}

bool output_update(struct output *output, json_t *facts)
{
	json_object_update_new(output->record, facts);
	if (!output->id)
		return false;

	AUTO_FREE char *path = outputs_path(output->id, RECORD);
	AUTO_FREE char *text = json_dumps(output->record, JSON_INDENT(2));

	return disk_replace(path, text, strlen(text));
}

bool output_create(struct output *output, json_t *facts)
{
	AUTO_JSON *own = facts;

	outputs_prune(false, false);
	*output = (struct output){ logs_name_run(),
				   json_pack("{si}", "version", OUTPUT_FORMAT_VERSION), -1, -1 };

	AUTO_FREE char *folder = outputs_path(output->id, "");

	if (make_folders(folder, 0700))
		output->lock_fd = disk_lock(folder, LOCK_EX);
	if (output->lock_fd >= 0 && output_update(output, json_incref(own)))
		return true;

	int error = errno;

	output_close(output);
	errno = error;
	return false;
}

static void open_piece(struct output *output)
{
	uint64_t number = output->size / OUTPUT_PIECE_SIZE;
	AUTO_FREE char *path = piece_path(output->id, number);

	if (number >= OUTPUT_PIECE_COUNT) {
		AUTO_FREE char *oldest = piece_path(output->id, number - OUTPUT_PIECE_COUNT);

		unlink(oldest);
	}
	output->piece_fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
}

/* What cannot be written is dropped, so that each piece but the last is full. */
void output_append(struct output *output, const char *data, size_t size)
{
	while (output->id && size > 0) {
		size_t room = OUTPUT_PIECE_SIZE - output->size % OUTPUT_PIECE_SIZE;

		if (output->piece_fd < 0)
			open_piece(output);

		ssize_t written =
			output->piece_fd < 0 ? -1 : write(output->piece_fd, data, MIN(size, room));

		if (written <= 0) {
			output->error = errno;
			return;
		}
		output->size += (size_t)written;
		data += written;
		size -= (size_t)written;
		if ((size_t)written == room)
			close_fd(&output->piece_fd);
	}
}

void output_close(struct output *output)
{
	if (!output->id)
		return;
	close_fd(&output->piece_fd);
	close_fd(&output->lock_fd);
	json_decref(output->record);
	free(output->id);
	*output = (struct output){};
}

void output_finish(struct output *output, json_t *facts)
{
	if (output->error)
		json_object_set_new(facts, "output_error", json_escaped(strerror(output->error)));
	output_update(output, facts);
	output_close(output);
}

json_t *outputs_read_record(const char *id)
{
	AUTO_FREE char *path = outputs_path(id, RECORD);
	AUTO_BUFFER struct buffer text = {};
	AUTO_JSON *record =
		read_file(path, MIB, &text) ? json_loads(text.data ?: "", 0, NULL) : NULL;

	return json_object_set_new(record, "id", json_string(id)) == 0 ? json_incref(record) : NULL;
}

static void list_ids(struct strings *ids)
{
	AUTO_FREE char *top = outputs_path("", "");

	disk_list(top, ids);
}

void outputs_list(json_t *records)
{
	AUTO_STRINGS struct strings ids = {};

	list_ids(&ids);
	for (size_t i = 0; i < ids.count; i++)
		json_array_append_new(records, outputs_read_record(ids.items[i]));
}

bool outputs_is_live(const char *id)
{
	AUTO_FREE char *folder = outputs_path(id, "");
	AUTO_CLOSE int lock = disk_lock(folder, LOCK_SH | LOCK_NB);

	return lock < 0 && errno == EWOULDBLOCK;
}

size_t outputs_count_live(const char *name)
{
	AUTO_JSON *records = json_array();
	const json_t *record;
	size_t i, count = 0;

	outputs_list(records);
	json_array_foreach(records, i, record)
		count += equal(json_get_text(record, "name"), name) &&
			 outputs_is_live(json_get_text(record, "id"));
	return count;
}

/* The first that is kept from that number on, or UINT64_MAX. */
static uint64_t find_piece(const char *id, uint64_t number)
{
	AUTO_FREE char *folder = outputs_path(id, "");
	AUTO_STRINGS struct strings names = {};

	disk_list(folder, &names);
	for (size_t i = 0; i < names.count; i++) {
		uint64_t found = strtoull(names.items[i], NULL, 10);

		if (ends_with(names.items[i], PIECE_SUFFIX) && found >= number)
			return found;
	}
	return UINT64_MAX;
}

ssize_t outputs_read(const char *id, uint64_t *position, char *data, size_t size)
{
	for (uint64_t number = find_piece(id, *position / OUTPUT_PIECE_SIZE); number != UINT64_MAX;
	     number = find_piece(id, number + 1)) {
		AUTO_FREE char *path = piece_path(id, number);
		AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

		if (fd < 0 && errno == ENOENT)
			continue;
		*position = MAX(*position, number * OUTPUT_PIECE_SIZE);

		ssize_t got =
			fd < 0 ? -1 : pread(fd, data, size, (off_t)(*position % OUTPUT_PIECE_SIZE));

		*position += (size_t)MAX(got, 0);
		return got;
	}
	return 0;
}

uint64_t outputs_prune(bool all, bool dry)
{
	AUTO_STRINGS struct strings ids = {};
	uint64_t bytes = 0, freed = 0;
	time_t now = time(NULL);
	size_t count = 0;
	struct stat status;

	list_ids(&ids);
	for (size_t i = ids.count; i-- > 0;) {
		AUTO_FREE char *folder = outputs_path(ids.items[i], "");
		AUTO_JSON *record = outputs_read_record(ids.items[i]);

		if (lstat(folder, &status) < 0 || outputs_is_live(ids.items[i]) ||
		    (!record && status.st_mtime > now - UNLOCKED_SECONDS))
			continue;

		uint64_t size = disk_usage(folder);

		if (!all && json_object_get(record, "run") && count < KEPT_COUNT &&
		    bytes + size <= KEPT_BYTES && status.st_mtime >= now - KEPT_SECONDS) {
			count++;
			bytes += size;
		} else if (dry || disk_remove(folder)) {
			freed += size;
		}
	}
	return freed;
}
