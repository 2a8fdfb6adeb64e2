/* What a preset adds to the policy. It goes through the settings, so every limit holds for it. */
#include "policy/agent.h"
#include "policy/settings.h"

static char *apply(struct policy *policy, const struct setting *table, const char *name,
		   const char *text, const char *place, const char *secret)
{
	AUTO_FREE char *problem = policy_apply(policy, setting_nearest(table, name), text,
					       &(struct origin){ AUTHOR_USER, place, secret });

	return problem ? xformat("%s: %s %s", place, name, problem) : NULL;
}

char *agent_apply(struct policy *policy, const struct agent *agent, enum agent_field field,
		  const char *setting)
{
	char *problem = NULL;

	FOR_EACH_AGENT_VALUE(value, agent, field)
		problem = problem
				  ?: apply(policy, settings, setting, value->text, value->place,
					   NULL);
	return problem;
}

static const char *find_given(const struct policy *policy, const char *name)
{
	AUTO_FREE char *prefix = xformat("%s=", name);
	const char *value = NULL;

	for (size_t i = 0; i < policy->environment.count; i++)
		value = after_prefix(policy->environment.items[i], prefix) ?: value;
	return value;
}

static bool is_set(const char *value)
{
	return value && *value;
}

/* The user's own variables win. */
static char *grant_variable(struct policy *policy, const char *text, const char *place)
{
	AUTO_FREE char *name = xstrndup(text, strcspn(text, "="));

	return find_given(policy, name) ? NULL : apply(policy, settings, "env", text, place, NULL);
}

static const struct agent_value *find_value(const struct agent *agent, enum agent_field field,
					    const char *key)
{
	const struct agent_value *last = NULL;

	FOR_EACH_AGENT_VALUE(value, agent, field)
		if (equal(value->key, key))
			last = value;
	return last;
}

/* A key that the guest holds itself needs only a way to its host. */
static char *grant_way(struct policy *policy, const char *host, const char *place)
{
	AUTO_FREE char *bare = xstrndup(host, strcspn(host, "/ \t"));

	return apply(policy, settings, "allow", bare, place, NULL);
}

/* Those of the key's requests that are relative to `base`, or without one those that name a host.
 */
static char *grant_requests(struct policy *policy, const char *key, const char *base)
{
	AUTO_FREE char *start = xstrdup(base ?: "");
	char *problem = NULL;

	while (ends_with(start, "/"))
		start[strlen(start) - 1] = '\0';
	FOR_EACH_AGENT_VALUE(request, &policy->agent, AGENT_REQUESTS) {
		size_t method = strcspn(request->text, " \t");
		const char *rest = request->text + method + strspn(request->text + method, " \t");
		AUTO_FREE char *whole =
			xformat("%.*s %s%s", (int)method, request->text, start, rest);

		if (problem || !equal(request->key, key) || (*rest == '/') != (base != NULL))
			continue;
		problem = policy->secret->exposed ? grant_way(policy, rest, request->place)
						  : apply(policy, secret_settings, "requests",
							  whole, request->place, key);
	}
	return problem;
}

static char *grant_host(struct policy *policy, const char *key, const char *host, const char *place)
{
	AUTO_FREE char *bare = xstrndup(host, strcspn(host, "/"));

	strings_add_once(&policy->agent.hosts, bare);
	if (policy->secret->exposed)
		return grant_way(policy, host, place);
	if (policy->agent.without_api_check || !find_value(&policy->agent, AGENT_REQUESTS, key))
		return apply(policy, secret_settings, "hosts", host, place, key);
	return grant_requests(policy, key, host)
		       ?: grant_variable(policy, "HUTCH_API_CHECK=1", place);
}

static char *grant_base_url(struct policy *policy, const struct agent_value *variable,
			    const char *url)
{
	const char *secure = after_prefix(url, "https://");
	const char *host = secure ?: after_prefix(url, "http://");

	if (!host || strpbrk(host, "@?#, "))
		return xformat(
			"%s must be https://HOST[:PORT][/PATH], with no login or query in it",
			variable->text);
	if (!secure && !policy->secret->exposed)
		return xformat(
			"%s is plain HTTP, over which no key is brokered; use https, or give "
			"the task a key of no value with --expose-secret %s",
			variable->text, variable->key);
	return grant_host(policy, variable->key, host, variable->text)
		       ?: grant_variable(policy, variable->text, variable->place);
}

