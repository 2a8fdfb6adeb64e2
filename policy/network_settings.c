/* Reading the values of the [network] section. */
#include <strings.h>

#include "base/text.h"
#include "policy/proxy.h"
#include "policy/settings.h"

/* A host can have such a name, so the rule stands. */
static void note_missing_at(struct policy *policy, const struct entry *entry)
{
	AUTO_FREE char *name = xformat("@%s", entry->value);

	if (preset_find(name) < PRESET_COUNT)
		strings_add_format(
			&policy->notices,
			"%s: '%s' is a host of that name; did you mean the preset %s? If "
			"not, write '%s.'",
			entry->place, entry->value, name, entry->value);
}

static const char *add_rule(struct policy *policy, const char *value, enum rule_action action)
{
	struct entry *entry = &policy->entries[policy->entry_count - 1];
	struct rule rule;

	note_missing_at(policy, entry);
	if (*value != '@' || action == RULE_RESOLVE)
		return rule_parse(value, action, &rule) ?: policy_add_rule(policy, &rule);
	entry->preset = preset_find(value);
	entry->action = action;
	return entry->preset < PRESET_COUNT ? NULL : "the presets are " PRESET_NAMES;
}

const char *setting_allow(struct policy *policy, const char *value)
{
	return add_rule(policy, value, RULE_ALLOW);
}

const char *setting_deny(struct policy *policy, const char *value)
{
	return add_rule(policy, value, RULE_DENY);
}

const char *setting_allow_only(struct policy *policy, const char *value)
{
	return add_rule(policy, value, RULE_BOUND);
}

const char *setting_narrow(struct policy *policy, const char *value)
{
	return add_rule(policy, value, RULE_NARROW);
}

const char *setting_resolve(struct policy *policy, const char *value)
{
	return add_rule(policy, value, RULE_RESOLVE);
}

const char *setting_resolver(struct policy *policy, const char *value)
{
	struct rule rule;

	if (rule_parse(value, RULE_ALLOW, &rule) || rule.prefix != ADDRESS_BITS)
		return "write an address, with a port if that is not 53";
	if (policy->resolver_count == RESOLVER_LIMIT)
		return "there can be at most 4";
	policy->resolvers[policy->resolver_count++] =
		(struct endpoint){ rule.address, rule.port ?: 53 };
	return NULL;
}

const char *setting_proxy(struct policy *policy, const char *value)
{
	struct proxy proxy;

	if (strcasecmp(value, "none") == 0)
		return setting_set_text(&policy->proxy, "none");
	return proxy_parse(value, &proxy) ?: setting_set_text(&policy->proxy, value);
}

const char *setting_host_port(struct policy *policy, const char *value)
{
	uint64_t port;

	if (!text_to_number(value, UINT16_MAX, &port) || port == 0)
		return "write a port from 1 to 65535";

	AUTO_FREE char *name = xformat(HOST_PORT_NAME ":%u", (unsigned)port);
	AUTO_FREE char *route = xformat("%s=127.0.0.1:%u", name, (unsigned)port);

	return add_rule(policy, name, RULE_ALLOW) ?: add_rule(policy, route, RULE_RESOLVE);
}

const char *setting_publish(struct policy *policy, const char *value)
{
	AUTO_FREE char *copy = xstrdup(after_prefix(value, "127.0.0.1:") ?: value);
	char *second = copy;
	const char *first = strsep(&second, ":");
	uint64_t host, guest;

	if (!text_to_number(first, UINT16_MAX, &host) ||
	    !text_to_number(second ?: first, UINT16_MAX, &guest) || guest == 0)
		return "write HOSTPORT:GUESTPORT, with 0 for a free host port; it is always on "
		       "127.0.0.1";
	for (size_t i = 0; i < policy->publication_count; i++)
		if (host && policy->publications[i].host_port == host)
			return policy->publications[i].guest_port == guest
				       ? NULL
				       : "that host port is published already";
	if (policy->publication_count == PUBLISH_LIMIT)
		return "there can be at most 32";
	policy->publications[policy->publication_count++] =
		(struct publication){ (uint16_t)host, (uint16_t)guest };
	return NULL;
}

const char *setting_ssh_host(struct policy *policy, const char *value)
{
	struct rule rule;

	if (rule_parse(value, RULE_ALLOW, &rule) || *rule.methods ||
	    (rule.kind != RULE_NAME && rule.prefix != ADDRESS_BITS))
		return "write HOST or HOST:PORT, without a user or a wildcard";
	rule.port = rule.port ?: PORT_SSH;
	rules_add(&policy->ssh_hosts, &rule);
	return policy_add_rule(policy, &rule);
}

const char *setting_ssh_key(struct policy *policy, const char *value)
{
	strings_add_once(&policy->ssh_keys, value);
	return NULL;
}

const char *setting_max_send(struct policy *policy, const char *value)
{
	return setting_lower_cap(&policy->send_limit, value);
}
