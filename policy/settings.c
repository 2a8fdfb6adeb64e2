#include "policy/settings.h"

#include <strings.h>

#include "base/host.h"
#include "base/text.h"
#include "policy/tools.h"
#include "policy/units.h"

const char *setting_set_text(char **text, const char *value)
{
	free(*text);
	*text = xstrdup(value);
	return NULL;
}

const char *setting_set_duration(uint64_t *milliseconds, const char *value)
{
	if (!units_parse_duration(value, milliseconds) || !*milliseconds)
		return "write a duration above zero, such as 90s, 10m or 7d";
	return NULL;
}

const char *setting_set_size(uint64_t *bytes, const char *value)
{
	if (!units_parse_size(value, bytes))
		return "write a number and a unit, such as 512M or 4G";
	*bytes -= *bytes % MIB;
	return NULL;
}

const char *setting_lower_cap(uint64_t *cap, const char *value)
{
	uint64_t bytes;

	if (!units_parse_size(value, &bytes) || bytes == 0)
		return "write a number above zero and a unit, such as 64K or 4G";
	*cap = MIN(*cap ?: bytes, bytes);
	return NULL;
}

static const char *set_ca_file(struct policy *policy, const char *value)
{
	strings_add(&policy->ca_files, value);
	return NULL;
}

static const char *set_env(struct policy *policy, const char *value)
{
	size_t length = text_variable_length(value);

	if (length == 0 || (value[length] && value[length] != '='))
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

static const char *set_memory(struct policy *policy, const char *value)
{
	const char *problem = setting_set_size(&policy->memory, value);

	if (!problem && policy->memory < 128 * MIB)
		return "the guest needs at least 128M";
	if (!problem && policy->memory > host_memory())
		return "that is more memory than this host has";
	return problem;
}

static const char *set_disk(struct policy *policy, const char *value)
{
	const char *problem = setting_set_size(&policy->disk, value);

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
	return setting_set_duration(&policy->boot_timeout_ms, value);
}

static const char *set_ask_timeout(struct policy *policy, const char *value)
{
	return setting_set_duration(&policy->ask_timeout_ms, value);
}

const char *setting_set_switch(bool *on, const char *value)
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
	return setting_set_switch(&policy->quiet, value);
}

static const char *set_ask(struct policy *policy, const char *value)
{
	return setting_set_switch(&policy->ask, value);
}

static const char *set_root(struct policy *policy, const char *value)
{
	return setting_set_switch(&policy->root, value);
}

static const char *set_user(struct policy *policy, const char *value)
{
	return setting_set_text(&policy->user, value);
}

static const char *set_workdir(struct policy *policy, const char *value)
{
	return setting_set_text(&policy->workdir, value);
}

static const char *set_as_image(struct policy *policy, const char *value)
{
	return setting_set_switch(&policy->as_image, value);
}

static const char *set_no_workspace(struct policy *policy, const char *value)
{
	return setting_set_switch(&policy->no_workspace, value);
}

static const char *set_docker(struct policy *policy, const char *value)
{
	return setting_set_switch(&policy->docker, value);
}

static const char *set_keep_caches(struct policy *policy, const char *value)
{
	return setting_set_switch(&policy->keep_caches, value);
}

static const char *set_no_snapshot(struct policy *policy, const char *value)
{
	return setting_set_switch(&policy->no_snapshot, value);
}

static const char *set_image(struct policy *policy, const char *value)
{
	return setting_set_text(&policy->image, value);
}

static const char *set_devcontainer(struct policy *policy, const char *value)
{
	return setting_set_switch(&policy->devcontainer, value);
}

static const char *set_setup(struct policy *policy, const char *value)
{
	return setting_set_text(&policy->setup, value);
}

static const char *set_reset_every(struct policy *policy, const char *value)
{
	policy->reset_every_ms = 0;
	if (strcasecmp(value, "never") == 0)
		return NULL;
	/* A bare 7 is more likely meant as days than as seconds. */
	if (!value[strspn(value, "0123456789.")] ||
	    setting_set_duration(&policy->reset_every_ms, value))
		return "write a duration with its unit, such as 12h or 7d, or never";
	return NULL;
}

