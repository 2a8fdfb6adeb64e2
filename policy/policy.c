#include "policy/policy.h"

#include "base/host.h"
#include "base/text.h"
#include "policy/settings.h"

enum {
	ENTRY_LIMIT = 2 * RULE_COUNT_LIMIT,
	SERVING_PORT = 4882,
};

/* A cgroup with a limit is there for the task, but hutch's own processes need some of it. */
void policy_init(struct policy *policy)
{
	const struct host_share share = host_find_share();
	uint64_t memory = MIN(MAX(host_memory() / 4, 512 * MIB), share.memory / 4 * 3);

	*policy = (struct policy){
		.cpus = MIN(share.cpus, 8),
		.memory = MIN(MAX(memory - memory % (128 * MIB), 128 * MIB), 8 * GIB),
		.stat_cache_ms = 1000,
		.undo_limit = 8 * GIB,
		.disk = 32 * GIB,
		.boot_timeout_ms = 30000,
		.ask_timeout_ms = 60000,
		.serving = { { address_from_v4(INADDR_LOOPBACK), SERVING_PORT },
			     .sandbox_limit = 100,
			     .memory_limit = share.memory / 8 * 7 },
		.reset_every_ms = UINT64_C(7) * 24 * 60 * 60 * 1000,
	};
}

void policy_free(struct policy *policy)
{
	char *const texts[] = { policy->proxy,	    policy->audit_file, policy->workspace,
				policy->worktree,   policy->profile,	policy->report_file,
				policy->image,	    policy->setup,	policy->name,
				policy->user,	    policy->workdir,	policy->serving.certificate,
				policy->serving.key };
	struct strings *const lists[] = { &policy->notices,	    &policy->ca_files,
					  &policy->ssh_keys,	    &policy->reads,
					  &policy->worktree_copies, &policy->environment,
					  &policy->files,	    &policy->local_folders,
					  &policy->writable,	    &policy->writes,
					  &policy->dotfiles,	    &policy->tools,
					  &policy->cache_folders,   &policy->serving.registries };

	FOR_EACH(text, texts)
		free(*text);
	FOR_EACH(list, lists)
		strings_free(*list);
	FOR_EACH_ENTRY(entry, policy) {
		free(entry->value);
		free(entry->place);
		free(entry->secret);
	}
	FOR_EACH_SECRET(secret, policy) {
		free(secret->from);
		free(secret->field);
		free(secret->user);
	}
	agent_free(&policy->agent);
	free(policy->entries);
	free(policy->rules.items);
	free(policy->ssh_hosts.items);
}

const struct entry *policy_find_entry(const struct policy *policy, const char *name)
{
	const struct entry *last = NULL;

	FOR_EACH_ENTRY(entry, policy)
		if (!entry->secret && equal(entry->setting->name, name))
			last = entry;
	return last;
}

bool policy_allows_preset(const struct policy *policy, enum preset preset)
{
	bool allowed = false;

	FOR_EACH_ENTRY(entry, policy) {
		if (entry->preset == preset && entry->action == RULE_DENY)
			return false;
		allowed |= entry->preset == preset && entry->action == RULE_ALLOW;
	}
	return allowed;
}

bool policy_has_network(const struct policy *policy)
{
	return policy->ask || rules_allow_anything(&policy->rules);
}

const char *policy_add_rule_for(struct policy *policy, struct rule *rule, const struct entry *entry)
{
	rule->entry = (uint32_t)(entry - policy->entries);
	rule->administrator = entry->author == AUTHOR_ADMINISTRATOR;
	return rules_add(&policy->rules, rule)
		       ? NULL
		       : "there can be at most 10000 rules; use wildcards or address ranges";
}

const char *policy_add_rule(struct policy *policy, struct rule *rule)
{
	return policy_add_rule_for(policy, rule, &policy->entries[policy->entry_count - 1]);
}

/* The administrator's entry that fixes this setting, or NULL. */
static const struct entry *find_lock(const struct policy *policy, const struct setting *setting)
{
	FOR_EACH_ENTRY(entry, policy)
		if (entry->setting == setting && entry->author == AUTHOR_ADMINISTRATOR)
			return entry;
	return NULL;
}

static char *apply_one(struct policy *policy, const struct setting *setting, const char *value,
		       const struct origin *origin)
{
	const struct entry *lock =
		setting->flags & SETTING_LOCKS && origin->author != AUTHOR_ADMINISTRATOR
			? find_lock(policy, setting)
			: NULL;

	if (lock && !setting_tightens(setting, value))
		return xformat("is set by the administrator at %s, and cannot be changed",
			       lock->place);
	if (policy->entry_count == ENTRY_LIMIT)
		return xformat("is one too many: a policy takes at most %d values", ENTRY_LIMIT);
	policy->entries = xresize(policy->entries, policy->entry_count + 1, sizeof(struct entry));
	policy->entries[policy->entry_count++] = (struct entry){
		.setting = setting,
		.value = xstrdup(value),
		.author = origin->author,
		.place = origin->place ? xstrdup(origin->place) : xformat("--%s", setting->name),
		.secret = origin->secret ? xstrdup(origin->secret) : NULL,
		.preset = PRESET_COUNT,
	};

	const char *problem = setting->apply(policy, value);
	/* What follows an = may be a secret's value, typed in the wrong place. */
	size_t shown = setting->flags & SETTING_QUIET_VALUE ? strcspn(value, "=@") : strlen(value);

	if (!problem)
		return NULL;
	return xformat("'%.*s%s': %s", (int)MIN(shown, 300), value, value[shown] ? "..." : "",
		       problem);
}

char *policy_apply(struct policy *policy, const struct setting *setting, const char *value,
		   const struct origin *origin)
{
	AUTO_STRINGS struct strings items = {};
	bool list = setting->flags & SETTING_LIST;
	char *problem = NULL;

	if (list)
		strings_add_split(&items, value, ",");
	else if (*value)
		strings_add(&items, value);
	if (items.count == 0)
		return xformat("is empty; write %s", setting->value ?: "yes or no");
	for (size_t i = 0; i < items.count && !problem; i++)
		problem = apply_one(policy, setting, list ? text_unquote(items.items[i]) : value,
				    origin);
	return problem;
}
