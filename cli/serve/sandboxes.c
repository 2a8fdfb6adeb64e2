#include "cli/serve/sandboxes.h"

#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/file.h>

#include "base/digest.h"
#include "base/disk.h"
#include "base/thread.h"
#include "cli/serve/sandbox_vm.h"
#include "cli/serve/server.h"
#include "images/scratch.h"
#include "images/store.h"
#include "protocol/logs.h"

enum state {
	STARTING,
	RUNNING,
	STOPPING,
	PAUSED,
	GONE,
};

struct sandbox {
	LIST_ENTRY(sandbox) link;
	struct sandboxes *sandboxes;
	unsigned users; /* the list, its thread, and those who wait */
	char *name;
	json_t *order; /* for its supervisor; only its thread touches that */
	json_t *facts, *variables;
	int disk_fd, image_lock, wake_fd;
	enum state state;
	enum state wish; /* RUNNING, PAUSED or GONE */
	bool pauses, has_run;
	int64_t end_ms;		  /* since the epoch */
	struct rejection failure; /* of its last start */
};

static void unlock(struct sandboxes **sandboxes)
{
	pthread_mutex_unlock(&(*sandboxes)->lock);
}

/* To the end of the scope. */
#define LOCK(of)                                                \
	CLEANUP(unlock) struct sandboxes *locked UNUSED = (of); \
	pthread_mutex_lock(&locked->lock)

PRINTF(3) static void refuse(struct rejection *rejection, int status, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	rejection->status = status;
	vsnprintf(rejection->message, sizeof(rejection->message), format, arguments);
	va_end(arguments);
}

