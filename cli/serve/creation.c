#include "cli/serve/creation.h"

#include "cli/serve/sandbox_vm.h"
#include "cli/serve/server.h"

#define EVERYWHERE "0.0.0.0/0"
#define NOWHERE "nothing.invalid"

enum {
	USUAL_SECONDS = 300,
	LONGEST_SECONDS = 365 * 24 * 60 * 60,
	KEPT_LIMIT = 64 * KIB, /* of a request, which stays in memory, and is in part an argument */
};

bool creation_read_timeout(struct call *call, const json_t *body, uint64_t *timeout_ms)
{
	const json_t *given = json_object_get(body, "timeout");
	json_int_t longest =
		(json_int_t)call->server->policy->reset_every_ms / 1000 ?: LONGEST_SECONDS;
	json_int_t seconds = given ? json_integer_value(given) : MIN(USUAL_SECONDS, longest);

	*timeout_ms = (uint64_t)seconds * 1000;
	if ((!given || json_is_integer(given)) && seconds >= 0 && seconds <= longest)
		return true;
	call_fail(call, 400, "a timeout is up to %lld whole seconds, the server's --reset-every",
		  longest);
	return false;
}

static bool has_only_texts(json_t *object)
{
	const char *key;
	json_t *value;

	json_object_foreach(object, key, value)
		if (!json_is_string(value))
			return false;
	return !object || json_is_object(object) || json_is_null(object);
}

bool creation_check_variables(struct call *call, json_t *variables)
{
	bool are_sound = has_only_texts(variables);
	const char *key;
	json_t *value;

	json_object_foreach(variables, key, value)
		are_sound = are_sound && *key && !strchr(key, '=');
	if (!are_sound)
		call_fail(call, 400, "variables are texts, under names without =");
	return are_sound;
}

/* What asks for nothing is no request. */
static bool asks(const json_t *value)
{
	return json_is_true(value) || json_is_number(value) || json_string_length(value) > 0 ||
	       json_array_size(value) > 0 ||
	       (json_object_size(value) > 0 && !json_is_false(json_object_get(value, "enabled")));
}

static bool check_keys(struct call *call, json_t *object, const char *const *known)
{
	const char *key;
	json_t *value;

	json_object_foreach(object, key, value) {
		const char *const *other = known;

		while (*other && !equal(*other, key))
			other++;
		if (!*other && asks(value)) {
			call_fail(call, 501,
				  equal(key, "autoPauseMemory")
					  ? CREATION_NO_MEMORY
					  : "hutch does not support a sandbox with %.100s",
				  key);
			return false;
		}
	}
	return true;
}

/* As Docker would spell it, with its registry first. To be freed. */
static char *spell_out(const char *name)
{
	size_t first = strcspn(name, "/");

	if (!name[first])
		return xformat("docker.io/library/%s", name);
	if (strcspn(name, ".:") < first || after_prefix(name, "localhost/"))
		return xstrdup(name);
	return xformat("docker.io/%s", name);
}

/* `place` ends with a slash. One with a path may be the image's own. */
static bool is_within(const char *name, const char *place)
{
	size_t length = strlen(place) - 1;

	return strncmp(name, place, length) == 0 &&
	       (name[length] == '/' ||
		(strcspn(place, "/") < length && strchr(":@", name[length])));
}

static bool may_pull(const struct policy *policy, const char *name)
{
	const struct strings *registries = &policy->serving.registries;
	AUTO_FREE char *whole = spell_out(name);

	for (size_t i = 0; i < registries->count; i++)
		if (is_within(whole, registries->items[i]) && !strstr(whole, ".."))
			return true;
	return false;
}

/* The images of set-ups and of agents were made for other projects. */
static bool check_template(struct call *call, const char *name)
{
	bool is_name = store_is_name(name) && !after_prefix(name, IMAGE_SETUP_PREFIX) &&
		       !after_prefix(name, IMAGE_AGENT_PREFIX);
	AUTO_FREE char *id = is_name ? store_find(name) : NULL;

	if (id || (is_name && may_pull(call->server->policy, name)))
		return true;
	call_fail(
		call, is_name ? 404 : 400,
		"there is no template '%.250s'; a template is one of 'hutch image ls', or an image "
		"in a registry that the server's --registry lists",
		name);
	return false;
}

