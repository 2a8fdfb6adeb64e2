/* Everything that a run can be told, and the one table behind its flags and INI keys. */
#pragma once

#include "base/alloc.h"
#include "policy/network.h"
#include "policy/sharing.h"

enum engine {
	ENGINE_AUTO,
	ENGINE_KVM,
	ENGINE_EMULATED,
};

enum preset {
	PRESET_APT,
	PRESET_NPM,
	PRESET_COUNT,
};

enum {
	CPU_LIMIT = 64
}; /* the guest kernel's NR_CPUS */

struct policy {
	struct rules rules;
	bool presets[RULE_DENY + 1][PRESET_COUNT]; /* named to allow and to deny; not yet rules */
	struct strings ca_files;
	struct protection protection;
	struct strings reads;
	bool no_outer_git;
	struct strings worktree_copies;
	struct strings environment; /* NAME=VALUE; the later of two wins */
	enum engine engine;
	unsigned cpus;
	uint64_t memory;
	uint64_t disk;
	uint64_t timeout_ms; /* 0: none */
	uint64_t boot_timeout_ms;
	bool quiet;
	/* Only flags set these. */
	char *workspace;
	char *worktree;
	struct strings files;
};

enum {
	SETTING_LIST = 1,     /* takes several values, with commas between them */
	SETTING_PATH = 2,     /* in a file, ~ and relative paths are expanded */
	SETTING_TIGHTENS = 4, /* grants nothing */
	SETTING_FIRST = 8,    /* is needed before the files can be read */
};

struct setting {
	const char *name;    /* both --name and the key */
	char letter;	     /* the short flag, or 0 */
	const char *section; /* NULL: only a flag */
	const char *value;   /* its name in the help. NULL: a switch, yes or no in a file */
	unsigned flags;
	const char *(*apply)(struct policy *policy, const char *value);
	const char *help;
};

/* Ends with an entry that has no name. */
extern const struct setting settings[];

/* The defaults, with a size that follows the host's. */
void policy_init(struct policy *policy);
void policy_free(struct policy *policy);

/* Returns NULL, or a message that the caller frees, with the value and what is wrong with it. */
char *setting_apply(const struct setting *setting, struct policy *policy, const char *value);

/* The setting with this name or else one spelled much like it, or NULL. */
const struct setting *setting_nearest(const char *name);

const char *preset_name(enum preset preset);