static const char *set_read_only(struct policy *policy, const char *value)
{
	return setting_set_switch(&policy->protection.read_only, value);
}

static const char *set_no_undo(struct policy *policy, const char *value)
{
	return setting_set_switch(&policy->no_undo, value);
}

static const char *set_undo_limit(struct policy *policy, const char *value)
{
	return setting_set_size(&policy->undo_limit, value)
		       ?: (policy->undo_limit < MIB ? "undo needs at least 1M; or use no-undo"
						    : NULL);
}

static const char *set_no_outer_git(struct policy *policy, const char *value)
{
	return setting_set_switch(&policy->no_outer_git, value);
}

static const char *set_agent(struct policy *policy, const char *value)
{
	return agent_choose(&policy->agent, value);
}

static const char *set_sign_in(struct policy *policy, const char *value)
{
	return setting_set_switch(&policy->agent.signs_in, value);
}

static const char *set_no_agent_flags(struct policy *policy, const char *value)
{
	bool on = false;
	const char *problem = setting_set_switch(&on, value);

	return on ? set_env(policy, AGENT_FLAGS_VARIABLE "=") : problem;
}

static const char *set_no_api_check(struct policy *policy, const char *value)
{
	return setting_set_switch(&policy->agent.without_api_check, value);
}

static const char *set_no_transcripts(struct policy *policy, const char *value)
{
	return setting_set_switch(&policy->agent.without_transcripts, value);
}

static const char *set_my_instructions(struct policy *policy, const char *value)
{
	return setting_set_switch(&policy->agent.brings_instructions, value);
}

static const char *set_workspace(struct policy *policy, const char *value)
{
	if (policy->workspace && !equal(policy->workspace, value))
		strings_add_format(&policy->notices,
				   "-w %s replaces -w %s; to share both, name one with --write",
				   value, policy->workspace);
	return setting_set_text(&policy->workspace, value);
}

static const char *set_copy(struct policy *policy, const char *value)
{
	return setting_set_switch(&policy->copy, value);
}

static const char *set_name(struct policy *policy, const char *value)
{
	return setting_set_text(&policy->name, value);
}

static const char *set_detach(struct policy *policy, const char *value)
{
	return setting_set_switch(&policy->detach, value);
}

static const char *set_profile(struct policy *policy, const char *value)
{
	return setting_set_text(&policy->profile, value);
}

static const char *set_audit(struct policy *policy, const char *value)
{
	return setting_set_text(&policy->audit_file, value);
}

static const char *set_report(struct policy *policy, const char *value)
{
	return setting_set_text(&policy->report_file, value);
}

static const char *set_policy(struct policy *policy, const char *value)
{
	strings_add(&policy->files, value);
	return NULL;
}

