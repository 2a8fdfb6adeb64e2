/*
 * What is kept of each detached task, while it runs and afterwards. Each has a folder, named by
 * its time, which its supervisor locks for as long as the task lasts:
 *
 *   task.json   its record. It has "run" once the task has started, and "status" once it has ended.
 *   N.out       the Nth piece of its output. Only the newest few stay.
 *   report      what 'hutch run -d' would have printed at the end
 *
 * So a record without a status, in a folder that nobody holds, is of a supervisor that was killed.
 * Failure is false or -1, with errno.
 */
#pragma once

#include "base/alloc.h"
#include "base/json.h"

#define OUTPUT_REPORT "report"

enum {
	OUTPUT_FORMAT_VERSION = 1,
	OUTPUT_PIECE_SIZE = MIB,
	OUTPUT_PIECE_COUNT = 8,
};

/* The writer's side. All zeros keeps nothing. */
struct output {
	char *id;
	json_t *record;
	int lock_fd, piece_fd;
	uint64_t size; /* of all that was ever written */
	int error;     /* why some of it is missing, or 0 */
};

/* These take over `facts`, and add them to the record. The first also prunes. */
bool output_create(struct output *output, json_t *facts);
bool output_update(struct output *output, json_t *facts);

void output_append(struct output *output, const char *data, size_t size);

/* The last update, and then output_close. */
void output_finish(struct output *output, json_t *facts);
void output_close(struct output *output);

/* The caller frees it. `file` may be empty. */
char *outputs_path(const char *id, const char *file);

/* A record, with its "id"; or NULL if it cannot be read. */
json_t *outputs_read_record(const char *id);

/* Appends all the records to an array, the oldest first. */
void outputs_list(json_t *records);

bool outputs_is_live(const char *id);

/* How many tasks that have not ended go by that name. */
size_t outputs_count_live(const char *name);

/* Reads on from `*position`, and moves that: by more than it returns if a part is no longer kept.
 */
ssize_t outputs_read(const char *id, uint64_t *position, char *data, size_t size);

/* Of tasks that have ended, removes the old and the surplus, or `all`. Returns the size of that. */
uint64_t outputs_prune(bool all, bool dry);
