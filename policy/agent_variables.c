#include "policy/agent_variables.h"

#include "base/text.h"
#include "policy/settings.h"

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

enum {
	RANDOM_LENGTH = 20 /* of a run of letters and digits that no model's name has */
};

static const char *const telling_words[] = { "auth",  "bearer", "cookie",    "credential", "key",
					     "passw", "secret", "signature", "token" };

const char *agent_find_given(const struct policy *policy, const char *name)
{
	AUTO_FREE char *prefix = xformat("%s=", name);
	const char *value = NULL;

	for (size_t i = 0; i < policy->environment.count; i++)
		value = after_prefix(policy->environment.items[i], prefix) ?: value;
	return value;
}

const char *agent_find_variable(const struct policy *policy, const char *name)
{
	const char *value = agent_find_given(policy, name) ?: getenv(name);

	return value && *value ? value : NULL;
}

char *agent_grant_variable(struct policy *policy, const char *text, const char *place)
{
	AUTO_FREE char *name = xstrndup(text, strcspn(text, "="));

	if (agent_find_given(policy, name))
		return NULL;

	AUTO_FREE char *problem = policy_apply(policy, setting_nearest(settings, "env"), text,
					       &(struct origin){ AUTHOR_USER, place });

	return problem ? xformat("%s: env %s", place, problem) : NULL;
}

static bool holds_variable(const char *value, const char *name)
{
	const char *other = getenv(name);

	return other && strlen(other) >= SECRET_TELLING_LENGTH && strstr(value, other);
}

/* A gateway's extra headers often have its key. In doubt the variable stays on the host. */
static bool may_hold_secret(const struct policy *policy, const char *value)
{
	for (size_t i = 0; i < policy->agent.keys.count; i++)
		if (holds_variable(value, policy->agent.keys.items[i]))
			return true;
	FOR_EACH_AGENT_VALUE(alias, &policy->agent, AGENT_ALIAS)
		if (holds_variable(value, alias->text))
			return true;
	FOR_EACH(word, telling_words)
		if (strcasestr(value, *word))
			return true;
	for (const char *c = value; *c; c++)
		if (strspn(c, ALPHANUMERIC) >= RANDOM_LENGTH)
			return true;
	return strstr(value, "://") && strpbrk(value, "@?");
}

char *agent_pass_variables(struct policy *policy)
{
	char *problem = NULL;

	FOR_EACH_AGENT_VALUE(name, &policy->agent, AGENT_PASS) {
		const char *value = getenv(name->text);

		if (problem || !value || agent_find_given(policy, name->text))
			continue;
		if (may_hold_secret(policy, value))
			strings_add_format(&policy->notices,
					   "%s may hold a secret, so %s does not get it; to let "
					   "the task read it: --env %s",
					   name->text, policy->agent.name, name->text);
		else
			problem = agent_grant_variable(policy, name->text, name->place);
	}
	return problem;
}

char *agent_expand_host(struct policy *policy, const struct agent_value *value, char **host)
{
	*host = xstrdup(value->text);
	for (const char *mark; (mark = strstr(*host, "${"));) {
		AUTO_FREE char *name = xstrndup(mark + 2, text_variable_length(mark + 2));
		const char *end = mark + 2 + strlen(name),
			   *label = agent_find_variable(policy, name);

		if (!*name || *end != '}')
			return xformat("%s: write a variable as ${NAME}", value->place);
		if (!label || label[strspn(label, ALPHANUMERIC "-")])
			return xformat("%s goes to %s, so set %s to that part of the name, in "
				       "letters, digits and dashes",
				       value->key, value->text, name);

		AUTO_FREE char *old = *host;

		*host = xformat("%.*s%s%s", (int)(mark - old), old, label, end + 1);

		char *problem = agent_grant_variable(policy, name, value->place);

		if (problem)
			return problem;
	}
	return NULL;
}
