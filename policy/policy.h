/* Everything that a run can be told, and where each part of it came from. */
#pragma once

#include "base/alloc.h"
#include "policy/agent.h"
#include "policy/network.h"
#include "policy/presets.h"
#include "policy/secret.h"
#include "policy/sharing.h"

#define AUDIT_TO_STREAM "-"

enum engine {
	ENGINE_AUTO,
	ENGINE_KVM,
	ENGINE_EMULATED,
};

enum {
	CPU_LIMIT = 64, /* the guest kernel's NR_CPUS */
	PUBLISH_LIMIT = 32,
	RESOLVER_LIMIT = 4,
};

/* The name by which --host-port is reached. */
#define HOST_PORT_NAME "host.hutch.internal"

enum author {
	AUTHOR_USER,
	AUTHOR_ADMINISTRATOR,
	AUTHOR_REPOSITORY,
};

struct origin {
	enum author author;
	const char *place;  /* FILE:LINE, or NULL for a flag */
	const char *secret; /* the name of the [secret] section, or NULL */
};

/* One value of one setting, as it was written. */
struct entry {
	const struct setting *setting;
	char *value;
	enum author author;
	char *place; /* FILE:LINE, or the flag */
	char *secret;
	enum preset preset;	 /* that it names, or PRESET_COUNT */
	enum rule_action action; /* of that preset's rules */
};

static inline bool entry_is_flag(const struct entry *entry)
{
	return after_prefix(entry->place, "--");
}

struct endpoint {
	struct in6_addr address;
	uint16_t port;
};

struct publication {
	uint16_t host_port; /* 0: any that is free */
	uint16_t guest_port;
};

/* For hutch serve. */
struct serving {
	struct endpoint endpoint;
	char *certificate, *key;
	bool without_tls;
	struct strings registries;
	uint64_t sandbox_limit;
	uint64_t memory_limit;
};

struct policy {
	struct entry *entries;
	size_t entry_count;
	struct strings notices; /* what was ignored, and why */

	struct rules rules; /* without the presets, until those are expanded */
	struct strings ca_files;
	struct endpoint resolvers[RESOLVER_LIMIT];
	size_t resolver_count;
	char *proxy;	     /* a URL, or "none"; NULL to follow the environment */
	uint64_t send_limit; /* 0: none */
	struct publication publications[PUBLISH_LIMIT];
	size_t publication_count;
	struct strings ssh_keys;
	struct rules ssh_hosts;
	struct secret secrets[SECRET_LIMIT];
	size_t secret_count;
	struct secret *secret; /* the one that is being read */

	struct protection protection;
	struct strings reads;
	struct strings writes;
	struct strings dotfiles;
	struct strings tools;
	struct strings local_folders;
	uint64_t stat_cache_ms;

	bool no_undo;
	uint64_t undo_limit; /* of the copies in all the points of one run */

	bool no_outer_git;
	struct strings worktree_copies;

	struct strings environment; /* NAME=VALUE; the later of two wins */
	uint64_t timeout_ms;	    /* 0: none */
	bool ask;
	uint64_t ask_timeout_ms;
	bool quiet;
	bool root;
	char *user;
	char *workdir;
	bool as_image;
	char *audit_file; /* or AUDIT_TO_STREAM */
	struct agent agent;

	char *image; /* NULL: the default */
	char *setup;
	bool devcontainer;
	bool docker;
	bool keep_caches;
	struct strings cache_folders;
	bool no_snapshot;
	uint64_t reset_every_ms; /* 0: never */
	enum engine engine;
	unsigned cpus;
	uint64_t memory;
	uint64_t disk;
	uint64_t boot_timeout_ms;

	struct serving serving;

	struct strings writable; /* the folders that tasks write, for policy/trusted.h */

	bool is_dry; /* the run is only checked, so nothing is fetched, made or started for it */

	/* Only flags set these. */
	char *workspace;
	char *worktree;
	bool no_workspace; /* `workspace` is then an empty folder, read-only */
	bool copy;
	bool detach;
	char *name; /* of the copy, and of a detached run */
	char *profile;
	char *report_file;
	struct strings files;
};

#define FOR_EACH_ENTRY(item, of) \
	FOR_EACH_OF(const struct entry, item, (of)->entries, (of)->entry_count)
#define FOR_EACH_SECRET(item, of) \
	FOR_EACH_OF(const struct secret, item, (of)->secrets, (of)->secret_count)

/* The defaults, with a size that follows the host's. */
void policy_init(struct policy *policy);
void policy_free(struct policy *policy);

#define AUTO_POLICY CLEANUP(policy_free) struct policy

/* Returns NULL, or a message that the caller frees, with the value and what is wrong with it. */
char *policy_apply(struct policy *policy, const struct setting *setting, const char *value,
		   const struct origin *origin);

/* Adds a rule on behalf of an entry, or of the one being applied. Returns NULL, or the problem. */
const char *policy_add_rule_for(struct policy *policy, struct rule *rule,
				const struct entry *entry);
const char *policy_add_rule(struct policy *policy, struct rule *rule);

/* The last entry of the setting with this name, or NULL. */
const struct entry *policy_find_entry(const struct policy *policy, const char *name);

bool policy_allows_preset(const struct policy *policy, enum preset preset);

/* Whether any connection could come about, so that a gateway is needed. */
bool policy_has_network(const struct policy *policy);
