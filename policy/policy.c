#include "policy/policy.h"

#include <ctype.h>
#include <sched.h>
#include <strings.h>

#include "base/path.h"
#include "base/text.h"
#include "policy/units.h"

static const char *const preset_names[PRESET_COUNT] = {
	[PRESET_APT] = "@apt",
	[PRESET_NPM] = "@npm",
};

const char *preset_name(enum preset preset)
{
	return preset_names[preset];
}

static const char *add_rule(struct policy *policy, const char *value, enum rule_action action)
{
	struct rule rule;

	if (*value == '@' && action != RULE_RESOLVE) {
		for (size_t i = 0; i < PRESET_COUNT; i++)
			if (strcasecmp(value, preset_names[i]) == 0) {
				policy->presets[action][i] = true;
				return NULL;
			}
		return "the presets are @apt and @npm";
	}

	const char *problem = rule_parse(value, action, &rule);

	if (!problem && !rules_add(&policy->rules, &rule))
		return "there can be at most 10000 rules; use wildcards or address ranges";
	return problem;
}

static const char *set_allow(struct policy *policy, const char *value)
{
	return add_rule(policy, value, RULE_ALLOW);
}

static const char *set_deny(struct policy *policy, const char *value)
{
	return add_rule(policy, value, RULE_DENY);
}

static const char *set_resolve(struct policy *policy, const char *value)
{
	return add_rule(policy, value, RULE_RESOLVE);
}

static const char *set_ca_file(struct policy *policy, const char *value)
{
	strings_add(&policy->ca_files, value);
	return NULL;
}

static const char *set_env(struct policy *policy, const char *value)
{
	size_t length = 0;

	while (isalnum((unsigned char)value[length]) || value[length] == '_')
		length++;
	if (length == 0 || isdigit((unsigned char)*value) ||
	    (value[length] && value[length] != '='))
		return "write NAME or NAME=VALUE, with letters, digits and _ in the name";

	const char *inherited = value[length] ? NULL : getenv(value);

	if (value[length])
		strings_add(&policy->environment, value);
	else if (inherited)
		strings_add_format(&policy->environment, "%s=%s", value, inherited);
	return NULL;
}

static const char *set_engine(struct policy *policy, const char *value)
{
	static const char *const names[] = {
		[ENGINE_AUTO] = "auto",
		[ENGINE_KVM] = "kvm",
		[ENGINE_EMULATED] = "emulated",
	};

	FOR_EACH(name, names)
		if (strcasecmp(value, *name) == 0) {
			policy->engine = (enum engine)(name - names);
			return NULL;
		}
	return "write auto, kvm or emulated";
}

static const char *set_cpus(struct policy *policy, const char *value)
{
	uint64_t count;

	if (!text_to_number(value, CPU_LIMIT, &count) || count == 0)
		return "write a number from 1 to 64";
	policy->cpus = (unsigned)count;
	return NULL;
}

