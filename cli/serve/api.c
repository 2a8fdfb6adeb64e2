/* The API for sandboxes as a whole. The paths are the same with and without /v2. */
#include <event2/http.h>

#include "base/text.h"
#include "cli/serve/creation.h"
#include "cli/serve/server.h"

enum {
	PAGE_LIMIT = 100
};

static void conclude(struct call *call, const struct rejection *rejection, int status,
		     json_t *sandbox)
{
	if (rejection->status) {
		call_fail(call, rejection->status, "%s", rejection->message);
		return;
	}
	if (sandbox)
		json_object_set_new(
			sandbox, "domain",
			json_escaped(call->server->domain ?: call_header(call, "host")));
	call_answer(call, status, sandbox);
}

static void create(struct call *call, const char *name UNUSED, json_t *body)
{
	CLEANUP(creation_free) struct sandbox_request request = {};
	struct rejection rejection = {};

	if (creation_read(call, body, &request))
		conclude(call, &rejection, 201,
			 sandboxes_create(&call->server->sandboxes, &request, &rejection));
}

/* The SDK encodes each name and value twice. */
static bool has_metadata(const json_t *sandbox, const char *wanted)
{
	struct evkeyvalq pairs;
	const struct evkeyval *pair;
	bool has_all = evhttp_parse_query_str(wanted, &pairs) == 0;

	TAILQ_FOREACH(pair, &pairs, next) {
		AUTO_FREE char *key = evhttp_uridecode(pair->key, 0, NULL);
		AUTO_FREE char *value = evhttp_uridecode(pair->value, 0, NULL);
		const json_t *own = json_object_get(json_object_get(sandbox, "metadata"), key);

		has_all = has_all && own && equal(json_string_value(own), value);
	}
	evhttp_clear_headers(&pairs);
	return has_all;
}

static bool is_wanted(const struct call *call, const json_t *sandbox)
{
	const char *states = call_parameter(call, "state"),
		   *image = call_parameter(call, "template");

	return (!*states || strstr(states, json_get_text(sandbox, "state"))) &&
	       (!*image || equal(image, json_get_text(sandbox, "templateID"))) &&
	       strcmp(json_get_text(sandbox, "startedAt"), call_parameter(call, "startedAfter")) >=
		       0 &&
	       has_metadata(sandbox, call_parameter(call, "metadata"));
}

/* Names sort by time, so a page's token is the name that it starts with. */
static void list(struct call *call, const char *name UNUSED, json_t *body UNUSED)
{
	AUTO_JSON *all = sandboxes_list(&call->server->sandboxes);
	const char *first = call_parameter(call, "nextToken");
	bool ascends = equal(call_parameter(call, "order"), "asc");
	size_t count = json_array_size(all);
	AUTO_FREE char *next = NULL;
	json_t *page = json_array();
	uint64_t limit;

	if (!text_to_number(call_parameter(call, "limit"), PAGE_LIMIT, &limit) || limit == 0)
		limit = PAGE_LIMIT;
	for (size_t i = 0; i < count && !next; i++) {
		json_t *sandbox = json_array_get(all, ascends ? count - 1 - i : i);
		const char *own = json_get_text(sandbox, "sandboxID");
		int order = *first ? strcmp(own, first) : 0;

		if ((ascends ? order < 0 : order > 0) || !is_wanted(call, sandbox))
			continue;
		json_object_del(sandbox, "envdAccessToken");
		json_object_del(sandbox, "trafficAccessToken");
		if (json_array_size(page) < limit)
			json_array_append(page, sandbox);
		else
			next = xformat("X-Next-Token: %s\r\n", own);
	}
	call_answer_with(call, 200, next ?: "", page);
}

static void get(struct call *call, const char *name, json_t *body UNUSED)
{
	json_t *sandbox = sandboxes_describe(&call->server->sandboxes, name);

	if (sandbox)
		conclude(call, &(struct rejection){}, 200, sandbox);
	else
		call_fail(call, 404, "there is no sandbox %.100s", name);
}

static void kill_sandbox(struct call *call, const char *name, json_t *body UNUSED)
{
	struct rejection rejection = {};

	sandboxes_kill(&call->server->sandboxes, name, &rejection);
	conclude(call, &rejection, 204, NULL);
}

static void pause_sandbox(struct call *call, const char *name, json_t *body)
{
	struct rejection rejection = {};

	if (json_is_true(json_object_get(body, "memory"))) {
		call_fail(call, 501, CREATION_NO_MEMORY);
		return;
	}
	sandboxes_pause(&call->server->sandboxes, name, &rejection);
	conclude(call, &rejection, 204, NULL);
}

static void resume(struct call *call, const char *name, json_t *body)
{
	struct rejection rejection = {};
	uint64_t timeout_ms;

	if (creation_read_timeout(call, body, &timeout_ms))
		conclude(call, &rejection, 200,
			 sandboxes_resume(&call->server->sandboxes, name, timeout_ms, &rejection));
}

static void set_timeout(struct call *call, const char *name, json_t *body)
{
	struct rejection rejection = {};
	uint64_t timeout_ms;

	if (!creation_read_timeout(call, body, &timeout_ms))
		return;
	sandboxes_set_timeout(&call->server->sandboxes, name, timeout_ms, &rejection);
	conclude(call, &rejection, 204, NULL);
}

static const struct {
	const char *method;
	const char *rest; /* after the name; NULL for a path without one */
	void (*answer)(struct call *call, const char *name, json_t *body);
} routes[] = {
	{ "POST", NULL, create },
	{ "GET", NULL, list },
	{ "GET", "", get },
	{ "DELETE", "", kill_sandbox },
	{ "POST", "/pause", pause_sandbox },
	{ "POST", "/connect", resume },
	{ "POST", "/resume", resume },
	{ "POST", "/timeout", set_timeout },
};

void api_answer(struct call *call)
{
	const char *method = call->request.head.method;
	const char *path = after_prefix(call->path, "/v2") ?: call->path;
	const char *named = after_prefix(path, "/sandboxes/");
	AUTO_FREE char *name = xstrndup(named ?: "", strcspn(named ?: "", "/"));

	FOR_EACH(route, routes) {
		if (!equal(route->method, method) ||
		    !(route->rest ? named && equal(named + strlen(name), route->rest)
				  : equal(path, "/sandboxes")))
			continue;

		AUTO_JSON *body = call_read_json(call);

		if (body)
			route->answer(call, name, body);
		return;
	}
	call_fail(call, 501, "hutch does not support %.20s %.200s; see hutch-serve(7)", method,
		  call->path);
}
