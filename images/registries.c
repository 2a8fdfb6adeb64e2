#include "images/registries.h"

#include "base/log.h"
#include "images/registry_lookup.h"
#include "policy/settings.h"

static void (*const lookups[PRESET_COUNT])(struct lookup *) = {
	[PRESET_APT] = lookup_apt,
	[PRESET_NPM] = lookup_npm,
	[PRESET_CONDA] = lookup_conda,
};

/*
 * A deny covers the whole host, and so does a rule for one that is known only by its address.
 * Returns NULL, or the problem.
 */
static const char *add_rule(struct policy *policy, const struct entry *entry, const char *recipe,
			    const char *host)
{
	AUTO_FREE char *text = xformat(recipe, host);
	struct rule rule;
	bool is_address =
		host && !rule_parse(host, entry->action, &rule) && rule.kind == RULE_NETWORK;
	const char *problem = is_address ? NULL : rule_parse(text, entry->action, &rule);

	if (problem)
		return problem;
	if (entry->action == RULE_DENY) {
		memset(rule.methods, 0, sizeof(rule.methods));
		memset(rule.path, 0, sizeof(rule.path));
	}
	FOR_EACH_RULE(other, &policy->rules)
		if (&policy->entries[other->entry] == entry &&
		    memcmp(other, &rule, offsetof(struct rule, secret)) == 0)
			return NULL;
	return policy_add_rule_for(policy, &rule, entry);
}

static const char *expand(struct policy *policy, const struct entry *entry,
			  const struct strings *hosts)
{
	const char *problem = NULL;

	for (const char *const *recipe = preset_recipes[entry->preset].rules; *recipe; recipe++) {
		if (!strstr(*recipe, "%s"))
			problem = problem ?: add_rule(policy, entry, *recipe, NULL);
		else
			for (size_t i = 0; i < hosts->count; i++)
				problem = problem
						  ?: add_rule(policy, entry, *recipe,
							      hosts->items[i]);
	}
	return problem;
}

/* Unless the user has set it. */
static void add_variable(struct policy *policy, const char *variable)
{
	for (size_t i = 0; i < policy->environment.count; i++)
		if (strncmp(policy->environment.items[i], variable, strcspn(variable, "=") + 1) ==
		    0)
			return;
	strings_add(&policy->environment, variable);
}

static void expand_or_die(struct policy *policy, const struct entry *entry, struct lookup *lookup)
{
	if (lookups[entry->preset] && lookup->hosts.count == 0) {
		lookups[entry->preset](lookup);
		if (lookup->problem)
			die("%s", lookup->problem);
		if (lookup->hosts.count == 0)
			die("%s leads to no http or https URL; check that client's configuration "
			    "on "
			    "the host",
			    entry->value);
	}

	const char *problem = expand(policy, entry, &lookup->hosts);

	if (problem)
		die("%s: %s: %s", entry->place, entry->value, problem);
}

void registries_expand(struct policy *policy, struct npm_settings *npm)
{
	for (enum preset preset = 0; preset < PRESET_COUNT; preset++) {
		CLEANUP(lookup_free) struct lookup lookup = { &policy->writable };

		FOR_EACH_ENTRY(entry, policy)
			if (entry->preset == preset)
				expand_or_die(policy, entry, &lookup);
		if (lookup.variable && policy_allows_preset(policy, preset))
			add_variable(policy, lookup.variable);
		if (preset == PRESET_NPM) {
			*npm = lookup.npm;
			lookup.npm = (struct npm_settings){};
		}
	}
}

void registries_expand_all(struct policy *all, const struct strings *writable, bool with_conda)
{
	policy_init(all);
	for (enum preset preset = 0; preset < PRESET_COUNT; preset++) {
		CLEANUP(lookup_free) struct lookup lookup = { writable };

		free(policy_apply(all, setting_nearest(settings, "allow"),
				  preset_recipes[preset].name, &(struct origin){ AUTHOR_USER }));
		if (lookups[preset] && (preset != PRESET_CONDA || with_conda))
			lookups[preset](&lookup);
		if (!lookup.problem)
			expand(all, &all->entries[preset], &lookup.hosts);
	}
}
