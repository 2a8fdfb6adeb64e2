#include "client/detached.h"

#include <poll.h>
#include <sys/file.h>

#include "base/disk.h"
#include "base/path.h"
#include "client/names.h"
#include "client/vm.h"
#include "protocol/outputs.h"

enum {
	KILL_PATIENCE_MS = 90000 /* beyond all of a supervisor's own deadlines */
};

static void list_started(json_t *started)
{
	AUTO_JSON *records = json_array();
	json_t *record;
	size_t i;

	outputs_list(records);
	json_array_foreach(records, i, record)
		if (json_object_get(record, "run") || outputs_is_live(json_get_text(record, "id")))
			json_array_append(started, record);
}

static bool is_around(const json_t *record, const char *key, const char *here)
{
	const char *folder = json_get_text(record, key);

	return here && *folder && path_beneath(folder, here);
}

static const json_t *find_latest_here(const json_t *records)
{
	AUTO_FREE char *here = getcwd(NULL, 0);
	const json_t *record, *found = NULL;
	size_t i;

	json_array_foreach(records, i, record)
		if (is_around(record, "workspace", here) || is_around(record, "project", here))
			found = record;
	return found;
}

/* The newest of that name whose run's name starts with `run`. */
static const json_t *find_latest(const json_t *records, const char *name, const char *run)
{
	const json_t *record, *found = NULL;
	size_t i;

	json_array_foreach(records, i, record)
		if (equal(json_get_text(record, "name"), name) &&
		    after_prefix(json_get_text(record, "run"), run))
			found = record;
	return found;
}

/* Each start of a VM numbers its tasks anew, so the name of one that runs means only that start. */
static char *find_latest_named(json_t *records, const char *given, const json_t **latest)
{
	AUTO_JSON *candidates = json_copy(records);
	AUTO_FREE char *name = find_latest(records, given, "") ? xstrdup(given) : NULL;

	if (!name)
		client_list(candidates);

	char *problem = name ? NULL : names_choose(candidates, given, NAMES_GUESS, &name);

	if (problem)
		return problem;
	*latest = find_latest(records, name, after_prefix(name, given) ? "" : given);
	if (!*latest)
		return xformat(
			"%s has no detached task; 'hutch exec -d' and 'hutch run -d' start one",
			name);
	if (!after_prefix(name, given) || outputs_is_live(json_get_text(*latest, "id")))
		return NULL;

	AUTO_JSON *status = client_status(name);
	const char *run = json_get_text(*latest, "run"), *now = json_get_text(status, "run");

	if (*now && !equal(now, run))
		return xformat(
			"%s has had no detached task since it started; the start before is %s",
			name, run);
	return NULL;
}

static uint32_t get_task(const json_t *record)
{
	return (uint32_t)json_integer_value(json_object_get(record, "task"));
}

char *client_find_detached(const char *given, uint32_t task, json_t **record)
{
	AUTO_JSON *records = json_array();
	const json_t *latest = NULL;
	json_t *other, *found = NULL;
	size_t i;

	list_started(records);

	char *problem = given ? find_latest_named(records, given, &latest) : NULL;

	if (problem)
		return problem;
	latest = latest ?: find_latest_here(records);
	if (!latest)
		return xstrdup(
			"no task has run detached in this folder; 'hutch run -d' starts one");
	json_array_foreach(records, i, other)
		if (equal(json_get_text(other, "name"), json_get_text(latest, "name")) &&
		    equal(json_get_text(other, "run"), json_get_text(latest, "run")) &&
		    (task ? get_task(other) == task : !found || get_task(found) != 0))
			found = other;
	if (!found)
		return xformat("%s has no detached task %u; 'hutch ls' lists those that run",
			       json_get_text(latest, "name"), task);
	if (json_integer_value(json_object_get(found, "version")) > OUTPUT_FORMAT_VERSION)
		return xformat("that task of %s was kept by a newer hutch; use that",
			       json_get_text(found, "name"));
	*record = json_incref(found);
	return NULL;
}

bool client_has_ended(const char *name, uint32_t task)
{
	AUTO_JSON *record = NULL;
	AUTO_FREE char *problem = client_find_detached(name, task, &record);

	return record && equal(json_get_text(record, "name"), name) && get_task(record) == task &&
	       !outputs_is_live(json_get_text(record, "id"));
}

char *client_wait(json_t **record)
{
	const char *id = json_get_text(*record, "id"), *name = json_get_text(*record, "name");
	AUTO_FREE char *folder = outputs_path(id, "");
	AUTO_CLOSE int lock = disk_lock(folder, LOCK_SH);
	json_t *ended = lock < 0 ? NULL : outputs_read_record(id);

	if (!json_object_get(ended, "run")) {
		json_decref(ended);
		return xformat("the task of %s did not start, or has been pruned", name);
	}
	json_decref(*record);
	*record = ended;
	return NULL;
}

char *client_kill(const char *name, uint32_t task)
{
	const struct control_request request = { { .kind = CONTROL_KILL, .task = task } };
	struct control_reply reply;
	AUTO_CLOSE int fd = -1;
	char *problem = connection_request(name, &request, NULL, &reply, &fd);

	if (!problem &&
	    TEMP_FAILURE_RETRY(poll(&(struct pollfd){ fd, POLLIN }, 1, KILL_PATIENCE_MS)) <= 0)
		problem = xformat("%s does not answer; try 'hutch stop %s'", name, name);
	return problem;
}