static char *grant_hosts(struct policy *policy, const char *key)
{
	const struct agent *agent = &policy->agent;
	const struct agent_value *base = find_value(agent, AGENT_BASE_URL, key);
	const char *url = base ? find_given(policy, base->text) ?: getenv(base->text) : NULL;
	char *problem = NULL;

	if (is_set(url))
		return grant_base_url(policy, base, url);
	FOR_EACH_AGENT_VALUE(host, agent, AGENT_HOSTS)
		if (!problem && equal(host->key, key))
			problem = grant_host(policy, key, host->text, host->place);
	return problem ?: grant_requests(policy, key, NULL);
}

static bool policy_has(const struct policy *policy, const char *key, const char *setting)
{
	FOR_EACH_ENTRY(entry, policy)
		if (equal(entry->secret ?: "", key) && equal(entry->setting->name, setting))
			return true;
	return false;
}

static char *grant_headers(struct policy *policy, const char *key)
{
	const struct agent_value *header = find_value(&policy->agent, AGENT_HEADER, key);
	char *problem = NULL;

	if (header && !policy_has(policy, key, "header"))
		problem =
			apply(policy, secret_settings, "header", header->text, header->place, key);
	FOR_EACH_AGENT_VALUE(carrier, &policy->agent, AGENT_CARRIERS)
		if (!problem && equal(carrier->key, key))
			problem = apply(policy, secret_settings, "carriers", carrier->text,
					carrier->place, key);
	return problem;
}

static char *grant_key(struct policy *policy, const char *key)
{
	const struct agent_value *alias = find_value(&policy->agent, AGENT_ALIAS, key);
	bool present = is_set(getenv(key));

	FOR_EACH_SECRET(secret, policy)
		present |= equal(secret->terms.name, key) && secret->from;
	if (!present && !(alias && is_set(getenv(alias->text))))
		return NULL;

	const char *unnamed = secret_find(policy, key, &policy->secret);
	char *problem = unnamed ? xformat("[key %.100s]: %s", key, unnamed) : NULL;

	if (!problem && !present)
		problem =
			apply(policy, secret_settings, "variable", alias->text, alias->place, key);
	policy->agent.has_key = true;
	return problem ?: grant_headers(policy, key) ?: grant_hosts(policy, key);
}

/* With a sign-in no host has a secret, so the gateway passes its TLS through unread. */
char *agent_grant(struct policy *policy)
{
	const struct agent *agent = &policy->agent;
	AUTO_FREE char *flags =
		xformat(AGENT_FLAGS_VARIABLE "=%s", agent_get(agent, AGENT_FLAGS) ?: "");
	AUTO_FREE char *path = xformat("%s/" AGENT_FILE_NAME, agent->folder);
	char *problem = grant_variable(policy, flags, path);

	FOR_EACH_AGENT_VALUE(value, agent, AGENT_ENV)
		problem = problem ?: grant_variable(policy, value->text, value->place);
	if (agent->signs_in && !agent_get(agent, AGENT_SIGN_IN))
		return problem ?: xformat("the preset %s has no sign-in; use a key", agent->name);
	if (agent->signs_in)
		return problem ?: agent_apply(policy, agent, AGENT_SIGN_IN_ALLOW, "allow");
	for (size_t i = 0; i < agent->keys.count && !problem; i++)
		problem = grant_key(policy, agent->keys.items[i]);
	return problem ?: agent_apply(policy, agent, AGENT_ALLOW, "allow");
}

char *agent_check_key(const struct agent *agent)
{
	const char *command = agent_get(agent, AGENT_SIGN_IN);
	AUTO_BUFFER struct buffer names = {};

	if (agent->has_key || agent->signs_in || agent->keys.count == 0)
		return NULL;
	for (size_t i = 0; i < agent->keys.count; i++) {
		const struct agent_value *alias =
			find_value(agent, AGENT_ALIAS, agent->keys.items[i]);
		AUTO_FREE char *name = xformat("%s%s%s%s", i ? " or " : "", agent->keys.items[i],
					       alias ? " or " : "", alias ? alias->text : "");

		buffer_append(&names, name, strlen(name));
	}
	if (!command)
		return xformat("%s needs a key: set %s", agent->name, names.data);
	return xformat("%s needs a key: set %s. Or sign in, in a VM that lasts: hutch create dev "
		       "--agent %s --sign-in && hutch exec dev -- %s",
		       agent->name, names.data, agent->name, command);
}
