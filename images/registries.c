#include "images/registries.h"

#include "base/log.h"
#include "base/path.h"
#include "images/apt_sources.h"
#include "images/registry_lookup.h"
#include "images/store.h"
#include "policy/settings.h"

#define ARCHIVE_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+-./:_~"

enum {
	IMAGE_ARCHIVE_LIMIT = 64
};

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

/* The image's maker chose the URL, so it gets downloads from just that folder, and no address. */
static void add_archive(struct policy *policy, const struct entry *entry, const char *url)
{
	struct rule rule;

	if (url[strspn(url, ARCHIVE_CHARACTERS)] || rule_parse_url(url, &rule) ||
	    rule.kind != RULE_NAME)
		return;

	AUTO_FREE char *host = rule_format(&rule);
	AUTO_FREE char *folder = path_join("/", strchrnul(strstr(url, "//") + 2, '/'));
	AUTO_FREE char *place = xformat("%s%s", host, folder[1] ? folder : "");

	add_rule(policy, entry, "GET %s/**", place);
}

void registries_follow_image(struct policy *policy)
{
	AUTO_STRINGS struct strings urls = {};
	struct image image;

	if (!policy->image || equal(policy->image, IMAGE_DEFAULT_NAME) ||
	    !policy_allows_preset(policy, PRESET_APT) || !store_open(policy->image, &image))
		return;
	for (size_t i = 0; i < image.files.count; i++)
		apt_sources_read(image.files.items[i], &urls);
	FOR_EACH_ENTRY(entry, policy)
		for (size_t i = 0; i < MIN(urls.count, IMAGE_ARCHIVE_LIMIT); i++)
			if (entry->preset == PRESET_APT && entry->action == RULE_ALLOW)
				add_archive(policy, entry, urls.items[i]);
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
	registries_follow_image(policy);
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
