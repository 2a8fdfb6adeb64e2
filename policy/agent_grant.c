/* What a preset adds to the policy. It goes through the settings, so every limit holds for it. */
#include <strings.h>

#include "policy/agent_variables.h"
#include "policy/settings.h"

/* For 'when': the key is one that the user has given to --expose-secret. */
#define WHEN_EXPOSED "exposed"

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

static bool is_set(const char *value)
{
	return value && *value;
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
		       ?: agent_grant_variable(policy, "HUTCH_API_CHECK=1", place);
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
		       ?: agent_grant_variable(policy, variable->text, variable->place);
}

static char *grant_hosts(struct policy *policy, const char *key)
{
	const struct agent *agent = &policy->agent;
	const struct agent_value *base = find_value(agent, AGENT_BASE_URL, key);
	const char *url = base ? agent_find_variable(policy, base->text) : NULL;
	char *problem = NULL;

	if (url)
		return grant_base_url(policy, base, url);
	FOR_EACH_AGENT_VALUE(value, agent, AGENT_HOSTS) {
		AUTO_FREE char *host = NULL;

		if (!problem && equal(value->key, key))
			problem = agent_expand_host(policy, value, &host)
					  ?: grant_host(policy, key, host, value->place);
	}
	return problem ?: grant_requests(policy, key, NULL);
}

static bool policy_has(const struct policy *policy, const char *key, const char *setting)
{
	FOR_EACH_ENTRY(entry, policy)
		if (equal(entry->secret ?: "", key) && equal(entry->setting->name, setting))
			return true;
	return false;
}

/* The user's own section wins. */
static char *grant_default(struct policy *policy, const char *key, enum agent_field field,
			   const char *setting)
{
	const struct agent_value *value = find_value(&policy->agent, field, key);

	if (!value || policy_has(policy, key, setting))
		return NULL;
	return apply(policy, secret_settings, setting, value->text, value->place, key);
}

static char *grant_headers(struct policy *policy, const char *key)
{
	char *problem = grant_default(policy, key, AGENT_HEADER, "header")
				?: grant_default(policy, key, AGENT_PREFIX, "prefix");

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

static bool is_met(const struct policy *policy, const struct agent_value *when)
{
	const char *value = agent_find_variable(policy, when->text);

	if (!equal(when->text, WHEN_EXPOSED))
		return value && !equal(value, "0") && strcasecmp(value, "false") != 0;
	FOR_EACH_SECRET(secret, policy)
		if (equal(secret->terms.name, when->key))
			return secret->exposed;
	return false;
}

/* The first key whose 'when' is met takes the place of all others. */
static char *grant_keys(struct policy *policy)
{
	const struct agent *agent = &policy->agent;
	const char *unserved = NULL;
	char *problem = NULL;

	FOR_EACH_AGENT_VALUE(when, agent, AGENT_WHEN) {
		if (!is_met(policy, when))
			continue;
		problem = grant_key(policy, when->key);
		if (problem || (agent->has_key && equal(when->text, WHEN_EXPOSED)))
			return problem;
		if (agent->has_key)
			return agent_grant_variable(policy, when->text, when->place);
		if (!equal(when->text, WHEN_EXPOSED) && !agent_find_given(policy, when->text))
			unserved = when->text;
	}
	for (size_t i = 0; i < agent->keys.count && !problem; i++)
		if (!find_value(agent, AGENT_WHEN, agent->keys.items[i]))
			problem = grant_key(policy, agent->keys.items[i]);
	if (unserved)
		strings_add_format(&policy->notices,
				   "%s is set, but its key is not, so %s goes the usual way",
				   unserved, agent->name);
	return problem;
}

/* With a sign-in no host has a secret, so the gateway passes its TLS through unread. */
char *agent_grant(struct policy *policy)
{
	const struct agent *agent = &policy->agent;
	AUTO_FREE char *flags =
		xformat(AGENT_FLAGS_VARIABLE "=%s", agent_get(agent, AGENT_FLAGS) ?: "");
	AUTO_FREE char *path = xformat("%s/" AGENT_FILE_NAME, agent->folder);
	char *problem = agent_grant_variable(policy, flags, path);

	FOR_EACH_AGENT_VALUE(value, agent, AGENT_ENV)
		problem = problem ?: agent_grant_variable(policy, value->text, value->place);
	problem = problem ?: agent_pass_variables(policy);
	if (agent->signs_in && !agent_get(agent, AGENT_SIGN_IN))
		return problem ?: xformat("the preset %s has no sign-in; use a key", agent->name);
	if (agent->signs_in)
		return problem ?: agent_apply(policy, agent, AGENT_SIGN_IN_ALLOW, "allow");
	return problem ?: grant_keys(policy) ?: agent_apply(policy, agent, AGENT_ALLOW, "allow");
}

/* Adds a usual key's variables to `names`, and how to choose any other to `others`. */
static void describe_key(const struct agent *agent, const char *key, struct strings *names,
			 struct strings *others)
{
	const struct agent_value *alias = find_value(agent, AGENT_ALIAS, key);
	const struct agent_value *when = find_value(agent, AGENT_WHEN, key);

	if (!when)
		strings_add(names, key);
	else if (equal(when->text, WHEN_EXPOSED))
		strings_add_format(others, "use --expose-secret %s, and the task can read that",
				   key);
	else
		strings_add_format(others, "set %s and %s", when->text, key);
	if (alias && !when)
		strings_add(names, alias->text);
}

char *agent_check_key(const struct agent *agent)
{
	const char *command = agent_get(agent, AGENT_SIGN_IN);
	AUTO_STRINGS struct strings names = {}, others = {}, ways = {};

	if (agent->has_key || agent->signs_in || agent->keys.count == 0)
		return NULL;
	for (size_t i = 0; i < agent->keys.count; i++)
		describe_key(agent, agent->keys.items[i], &names, &others);

	AUTO_FREE char *usual = strings_join(&names, " or ");

	if (names.count > 0)
		strings_add_format(&ways, "set %s", usual);
	strings_add_all(&ways, &others);
	if (command)
		strings_add_format(&ways,
				   "sign in, in a VM that lasts: hutch create dev --agent %s "
				   "--sign-in && hutch exec dev -- %s",
				   agent->name, command);

	AUTO_FREE char *all = strings_join(&ways, ". Or ");

	return xformat("%s needs a key: %s", agent->name, all);
}
