#include "supervisor/audit/describe.h"

#include <inttypes.h>

#include "policy/settings.h"
#include "policy/trifecta.h"

void describe_warnings(const struct policy *policy, struct strings *warnings)
{
	AUTO_FREE char *trifecta = trifecta_warn(policy);

	for (size_t i = 0; i < policy->notices.count; i++)
		strings_add(warnings, policy->notices.items[i]);
	FOR_EACH_SECRET(secret, policy)
		if (secret->exposed)
			strings_add_format(warnings, "the task can read the real value of %s",
					   secret->terms.name);
	if (trifecta)
		strings_add(warnings, trifecta);
}

static void add(json_t *list, const char *section, const char *key, const char *value,
		const char *origin)
{
	json_array_append_new(list, json_pack("{so ss so so}", "section", json_escaped(section),
					      "key", key, "value", json_escaped(value), "origin",
					      json_escaped(origin)));
}

static bool is_overridden(const struct policy *policy, const struct entry *entry)
{
	if (entry->setting->flags & (SETTING_LIST | SETTING_ADDS))
		return false;
	for (const struct entry *later = entry + 1; later < policy->entries + policy->entry_count;
	     later++)
		if (later->setting == entry->setting &&
		    equal(later->secret ?: "", entry->secret ?: ""))
			return true;
	return false;
}

static char *shown_value(const struct entry *entry, bool whole)
{
	const char *value = entry->value, *at = strrchr(value, '@');

	if (equal(entry->setting->name, "proxy"))
		return at ? xformat("http://...%s", at) : xstrdup(value);
	if (whole || !(entry->setting->flags & SETTING_PRIVATE))
		return xstrdup(value);
	return entry->secret ? xstrdup("...") : xstrndup(value, strcspn(value, "="));
}

/* By 'hutch update --remove'. */
static bool is_removed(const struct policy *policy, const struct entry *entry)
{
	bool any = false;

	FOR_EACH_RULE(rule, &policy->rules) {
		if (&policy->entries[rule->entry] != entry)
			continue;
		if (rule->action != RULE_REMOVED)
			return false;
		any = true;
	}
	return any;
}

static void add_entry(json_t *list, const struct policy *policy, const struct entry *entry,
		      bool whole)
{
	const struct setting *setting = entry->setting;
	AUTO_FREE char *section =
		entry->secret ? xformat("secret %s", entry->secret) : xstrdup(setting->section);
	AUTO_FREE char *value = shown_value(entry, whole);
	AUTO_FREE char *origin = xformat("%s, %s", entry->place, value);

	if (entry->preset == PRESET_COUNT) {
		if (!whole || !is_removed(policy, entry))
			add(list, section, setting->name, value, entry->place);
		return;
	}
	FOR_EACH_RULE(rule, &policy->rules) {
		AUTO_FREE char *text =
			&policy->entries[rule->entry] == entry && rule->action != RULE_REMOVED
				? rule_format(rule)
				: NULL;

		if (text)
			add(list, section, setting->name, text, origin);
	}
}

static void add_default(json_t *list, const struct policy *policy, const char *section,
			const char *key, uint64_t number, const char *unit)
{
	AUTO_FREE char *value = xformat("%" PRIu64 "%s", number, unit);

	if (number && !policy_find_entry(policy, key))
		add(list, section, key, value, "default");
}

json_t *describe_policy(const struct policy *policy, bool whole)
{
	json_t *list = json_array(), *texts = json_array();
	json_t *description = json_pack("{so}", "workspace", json_escaped(policy->workspace));
	AUTO_STRINGS struct strings warnings = {};

	FOR_EACH_ENTRY(entry, policy)
		if (entry->setting->section && !is_overridden(policy, entry))
			add_entry(list, policy, entry, whole);
	add_default(list, policy, "task", "timeout", policy->timeout_ms / 1000, "s");
	add_default(list, policy, "vm", "cpus", policy->cpus, "");
	add_default(list, policy, "vm", "memory", policy->memory / MIB, "M");
	add_default(list, policy, "vm", "disk", policy->disk / MIB, "M");
	describe_warnings(policy, &warnings);
	for (size_t i = 0; i < warnings.count; i++)
		json_array_append_new(texts, json_escaped(warnings.items[i]));
	if (policy->profile)
		json_object_set_new(description, "profile", json_escaped(policy->profile));
	json_object_set_new(description, "settings", list);
	json_object_set_new(description, "warnings", texts);
	return description;
}