static uint64_t host_memory(void)
{
	return (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
}

static const char *set_size(uint64_t *size, const char *value)
{
	if (!units_parse_size(value, size))
		return "write a number and a unit, such as 512M or 4G";
	*size -= *size % MIB;
	return NULL;
}

static const char *set_memory(struct policy *policy, const char *value)
{
	const char *problem = set_size(&policy->memory, value);

	if (!problem && policy->memory < 128 * MIB)
		return "the guest needs at least 128M";
	if (!problem && policy->memory > host_memory())
		return "that is more memory than this host has";
	return problem;
}

static const char *set_disk(struct policy *policy, const char *value)
{
	const char *problem = set_size(&policy->disk, value);

	if (!problem && (policy->disk < 64 * MIB || policy->disk > 4096 * GIB))
		return "the disk takes from 64M to 4T";
	return problem;
}

static const char *set_timeout(struct policy *policy, const char *value)
{
	if (!units_parse_duration(value, &policy->timeout_ms))
		return "write a duration such as 90s, 10m or 1h30m, or 0 for none";
	return NULL;
}

static const char *set_boot_timeout(struct policy *policy, const char *value)
{
	if (!units_parse_duration(value, &policy->boot_timeout_ms) || !policy->boot_timeout_ms)
		return "write a duration above zero, such as 90s or 10m";
	return NULL;
}

static const char *set_switch(bool *on, const char *value)
{
	static const char *const words[] = { "no", "yes", "false", "true", "off", "on", "0", "1" };

	FOR_EACH(word, words)
		if (strcasecmp(value, *word) == 0) {
			*on = (word - words) % 2;
			return NULL;
		}
	return "write yes or no";
}

static const char *set_quiet(struct policy *policy, const char *value)
{
	return set_switch(&policy->quiet, value);
}

static const char *set_no_outer_git(struct policy *policy, const char *value)
{
	return set_switch(&policy->no_outer_git, value);
}

/* A whole path into the workspace, as from $PWD/.env, means that file. */
static const char *add_glob(const struct policy *policy, struct patterns *patterns,
			    const char *value)
{
	AUTO_FREE char *folder = path_folder(value);
	AUTO_FREE char *real =
		*value == '/' ? path_walk("/", folder, &(struct path_walker){ path_read_link })
			      : NULL;
	const char *inside =
		real && policy->workspace ? path_beneath(policy->workspace, real) : NULL;
	AUTO_FREE char *anchored = inside ? xformat("/%s/%s", inside, path_last_name(value)) : NULL;

	return glob_add(patterns, anchored ?: value);
}

static const char *set_protect(struct policy *policy, const char *value)
{
	return add_glob(policy, &policy->protection.protect, value);
}

static const char *set_hide(struct policy *policy, const char *value)
{
	return add_glob(policy, &policy->protection.hide, value);
}

static const char *set_unprotect(struct policy *policy, const char *value)
{
	for (enum lift lift = LIFT_NEVER + 1; lift < LIFT_COUNT; lift++)
		if (strcasecmp(value, lift_name(lift)) == 0) {
			policy->protection.lifted |= (uint32_t)BIT(lift);
			return NULL;
		}
	if (zone_of_workspace(value, 0) == ZONE_AGENT)
		return "agent configuration is never writable; edit it on the host";
	return "write git-hooks, config.worktree, .envrc, .idea, .husky, lefthook, pre-commit, "
	       ".devcontainer, or .vscode/ and tasks.json, settings.json, launch.json or mcp.json";
}

static const char *set_read(struct policy *policy, const char *value)
{
	strings_add_once(&policy->reads, value);
	return policy->reads.count > READ_SHARE_LIMIT
		       ? "there can be at most 16; share a folder that holds several"
		       : NULL;
}

static const char *set_worktree(struct policy *policy, const char *value)
{
	free(policy->worktree);
	policy->worktree = xstrdup(value);
	return *value == '-' || *value == '/' || strstr(value, "..")
		       ? "that is not a name for a branch"
		       : NULL;
}

static const char *set_worktree_copy(struct policy *policy, const char *value)
{
	AUTO_FREE char *padded = xformat("/%s/", value);

	strings_add_once(&policy->worktree_copies, value);
	return *value == '/' || strstr(padded, "/../")
		       ? "write a path within the repository, from its top"
		       : NULL;
}

static const char *set_workspace(struct policy *policy, const char *value)
{
	free(policy->workspace);
	policy->workspace = xstrdup(value);
	return NULL;
}

static const char *set_policy(struct policy *policy, const char *value)
{
	strings_add(&policy->files, value);
	return NULL;
}

const struct setting settings[] = {
	{ "workspace", 'w', NULL, "DIR", SETTING_FIRST, set_workspace,
	  "the folder to share (default: the current one)" },
	{ "policy", 0, NULL, "FILE", SETTING_FIRST, set_policy, "read this policy file too" },
	{ "worktree", 0, NULL, "BRANCH", 0, set_worktree,
	  "work in a git worktree made for the task" },
	{ "worktree-copy", 0, "workspace", "PATH", SETTING_LIST, set_worktree_copy,
	  "an ignored file to copy into that worktree" },
	{ "read", 0, "workspace", "PATH", SETTING_PATH, set_read,
	  "share this file or folder too, read-only" },
	{ "protect", 0, "workspace", "GLOB", SETTING_LIST | SETTING_TIGHTENS, set_protect,
	  "never write these" },
	{ "hide", 0, "workspace", "GLOB", SETTING_LIST | SETTING_TIGHTENS, set_hide,
	  "neither list nor read these" },
	{ "unprotect", 0, "workspace", "NAME", SETTING_LIST, set_unprotect,
	  "let the task write git-hooks, .envrc, .idea, ..." },
	{ "no-outer-git", 0, "workspace", NULL, 0, set_no_outer_git,
	  "do not share a repository outside the workspace" },
	{ "allow", 0, "network", "RULE", SETTING_LIST, set_allow,
	  "allow HOST[:PORT], *.DOMAIN, CIDR[:PORT], @apt or @npm" },
	{ "deny", 0, "network", "RULE", SETTING_LIST | SETTING_TIGHTENS, set_deny,
	  "deny it, whatever allows it" },
	{ "resolve", 0, "network", "NAME:PORT=ADDR:PORT", SETTING_LIST, set_resolve,
	  "where to connect for that name; allows nothing" },
	{ "ca-file", 0, "network", "FILE", SETTING_PATH, set_ca_file,
	  "trust these certificate authorities too" },
	{ "env", 'e', "task", "NAME[=VALUE]", 0, set_env, "set a variable, or pass on the host's" },
	{ "timeout", 0, "task", "DURATION", 0, set_timeout, "end the task after this long" },
	{ "quiet", 'q', "task", NULL, 0, set_quiet, "print only hutch's own errors" },
	{ "cpus", 0, "vm", "N", 0, set_cpus, "default: the host's, up to 8" },
	{ "memory", 0, "vm", "SIZE", 0, set_memory, "default: a quarter of the host's, up to 8G" },
	{ "disk", 0, "vm", "SIZE", 0, set_disk, "the scratch disk (default: 32G, sparse)" },
	{ "engine", 0, "vm", "auto|kvm|emulated", 0, set_engine, "default: auto" },
	{ "boot-timeout", 0, "vm", "DURATION", 0, set_boot_timeout,
	  "give up on a guest that does not boot (default: 30s)" },
	{},
};

char *setting_apply(const struct setting *setting, struct policy *policy, const char *value)
{
	AUTO_STRINGS struct strings items = {};

	if (setting->flags & SETTING_LIST)
		strings_add_split(&items, value, ",");
	else if (*value)
		strings_add(&items, value);
	if (items.count == 0)
		return xformat("is empty; write %s", setting->value ?: "yes or no");
	for (size_t i = 0; i < items.count; i++) {
		const char *item =
			setting->flags & SETTING_LIST ? text_unquote(items.items[i]) : value;
		const char *problem = setting->apply(policy, item);

		if (problem)
			return xformat("'%.300s': %s", item, problem);
	}
	return NULL;
}

const struct setting *setting_nearest(const char *name)
{
	const struct setting *nearest = NULL;
	size_t best = MIN(strlen(name) / 2, 3) + 1;

	for (const struct setting *setting = settings; setting->name; setting++) {
		size_t distance = text_distance(name, setting->name);

		if (distance < best) {
			best = distance;
			nearest = setting;
		}
	}
	return nearest;
}

void policy_init(struct policy *policy)
{
	uint64_t memory = MAX(host_memory() / 4, 512 * MIB);
	cpu_set_t cpus;

	*policy = (struct policy){
		.cpus = sched_getaffinity(0, sizeof(cpus), &cpus)
				? 8
				: (unsigned)MIN(CPU_COUNT(&cpus), 8),
		.memory = MIN(memory - memory % (128 * MIB), 8 * GIB),
		.disk = 32 * GIB,
		.boot_timeout_ms = 30000,
	};
}

void policy_free(struct policy *policy)
{
	free(policy->rules.items);
	free(policy->workspace);
	free(policy->worktree);
	strings_free(&policy->reads);
	strings_free(&policy->worktree_copies);
	strings_free(&policy->ca_files);
	strings_free(&policy->environment);
	strings_free(&policy->files);
}
