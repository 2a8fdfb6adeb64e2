#include "policy/limits.h"

#include <strings.h>

#include "base/text.h"
#include "policy/settings.h"

static bool wants_emulator(const struct policy *policy)
{
	return policy->engine == ENGINE_EMULATED;
}

static bool wants_to_ask(const struct policy *policy)
{
	return policy->ask;
}

static bool wants_instructions(const struct policy *policy)
{
	return policy->agent.brings_instructions;
}

static const struct ban {
	const char *word;
	const char *setting;
	bool (*is_wanted)(const struct policy *policy); /* NULL: by any value */
} bans[] = {
	{ "emulated", "engine", wants_emulator },
	{ "ask", "ask", wants_to_ask },
	{ "real-secrets", "expose-secret" },
	{ "read", "read" },
	{ "read", "my-instructions", wants_instructions },
	{ "read", "dotfile" },
	{ "read", "tool" },
	{ "read", "write" },
	{ "write", "write" },
	{ "unprotect", "unprotect" },
	{ "publish", "publish" },
	{ "host-port", "host-port" },
	{ "resolve", "resolve" },
	{ "ssh", "ssh-key" },
};

const char *setting_forbid(struct policy *policy UNUSED, const char *value)
{
	FOR_EACH(ban, bans)
		if (strcasecmp(value, ban->word) == 0)
			return NULL;
	return "write emulated, ask, real-secrets, read, write, unprotect, publish, host-port, "
	       "resolve or ssh";
}

const struct entry *limits_find_ban(const struct policy *policy, const char *word)
{
	FOR_EACH_ENTRY(entry, policy)
		if (entry->setting->apply == setting_forbid && strcasecmp(entry->value, word) == 0)
			return entry;
	return NULL;
}

/* A cap is read as the setting that it caps would be, but may exceed what this host has. */
static const char *read_cap(const struct entry *entry, uint64_t *cap)
{
	const char *name = entry->setting->name;

	if (equal(name, "max-age"))
		return setting_set_duration(cap, entry->value);
	if (equal(name, "max-cpus"))
		return text_to_number(entry->value, UINT32_MAX, cap) && *cap > 0
			       ? NULL
			       : "write a number from 1";
	return setting_set_size(cap, entry->value)
		       ?: (*cap < 128 * MIB ? "a guest needs at least 128M" : NULL);
}

const char *setting_cap(struct policy *policy, const char *value UNUSED)
{
	return read_cap(&policy->entries[policy->entry_count - 1], &(uint64_t){ 0 });
}

/* 0 stands for no limit, as with --timeout. */
static char *apply_cap(const struct policy *policy, const char *cap_name, const char *name,
		       uint64_t *value)
{
	const struct entry *asked = *value ? policy_find_entry(policy, name) : NULL;
	uint64_t cap;

	FOR_EACH_ENTRY(entry, policy) {
		if (!equal(entry->setting->name, cap_name) || read_cap(entry, &cap) ||
		    (*value && *value <= cap))
			continue;
		if (asked)
			return xformat("%s: %s = %s is above the administrator's %s of %s, at %s",
				       asked->place, name, asked->value, cap_name, entry->value,
				       entry->place);
		*value = cap;
	}
	return NULL;
}

static bool is_in_bounds(const struct rules *rules, const struct question *question)
{
	bool bounded = false;

	FOR_EACH_RULE(rule, rules) {
		if (rule->action == RULE_BOUND && rule_covers(rule, question))
			return true;
		bounded |= rule->action == RULE_BOUND;
	}
	return !bounded;
}

/* A name within the bounds could otherwise be led anywhere. */
static char *check_routes(const struct policy *policy)
{
	FOR_EACH_RULE(rule, &policy->rules)
		if (rule->action == RULE_RESOLVE &&
		    !is_in_bounds(&policy->rules,
				  &(struct question){ .address = rule->address,
						      .port = rule->resolved_port }))
			return xformat("%s: %s leads to an address outside the administrator's "
				       "allow-only, at %s",
				       policy->entries[rule->entry].place, rule->name,
				       policy_find_entry(policy, "allow-only")->place);
	return NULL;
}

static void note_idle_grants(struct policy *policy)
{
	FOR_EACH_RULE(rule, &policy->rules) {
		const struct question question = { rule->name, .port = rule->port ?: PORT_HTTPS };
		const struct entry *entry = &policy->entries[rule->entry];

		if ((rule->action != RULE_ALLOW && rule->action != RULE_SECRET) ||
		    rule->kind != RULE_NAME)
			continue;

		const struct rule *decider = rules_decide(&policy->rules, &question).rule;
		AUTO_FREE char *notice =
			decider && decider->administrator
				? xformat("%s: the administrator's policy, at %s, overrides this "
					  "grant of %s",
					  entry->place, policy->entries[decider->entry].place,
					  rule->name)
				: NULL;

		if (notice)
			strings_add_once(&policy->notices, notice);
	}
}

char *limits_enforce(struct policy *policy)
{
	uint64_t cpus = policy->cpus;

	FOR_EACH(ban, bans) {
		const struct entry *entry = limits_find_ban(policy, ban->word);
		const struct entry *asked = policy_find_entry(policy, ban->setting);

		if (entry && asked && (!ban->is_wanted || ban->is_wanted(policy)))
			return xformat("%s: the administrator forbids %s, at %s; leave it out",
				       asked->place, ban->word, entry->place);
	}

	char *problem = apply_cap(policy, "max-cpus", "cpus", &cpus)
				?: apply_cap(policy, "max-memory", "memory", &policy->memory)
				?: apply_cap(policy, "max-disk", "disk", &policy->disk)
				?: apply_cap(policy, "max-age", "timeout", &policy->timeout_ms)
?: apply_cap(policy, "max-age", "reset-every", &policy->reset_every_ms);

	policy->cpus = (unsigned)cpus;
	FOR_EACH_ENTRY(entry, policy)
		if (entry->author == AUTHOR_ADMINISTRATOR) {
			note_idle_grants(policy);
			break;
		}
	return problem ?: check_routes(policy);
}