static int64_t read_clock(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static json_t *format_time(int64_t ms)
{
	char date[32];

	strftime(date, sizeof(date), "%Y-%m-%dT%H:%M:%S",
		 gmtime_r(&(time_t){ ms / 1000 }, &(struct tm){}));
	return json_sprintf("%s.%03dZ", date, (int)(ms % 1000));
}

static void release(struct sandbox **pointer)
{
	struct sandbox *sandbox = *pointer;

	if (!sandbox || --sandbox->users > 0)
		return;
	json_decref(sandbox->order);
	json_decref(sandbox->facts);
	json_decref(sandbox->variables);
	free(sandbox->name);
	free(sandbox);
}

#define AUTO_SANDBOX CLEANUP(release) struct sandbox

/* Whoever calls it holds the sandbox, so that outlasts the list's share. */
static void set_state(struct sandbox *sandbox, enum state state)
{
	sandbox->state = state;
	pthread_cond_broadcast(&sandbox->sandboxes->changed);
	if (state != GONE)
		return;
	close_fd(&sandbox->disk_fd);
	close_fd(&sandbox->image_lock);
	close_fd(&sandbox->wake_fd);
	LIST_REMOVE(sandbox, link);
	sandbox->users--;
}

static void await_change(struct sandboxes *sandboxes)
{
	pthread_cond_wait(&sandboxes->changed, &sandboxes->lock);
}

static struct sandbox *hold(struct sandboxes *sandboxes, const char *name,
			    struct rejection *rejection)
{
	struct sandbox *sandbox;

	LIST_FOREACH(sandbox, &sandboxes->all, link)
		if (equal(sandbox->name, name) && sandbox->has_run) {
			sandbox->users++;
			return sandbox;
		}
	refuse(rejection, 404, "there is no sandbox %.100s", name);
	return NULL;
}

static json_t *describe(const struct sandbox *sandbox)
{
	json_t *facts = json_deep_copy(sandbox->facts);

	json_object_set_new(facts, "state",
			    json_string(sandbox->state == RUNNING ? "running" : "paused"));
	json_object_set_new(facts, "endAt", format_time(sandbox->end_ms));
	return facts;
}

/* Its disk suits only that image, which must not go while the sandbox is paused. */
static void note_start(struct sandbox *sandbox, const char *image_id, int64_t took_ms)
{
	AUTO_FREE char *folder = store_path(image_id);
	LOCK(sandbox->sandboxes);

	if (!sandbox->has_run) {
		sandbox->image_lock = disk_lock(folder, LOCK_SH);
		json_object_set_new(sandbox->order, "resumes", json_string(image_id));
	}
	sandbox->has_run = true;
	sandbox->end_ms += took_ms;
	set_state(sandbox, RUNNING);
}

/* How long it is to run on, or else 0. */
static int find_time_left(struct sandbox *sandbox)
{
	LOCK(sandbox->sandboxes);
	int64_t left = sandbox->end_ms - read_clock();

	eventfd_read(sandbox->wake_fd, &(eventfd_t){ 0 });
	if (left <= 0 && sandbox->wish == RUNNING)
		sandbox->wish = sandbox->pauses ? PAUSED : GONE;
	if (sandbox->wish == RUNNING)
		return (int)MIN(left, INT_MAX);
	set_state(sandbox, STOPPING);
	return 0;
}

/* A disk that has been paused is kept, whatever becomes of a later start. */
static void note_end(struct sandbox *own, const char *problem)
{
	LOCK(own->sandboxes);
	AUTO_SANDBOX *sandbox = own;
	bool is_kept = sandbox->has_run && sandbox->wish != GONE &&
		       (sandbox->wish == PAUSED || sandbox->state == STARTING);

	if (problem)
		refuse(&sandbox->failure, 500, "the sandbox did not start: %s", problem);
	set_state(sandbox, is_kept ? PAUSED : GONE);
}

static void *keep(void *argument)
{
	struct sandbox *sandbox = argument;
	int64_t began = read_clock();
	struct sandbox_vm vm;
	AUTO_FREE char *problem =
		sandbox_vm_start(&vm, sandbox->order, sandbox->disk_fd, sandbox->wake_fd);
	struct pollfd polls[] = { { vm.process_fd, POLLIN }, { sandbox->wake_fd, POLLIN } };

	if (!problem)
		note_start(sandbox, vm.image_id, read_clock() - began);
	for (int left; !problem && !polls[0].revents && (left = find_time_left(sandbox)) > 0;)
		poll(polls, ARRAY_SIZE(polls), left);
	processes_kill_all(sandbox->sandboxes->processes, sandbox->name);
	sandbox_vm_end(&vm);
	note_end(sandbox, problem);
	return NULL;
}

static bool has_room(const struct sandboxes *sandboxes, bool is_new, struct rejection *rejection)
{
	const struct policy *policy = sandboxes->policy;
	const struct sandbox *sandbox;
	uint64_t count = 0, memory = policy->memory;

	LIST_FOREACH(sandbox, &sandboxes->all, link) {
		count++;
		memory += sandbox->state == PAUSED ? 0 : policy->memory;
	}
	if (sandboxes->is_closed)
		refuse(rejection, 502, "the server is ending");
	else if (is_new && count >= policy->serving.sandbox_limit)
		refuse(rejection, 429, "the server has %ju sandboxes, which is its --max-sandboxes",
		       (uintmax_t)count);
	else if (memory > policy->serving.memory_limit)
		refuse(rejection, 429,
		       "the sandboxes that run take all of the server's --total-memory");
	return rejection->status == 0;
}

static void launch(struct sandbox *sandbox, uint64_t timeout_ms)
{
	sandbox->end_ms = read_clock() + (int64_t)timeout_ms;
	sandbox->wish = RUNNING;
	sandbox->state = STARTING;
	sandbox->failure = (struct rejection){};
	eventfd_read(sandbox->wake_fd, &(eventfd_t){ 0 });
	if (sandbox->disk_fd >= 0 && sandbox->wake_fd >= 0 && thread_try_start(keep, sandbox)) {
		sandbox->users++;
		return;
	}
	refuse(&sandbox->failure, 500, "cannot make a sandbox's disk or thread: %m");
	set_state(sandbox, sandbox->has_run ? PAUSED : GONE);
}

static json_t *await_start(struct sandbox *sandbox, struct rejection *rejection)
{
	while (sandbox->state == STARTING)
		await_change(sandbox->sandboxes);
	*rejection = sandbox->failure;
	return rejection->status ? NULL : describe(sandbox);
}

static json_t *list_texts(const struct strings *texts)
{
	json_t *list = json_array();

	for (size_t i = 0; i < texts->count; i++)
		json_array_append_new(list, json_string(texts->items[i]));
	return list;
}

json_t *sandboxes_create(struct sandboxes *sandboxes, const struct sandbox_request *request,
			 struct rejection *rejection)
{
	const struct policy *policy = sandboxes->policy;
	LOCK(sandboxes);

	if (!has_room(sandboxes, true, rejection))
		return NULL;

	AUTO_FREE char *token = digest_random(), *traffic = digest_random(),
		       *seed = digest_random();
	AUTO_SANDBOX *sandbox = xalloc(sizeof(*sandbox));

	*sandbox = (struct sandbox){
		.sandboxes = sandboxes,
		.users = 2,
		.name = logs_name_run(),
		.facts = json_deep_copy(request->facts),
		.variables = json_deep_copy(request->variables),
		.image_lock = -1,
		.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.disk_fd = scratch_open(),
		.pauses = request->pauses,
	};
	sandbox->order =
		json_pack("{ss ss ss* so so si}", "name", sandbox->name, "seed", seed, "image",
			  request->image, "options", list_texts(sandboxes->options), "narrowing",
			  json_deep_copy(request->narrowing), "audit", sandboxes->audit_fd);
	json_object_update_new(
		sandbox->facts,
		json_pack("{ss ss ss ss ss so si sI sI}", "sandboxID", sandbox->name, "clientID",
			  "hutch", "envdVersion", SERVER_ENVD_VERSION, "envdAccessToken", token,
			  "trafficAccessToken", traffic, "startedAt", format_time(read_clock()),
			  "cpuCount", policy->cpus, "memoryMB", (json_int_t)(policy->memory / MIB),
			  "diskSizeMB", (json_int_t)(policy->disk / MIB)));
	LIST_INSERT_HEAD(&sandboxes->all, sandbox, link);
	launch(sandbox, request->timeout_ms);
	return await_start(sandbox, rejection);
}

static bool is_changing(const struct sandbox *sandbox)
{
	return sandbox->state == STARTING || sandbox->state == STOPPING ||
	       (sandbox->state == RUNNING && sandbox->wish != RUNNING);
}

/* NULL, with the rejection, unless it then runs or is paused. */
static struct sandbox *hold_settled(struct sandboxes *sandboxes, const char *name,
				    struct rejection *rejection)
{
	struct sandbox *sandbox;

	while ((sandbox = hold(sandboxes, name, rejection)) && is_changing(sandbox)) {
		release(&sandbox);
		await_change(sandboxes);
	}
	return sandbox;
}

json_t *sandboxes_resume(struct sandboxes *sandboxes, const char *name, uint64_t timeout_ms,
			 struct rejection *rejection)
{
	LOCK(sandboxes);
	AUTO_SANDBOX *sandbox = hold_settled(sandboxes, name, rejection);

	if (!sandbox || (sandbox->state == PAUSED && !has_room(sandboxes, false, rejection)))
		return NULL;
	if (sandbox->state == PAUSED)
		launch(sandbox, timeout_ms);
	sandbox->end_ms = MAX(sandbox->end_ms, read_clock() + (int64_t)timeout_ms);
	return await_start(sandbox, rejection);
}

static void wish(struct sandbox *sandbox, enum state state)
{
	sandbox->wish = state;
	eventfd_write(sandbox->wake_fd, 1);
	if (sandbox->state == PAUSED)
		set_state(sandbox, state);
}

void sandboxes_pause(struct sandboxes *sandboxes, const char *name, struct rejection *rejection)
{
	LOCK(sandboxes);
	AUTO_SANDBOX *sandbox = hold_settled(sandboxes, name, rejection);

	if (sandbox && sandbox->state == PAUSED)
		refuse(rejection, 409, "the sandbox is paused already");
	if (!sandbox || rejection->status)
		return;
	wish(sandbox, PAUSED);
	while (sandbox->wish == PAUSED && is_changing(sandbox))
		await_change(sandboxes);
}

void sandboxes_kill(struct sandboxes *sandboxes, const char *name, struct rejection *rejection)
{
	LOCK(sandboxes);
	AUTO_SANDBOX *sandbox = hold(sandboxes, name, rejection);

	if (sandbox)
		wish(sandbox, GONE);
	while (sandbox && sandbox->state != GONE)
		await_change(sandboxes);
}

void sandboxes_close(struct sandboxes *sandboxes)
{
	LOCK(sandboxes);

	sandboxes->is_closed = true;
	for (struct sandbox *each = LIST_FIRST(&sandboxes->all), *next; each; each = next) {
		AUTO_SANDBOX *sandbox = each;

		sandbox->users++;
		next = LIST_NEXT(sandbox, link);
		wish(sandbox, GONE);
	}
	while (!LIST_EMPTY(&sandboxes->all))
		await_change(sandboxes);
}

void sandboxes_set_timeout(struct sandboxes *sandboxes, const char *name, uint64_t timeout_ms,
			   struct rejection *rejection)
{
	LOCK(sandboxes);
	AUTO_SANDBOX *sandbox = hold_settled(sandboxes, name, rejection);

	if (sandbox && sandbox->state == PAUSED)
		refuse(rejection, 404, "the sandbox is paused; connect to it first");
	if (!sandbox || rejection->status)
		return;
	sandbox->end_ms = read_clock() + (int64_t)timeout_ms;
	eventfd_write(sandbox->wake_fd, 1);
}

json_t *sandboxes_describe(struct sandboxes *sandboxes, const char *name)
{
	LOCK(sandboxes);
	AUTO_SANDBOX *sandbox = hold(sandboxes, name, &(struct rejection){});

	return sandbox && sandbox->wish != GONE ? describe(sandbox) : NULL;
}

json_t *sandboxes_list(struct sandboxes *sandboxes)
{
	LOCK(sandboxes);
	json_t *list = json_array();
	const struct sandbox *sandbox;

	LIST_FOREACH(sandbox, &sandboxes->all, link)
		if (sandbox->has_run && sandbox->wish != GONE)
			json_array_append_new(list, describe(sandbox));
	return list;
}

void sandboxes_add_variables(struct sandboxes *sandboxes, const char *name,
			     struct strings *variables)
{
	LOCK(sandboxes);
	AUTO_SANDBOX *sandbox = hold(sandboxes, name, &(struct rejection){});
	const char *key;
	json_t *value;

	json_object_foreach(sandbox ? sandbox->variables : NULL, key, value)
		strings_add_format(variables, "%s=%s", key, json_string_value(value));
}