const struct setting settings[] = {
	{ "workspace", 'w', NULL, "DIR", SETTING_FIRST, set_workspace,
	  "the folder to share (default: the current one)" },
	{ "no-workspace", 0, NULL, NULL, SETTING_FIRST, set_no_workspace,
	  "share no folder, and start in the guest's home" },
	{ "policy", 0, NULL, "FILE", SETTING_FIRST | SETTING_ADDS | SETTING_PATH, set_policy,
	  "read this policy file too" },
	{ "profile", 0, NULL, "NAME", SETTING_FIRST, set_profile,
	  "apply the [profile NAME] sections" },
	{ "copy", 0, NULL, NULL, 0, set_copy,
	  "work on a private copy, for 'hutch apply' to bring over" },
	{ "detach", 'd', NULL, NULL, 0, set_detach,
	  "leave it running, for 'hutch output', 'attach' and 'wait'" },
	{ "name", 0, NULL, "NAME", 0, set_name,
	  "the name of a detached run, and of a copy, new or kept" },
	{ "worktree", 0, NULL, "BRANCH", 0, setting_worktree,
	  "work in a git worktree made for the task" },
	{ "report", 0, NULL, "FILE", 0, set_report, "write the exit report there, as JSON" },

	{ "worktree-copy", 0, "workspace", "PATH", SETTING_LIST, setting_worktree_copy,
	  "an ignored file to copy into that worktree" },
	{ "read", 0, "workspace", "PATH", SETTING_ADDS | SETTING_PATH, setting_read,
	  "share this file or folder too, read-only" },
	{ "write", 0, "workspace", "DIR", SETTING_ADDS | SETTING_PATH, setting_write,
	  "share this folder too, guarded as the workspace is" },
	{ "dotfile", 0, "workspace", "PATH", SETTING_LIST, setting_dotfile,
	  "show this file of your home folder in the guest's, read-only" },
	{ "deny-read", 0, "workspace", "PATH", SETTING_ADDS | SETTING_PATH | SETTING_TIGHTENS,
	  setting_deny_read, "never share it, nor ask about it" },
	{ "protect", 0, "workspace", "GLOB", SETTING_LIST | SETTING_TIGHTENS, setting_protect,
	  "never write these" },
	{ "hide", 0, "workspace", "GLOB", SETTING_LIST | SETTING_TIGHTENS, setting_hide,
	  "neither list nor read these" },
	{ "read-only", 0, "workspace", NULL, SETTING_TIGHTENS | SETTING_LOCKS, set_read_only,
	  "write nothing in the workspace" },
	{ "max-write", 0, "workspace", "SIZE", SETTING_ADDS | SETTING_TIGHTENS, setting_max_write,
	  "let the task write only this much there" },
	{ "no-undo", 0, "workspace", NULL, SETTING_LOCKS, set_no_undo,
	  "keep nothing for 'hutch diff' and 'hutch undo'" },
	{ "undo-limit", 0, "workspace", "SIZE", SETTING_LOCKS, set_undo_limit,
	  "copy at most this much for them (default: 8G)" },
	{ "local", 0, "workspace", "PATH", SETTING_LIST, setting_local,
	  "keep this folder on the guest's disk, for speed" },
	{ "stat-cache", 0, "workspace", "DURATION", 0, setting_stat_cache,
	  "how long stat may miss the host's edits (default: 1s)" },
	{ "unprotect", 0, "workspace", "NAME|PATH", SETTING_LIST, setting_unprotect,
	  "let the task write git-hooks, .envrc, ..., or a file that is only pointed to" },
	{ "no-outer-git", 0, "workspace", NULL, SETTING_TIGHTENS | SETTING_LOCKS, set_no_outer_git,
	  "do not share a repository outside the workspace" },

	{ "allow", 0, "network", "RULE", SETTING_LIST, setting_allow,
	  "allow HOST[:PORT], *.DOMAIN, CIDR[:PORT], @PRESET or 'METHOD HOST/PATH'" },
	{ "deny", 0, "network", "RULE", SETTING_LIST | SETTING_TIGHTENS, setting_deny,
	  "deny it, whatever allows it" },
	{ "secret", 0, "network", "NAME@HOST[/PATH]", SETTING_LIST | SETTING_QUIET_VALUE,
	  secret_set_brokered, "let the task use that variable there, and not read it" },
	{ "ssh-host", 0, "network", "HOST[:PORT]", SETTING_LIST, setting_ssh_host,
	  "allow it, and logins to it through your ssh-agent" },
	{ "ssh-key", 0, "network", "FILE", SETTING_ADDS | SETTING_PATH, setting_ssh_key,
	  "the public key of a key to use for those" },
	{ "publish", 'p', "network", "HOSTPORT:GUESTPORT", SETTING_LIST, setting_publish,
	  "reach a guest's port at 127.0.0.1; 0 picks a free one" },
	{ "host-port", 0, "network", "PORT", SETTING_LIST, setting_host_port,
	  "allow the host's 127.0.0.1:PORT, as " HOST_PORT_NAME },
	{ "resolve", 0, "network", "NAME:PORT=ADDR:PORT", SETTING_LIST, setting_resolve,
	  "where to connect for that name; allows nothing" },
	{ "resolver", 0, "network", "ADDR[:PORT]", SETTING_LIST | SETTING_LOCKS, setting_resolver,
	  "ask this name server, and not the host's" },
	{ "max-send", 0, "network", "SIZE", SETTING_ADDS | SETTING_TIGHTENS, setting_max_send,
	  "let the task send only this much in all" },
	{ "proxy", 0, "network", "URL|none", SETTING_LOCKS | SETTING_PRIVATE, setting_proxy,
	  "default: HTTPS_PROXY and HTTP_PROXY" },
	{ "ca-file", 0, "network", "FILE", SETTING_ADDS | SETTING_PATH, set_ca_file,
	  "trust these certificate authorities too" },

	{ "env", 'e', "task", "NAME[=VALUE]", SETTING_ADDS | SETTING_PRIVATE, set_env,
	  "set a variable, or pass on the host's" },
	{ "root", 0, "task", NULL, 0, set_root, "run the task as the guest's root" },
	{ "user", 0, "task", "USER[:GROUP]", 0, set_user, "or as this user of the guest's" },
	{ "workdir", 0, "task", "DIR", 0, set_workdir, "start it in this folder of the guest's" },
	{ "as-image", 0, "task", NULL, 0, set_as_image,
	  "take the image's USER, WORKDIR and ENTRYPOINT" },
	{ "expose-secret", 0, "task", "NAME", SETTING_LIST | SETTING_QUIET_VALUE,
	  secret_set_exposed, "give the task that secret's real value" },
	{ "ask", 0, "task", NULL, 0, set_ask, "let 'hutch approve' decide on what is not listed" },
	{ "ask-timeout", 0, "task", "DURATION", 0, set_ask_timeout,
	  "no answer by then is a no (default: 60s)" },
	{ "timeout", 0, "task", "DURATION", 0, set_timeout, "end the task after this long" },
	{ "audit", 0, "task", "FILE", SETTING_PATH | SETTING_LOCKS, set_audit,
	  "append the audit log there too; - is standard error" },
	{ "quiet", 'q', "task", NULL, 0, set_quiet, "print only hutch's own errors" },

	{ "agent", 0, "agent", "NAME[@VERSION]|none", 0, set_agent,
	  "add that agent, as naming it for COMMAND does" },
	{ "sign-in", 0, "agent", NULL, 0, set_sign_in, "allow its sign-in, and broker no key" },
	{ "no-agent-flags", 0, "agent", NULL, SETTING_TIGHTENS, set_no_agent_flags,
	  "leave out the flags for unattended work" },
	{ "no-api-check", 0, "agent", NULL, SETTING_LOCKS, set_no_api_check,
	  "allow all of its model's API, which can fetch any URL" },
	{ "no-transcripts", 0, "agent", NULL, SETTING_TIGHTENS | SETTING_LOCKS, set_no_transcripts,
	  "neither show nor keep its conversations" },
	{ "my-instructions", 0, "agent", NULL, 0, set_my_instructions,
	  "show it your instructions and skills, read-only" },

	{ "image", 0, "vm", "NAME", 0, set_image,
	  "an OCI image to boot; it is pulled on first use" },
	{ "devcontainer", 0, "vm", NULL, 0, set_devcontainer,
	  "take the image, variables and create commands of devcontainer.json" },
	{ "tool", 0, "vm", "NAME[@VERSION]|DIR|auto", SETTING_ADDS, setting_tool,
	  "lend an installation of the host's, and put it on PATH" },
	{ "docker", 0, "vm", NULL, 0, set_docker, "start dockerd in the guest" },
	{ "setup", 0, "vm", "FILE", SETTING_PATH, set_setup,
	  "a script to run once, or after each reset" },
	{ "keep-caches", 0, "vm", NULL, 0, set_keep_caches,
	  "keep this project's package caches between runs" },
	{ "cache", 0, "vm", "DIR", SETTING_ADDS, setting_cache,
	  "a further folder of the guest's for --keep-caches to keep" },
	{ "reset-every", 0, "vm", "DURATION", 0, set_reset_every,
	  "for a long-lived VM and for caches (default: 7d)" },
	{ "cpus", 0, "vm", "N", 0, set_cpus, "default: the host's, up to 8" },
	{ "memory", 0, "vm", "SIZE", 0, set_memory, "default: a quarter of the host's, up to 8G" },
	{ "disk", 0, "vm", "SIZE", 0, set_disk, "the scratch disk (default: 32G, sparse)" },
	{ "engine", 0, "vm", "auto|kvm|emulated", 0, set_engine, "default: auto" },
	{ "no-snapshot", 0, "vm", NULL, SETTING_TIGHTENS | SETTING_LOCKS, set_no_snapshot,
	  "boot the guest anew, and save nothing" },
	{ "boot-timeout", 0, "vm", "DURATION", 0, set_boot_timeout,
	  "give up on a guest that does not boot (default: 30s)" },

	{ "listen", 0, "serve", "ADDR:PORT", SETTING_SERVES, setting_listen,
	  "default: 127.0.0.1:4882; port 0 picks a free one" },
	{ "tls-cert", 0, "serve", "FILE", SETTING_SERVES | SETTING_PATH, setting_tls_certificate,
	  "speak TLS, with this chain of certificates" },
	{ "tls-key", 0, "serve", "FILE", SETTING_SERVES | SETTING_PATH, setting_tls_key,
	  "its key, if that is in another file" },
	{ "no-tls", 0, "serve", NULL, SETTING_SERVES | SETTING_LOCKS, setting_no_tls,
	  "listen beyond loopback without TLS" },
	{ "registry", 0, "serve", "HOST[/PATH]", SETTING_SERVES | SETTING_LIST, setting_registry,
	  "let requests have templates pulled from there" },
	{ "max-sandboxes", 0, "serve", "N", SETTING_SERVES, setting_max_sandboxes,
	  "paused ones too (default: 100)" },
	{ "total-memory", 0, "serve", "SIZE", SETTING_SERVES, setting_total_memory,
	  "of those that run (default: 7/8 of the host's)" },

	{ "allow-only", 0, "limits", "RULE", SETTING_LIST | SETTING_LIMIT, setting_allow_only },
	{ "forbid", 0, "limits", "FEATURE", SETTING_LIST | SETTING_LIMIT, setting_forbid },
	{ "max-cpus", 0, "limits", "N", SETTING_ADDS | SETTING_LIMIT, setting_cap },
	{ "max-memory", 0, "limits", "SIZE", SETTING_ADDS | SETTING_LIMIT, setting_cap },
	{ "max-disk", 0, "limits", "SIZE", SETTING_ADDS | SETTING_LIMIT, setting_cap },
	{ "max-age", 0, "limits", "DURATION", SETTING_ADDS | SETTING_LIMIT, setting_cap },
	{},
};

const struct setting *setting_nearest(const struct setting *table, const char *name)
{
	const struct setting *nearest = NULL;
	size_t best = MIN(strlen(name) / 2, 3) + 1;

	for (const struct setting *setting = table; setting->name; setting++) {
		size_t distance = text_distance(name, setting->name);

		if (distance < best) {
			best = distance;
			nearest = setting;
		}
	}
	return nearest;
}

bool setting_takes_path(const struct setting *setting, const char *value)
{
	if (equal(setting->name, "audit") && equal(value, AUDIT_TO_STREAM))
		return false;
	return setting->flags & SETTING_PATH ||
	       (setting->apply == setting_tool && tool_is_path(value));
}

/* A switch that is misspelled counts too, so that applying it names the mistake. */
bool setting_tightens(const struct setting *setting, const char *value)
{
	bool on = true;

	if (!setting->value)
		setting_set_switch(&on, value);
	return on && setting->flags & SETTING_TIGHTENS;
}
