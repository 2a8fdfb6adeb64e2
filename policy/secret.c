#include "policy/secret.h"

#include <ctype.h>
#include <stdio.h>

#include "base/text.h"
#include "policy/settings.h"
#include "policy/units.h"

#define HEADER_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-_"

const char *secret_find(struct policy *policy, const char *name, struct secret **secret)
{
	if (!*name || name[text_variable_length(name)] || strlen(name) >= SECRET_NAME_SIZE)
		return "a secret is named like a variable, with up to 63 letters, digits and _";
	for (*secret = policy->secrets; *secret < policy->secrets + policy->secret_count; ++*secret)
		if (equal((*secret)->terms.name, name))
			return NULL;
	if (policy->secret_count == SECRET_LIMIT)
		return "there can be at most 32 secrets";
	policy->secret_count++;
	**secret = (struct secret){ .terms.header = "authorization", .timeout_ms = 30000 };
	text_copy((*secret)->terms.name, SECRET_NAME_SIZE, name);
	return NULL;
}

static const char *add_host(struct policy *policy, const char *text, const char *format)
{
	struct rule rule;
	const char *problem = rule_parse(text, RULE_SECRET, &rule);

	if (problem)
		return problem;
	if (rule.kind == RULE_NETWORK)
		return "a secret goes to a name, which TLS can verify; give it one with --resolve";
	if (rule.port == PORT_HTTP)
		return "a secret is never sent over plain HTTP; leave out the port";
	if (format[strspn(format, HEADER_CHARACTERS)] ||
	    !text_copy(rule.format, sizeof(rule.format), format))
		return "a format's name has up to 31 lower-case letters, digits and dashes";
	rule.port = rule.port ?: PORT_HTTPS;
	rule.secret = (uint8_t)(policy->secret - policy->secrets);
	policy->secret->brokered = true;
	return policy_add_rule(policy, &rule);
}

/* A path covers all that is beneath it, and a repository goes by two names. */
static const char *set_hosts(struct policy *policy, const char *value)
{
	AUTO_FREE char *place = xstrdup(after_prefix(value, "https://") ?: value);

	if (strpbrk(place, " \t"))
		return "write HOST[:PORT][/PATH], with commas between several";
	if (ends_with(place, "/**"))
		place[strlen(place) - strlen("**")] = '\0';
	if (ends_with(place, "/"))
		place[strlen(place) - 1] = '\0';
	if (!strchr(place, '/'))
		return add_host(policy, place, "");
	if (ends_with(place, ".git"))
		place[strlen(place) - strlen(".git")] = '\0';

	AUTO_FREE char *plain = xformat("* %s/**", place), *bare = xformat("* %s.git/**", place);

	return add_host(policy, plain, "") ?: add_host(policy, bare, "");
}

static const char *set_requests(struct policy *policy, const char *value)
{
	AUTO_STRINGS struct strings words = {};

	strings_add_split(&words, value, " \t");
	if (words.count < 2 || words.count > 3)
		return "write METHOD HOST/PATH, and then the format of its body if it has one";

	AUTO_FREE char *request = xformat("%s %s", words.items[0], words.items[1]);

	return add_host(policy, request, words.items[2] ?: FORMAT_NO_BODY);
}

const char *secret_set_brokered(struct policy *policy, const char *value)
{
	AUTO_FREE char *name = xstrndup(value, strcspn(value, "@"));

	if (!value[strlen(name)] || strchr(name, '='))
		return "write NAME@HOST; the value comes from that variable, or from [secret NAME]";
	return secret_find(policy, name, &policy->secret)
		       ?: set_hosts(policy, value + strlen(name) + 1);
}

const char *secret_set_exposed(struct policy *policy, const char *value)
{
	const char *problem = secret_find(policy, value, &policy->secret);

	if (!problem)
		policy->secret->exposed = true;
	return problem;
}

static bool lower_header(char *out, size_t size, const char *name)
{
	if (!*name || !text_copy(out, size, name))
		return false;
	for (char *c = out; *c; c++)
		*c = (char)tolower((unsigned char)*c);
	return !out[strspn(out, HEADER_CHARACTERS)];
}

static const char *set_header(struct policy *policy, const char *value)
{
	struct secret_terms *terms = &policy->secret->terms;
	AUTO_STRINGS struct strings given = {}, names = {};
	char name[sizeof(terms->header)];

	strings_add_split(&given, value, ",");
	for (size_t i = 0; i < given.count || i == 0; i++) {
		if (!given.count || !lower_header(name, sizeof(name), given.items[i]))
			return "write the header's name alone, such as x-api-key";
		strings_add_once(&names, name);
	}

	AUTO_FREE char *list = strings_join(&names, ",");

	return text_copy(terms->header, sizeof(terms->header), list)
		       ? NULL
		       : "the headers' names take more than 63 bytes";
}