/* With a list of what to allow, all else is denied whether or not the request says so. */
static json_t *find_narrowing(const json_t *body)
{
	const json_t *network = json_object_get(body, "network");
	json_t *allowed = json_array(), *denied = json_array(), *rule;
	bool is_closed = json_is_false(json_object_get(body, "allow_internet_access"));
	size_t i;

	json_array_foreach(json_object_get(network, "denyOut"), i, rule)
		if (equal(json_string_value(rule) ?: "", EVERYWHERE))
			is_closed = true;
		else
			json_array_append(denied, rule);
	json_array_extend(allowed, json_object_get(network, "allowOut"));
	json_array_foreach(allowed, i, rule)
		if (equal(json_string_value(rule) ?: "", EVERYWHERE) && !is_closed)
			json_array_clear(allowed);
	if (is_closed && json_array_size(allowed) == 0)
		json_array_append_new(allowed, json_string(NOWHERE));
	return json_pack("{so so}", "allow", allowed, "deny", denied);
}

static bool is_list_or_nothing(const json_t *value)
{
	return !value || json_is_null(value) || json_is_array(value);
}

/* What cannot be understood must not pass for no limit. */
static bool check_network(struct call *call, const json_t *body, const json_t *narrowing)
{
	const json_t *network = json_object_get(body, "network");
	const json_t *is_open = json_object_get(body, "allow_internet_access");
	AUTO_POLICY trial;

	policy_init(&trial);

	AUTO_FREE char *problem = sandbox_narrow(&trial, narrowing);

	if (!problem && (!network || json_is_null(network) || json_is_object(network)) &&
	    (!is_open || json_is_null(is_open) || json_is_boolean(is_open)) &&
	    is_list_or_nothing(json_object_get(network, "allowOut")) &&
	    is_list_or_nothing(json_object_get(network, "denyOut")))
		return true;
	call_fail(call, 400, "cannot narrow the network: %s",
		  problem ?: "a value has the wrong type");
	return false;
}

bool creation_read(struct call *call, json_t *body, struct sandbox_request *request)
{
	static const char *const keys[] = { "templateID", "timeout",
					    "metadata",	  "envVars",
					    "network",	  "autoPause",
					    "secure",	  "allow_internet_access",
					    NULL };
	const char *name =
		*json_get_text(body, "templateID") ? json_get_text(body, "templateID") : "base";
	json_t *network = json_object_get(body, "network");
	json_t *metadata = json_object_get(body, "metadata");

	*request = (struct sandbox_request){
		.image = equal(name, "base") || equal(name, IMAGE_DEFAULT_NAME) ? NULL : name,
		.narrowing = find_narrowing(body),
		.variables = json_object_get(body, "envVars"),
		.pauses = json_is_true(json_object_get(body, "autoPause")),
	};
	request->facts =
		json_pack("{ss ss sO* sO* sO* s{ss sb}}", "templateID", name, "alias", name,
			  "metadata", metadata, "network", network, "allowInternetAccess",
			  json_object_get(body, "allow_internet_access"), "lifecycle", "onTimeout",
			  request->pauses ? "pause" : "kill", "autoResume", false);
	if (json_dumpb(body, NULL, 0, JSON_COMPACT) > KEPT_LIMIT)
		call_fail(call, 413,
			  "a sandbox's metadata, variables and rules take at most 64 KiB");
	else if (!has_only_texts(metadata))
		call_fail(call, 400, "metadata are texts");
	return !call->has_answered && check_keys(call, body, keys) &&
	       check_keys(call, network, (const char *const[]){ "allowOut", "denyOut", NULL }) &&
	       check_network(call, body, request->narrowing) &&
	       creation_check_variables(call, request->variables) &&
	       creation_read_timeout(call, body, &request->timeout_ms) &&
	       (!request->image || check_template(call, name));
}

void creation_free(struct sandbox_request *request)
{
	json_decref(request->narrowing);
	json_decref(request->facts);
}