static const char *set_prefix(struct policy *policy, const char *value)
{
	struct secret *secret = policy->secret;

	if (value[strspn(value, HEADER_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ.")] ||
	    !text_copy(secret->prefix, sizeof(secret->prefix), value))
		return "write how such tokens start, as gho_, in up to 31 letters, digits, _, - "
		       "and .";
	return NULL;
}

static const char *set_carriers(struct policy *policy, const char *value)
{
	char *list = policy->secret->terms.carriers, name[64];
	size_t used = strlen(list), room = sizeof(policy->secret->terms.carriers) - used;
	bool parameter = *value == '?';

	if (!lower_header(name, sizeof(name), value + parameter))
		return "write a header's name, or ? and a query parameter's";
	if ((size_t)snprintf(list + used, room, "%s%s,", parameter ? "?" : "", name) >= room)
		return "the carriers take more than 255 bytes";
	return NULL;
}

static const char *set_source(struct secret *secret, enum secret_source source, const char *value)
{
	if (secret->from && secret->source != source)
		return "a secret has one source; keep one of command, file and variable";
	secret->source = source;
	return setting_set_text(&secret->from, value);
}

static const char *set_command(struct policy *policy, const char *value)
{
	return set_source(policy->secret, SECRET_FROM_COMMAND, value);
}

static const char *set_file(struct policy *policy, const char *value)
{
	return set_source(policy->secret, SECRET_FROM_FILE, value);
}

static const char *set_variable(struct policy *policy, const char *value)
{
	if (value[text_variable_length(value)])
		return "write the name of a variable, without a $";
	return set_source(policy->secret, SECRET_FROM_VARIABLE, value);
}

static const char *set_field(struct policy *policy, const char *value)
{
	return setting_set_text(&policy->secret->field, value);
}

static const char *set_user(struct policy *policy, const char *value)
{
	if (strchr(value, ':'))
		return "write the user's name alone";
	return setting_set_text(&policy->secret->user, value);
}

static const char *set_ttl(struct policy *policy, const char *value)
{
	return setting_set_duration(&policy->secret->ttl_ms, value);
}

static const char *set_timeout(struct policy *policy, const char *value)
{
	return setting_set_duration(&policy->secret->timeout_ms, value);
}

const struct setting secret_settings[] = {
	{ "hosts", 0, "secret", "HOST[:PORT][/PATH]", SETTING_LIST, set_hosts },
	{ "requests", 0, "secret", "METHOD HOST/PATH [FORMAT]", SETTING_LIST, set_requests },
	{ "header", 0, "secret", "NAME", 0, set_header },
	{ "prefix", 0, "secret", "TEXT", 0, set_prefix },
	{ "carriers", 0, "secret", "HEADER|?PARAMETER", SETTING_LIST, set_carriers },
	{ "command", 0, "secret", "COMMAND", SETTING_PRIVATE, set_command },
	{ "file", 0, "secret", "FILE", SETTING_PATH, set_file },
	{ "variable", 0, "secret", "NAME", 0, set_variable },
	{ "field", 0, "secret", "NAME", 0, set_field },
	{ "user", 0, "secret", "NAME", 0, set_user },
	{ "ttl", 0, "secret", "DURATION", 0, set_ttl },
	{ "timeout", 0, "secret", "DURATION", 0, set_timeout },
	{},
};

void secrets_lift_check(struct policy *policy)
{
	for (size_t i = 0; policy->agent.without_api_check && i < policy->rules.count; i++) {
		struct rule *rule = &policy->rules.items[i];

		if (!rule_checks_body(rule))
			continue;
		*rule->methods = *rule->path = *rule->format = '\0';

		AUTO_FREE char *host = rule_format(rule);

		strings_add_once(&policy->agent.hosts, host);
	}
}

char *secrets_check(const struct policy *policy)
{
	FOR_EACH_SECRET(secret, policy)
		if (secret->brokered && secret->exposed)
			return xformat("the secret %s has a host and is also exposed; the guest "
				       "gets either its placeholder or its value, so drop one",
				       secret->terms.name);
	return NULL;
}

static bool holds_value(const struct strings *texts, const char *value)
{
	for (size_t i = 0; value && strlen(value) >= SECRET_TELLING_LENGTH && i < texts->count; i++)
		if (strstr(texts->items[i], value))
			return true;
	return false;
}

char *secret_check_not_given(const char *name, const char *value, const struct strings *command,
			     const struct strings *environment)
{
	bool in_command = holds_value(command, value);

	for (size_t i = 0; i < environment->count; i++)
		if (*(after_prefix(environment->items[i], name) ?: "") == '=')
			return xformat(
				"%s is a secret, so --env cannot set it too; the guest gets a "
				"placeholder by that name",
				name);
	if (in_command || holds_value(environment, value))
		return xformat("the value of the secret %s is in %s, where the task would read it; "
			       "let the "
			       "guest's shell expand $%s, in single quotes",
			       name, in_command ? "the task's command" : "another variable", name);
	return NULL;
}
