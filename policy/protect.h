/*
 * What a name means to the programs on the host. A path is classified one name at a time, from the
 * top, so the rules hold at any depth and for files that do not exist yet.
 */
#pragma once

#include "base/util.h"

enum zone {
	ZONE_OPEN,

	/* Folders that are writable, though some of their children are not. */
	ZONE_GITHUB,
	ZONE_VSCODE,
	ZONE_AI,	 /* .ai */
	ZONE_MISE,	 /* mise, which is also a name for sources */
	ZONE_MISE_PARTS, /* mise/conf.d */
	ZONE_JJ,
	ZONE_JJ_REPO, /* .jj/repo; as a file, it points to a repository */
	ZONE_HG,
	ZONE_SAPLING,

	/*
	 * A repository. Nothing in it may be a symlink, which the host's git would write through.
	 */
	ZONE_GIT,	    /* .git; as a file, it points to a repository */
	ZONE_GIT_MODULES,   /* .git/modules */
	ZONE_GIT_MODULE,    /* beneath that: a submodule's repository, or part of its name */
	ZONE_GIT_WORKTREES, /* .git/worktrees */
	ZONE_GIT_WORKTREE,  /* a child of that */
	ZONE_GIT_HOOKS,
	ZONE_GIT_CONFIG, /* changes are vetted */
	ZONE_GIT_LOGS,
	ZONE_GIT_REF_KINDS, /* refs and logs/refs */
	ZONE_GIT_REFS,	    /* beneath those: the names are of branches and tags */
	ZONE_GIT_DATA,

	/* Not writable, and nor is anything beneath. */
	ZONE_REFERENCED, /* only pointed to, or a match in letter case alone; lifted by its path */
	ZONE_USER,	 /* --protect */
	ZONE_HOST_RUN,	 /* the host runs it unasked; lifted by its name */
	ZONE_AGENT,	 /* agent configuration, which nothing lifts */
};

/* What --unprotect can name. A set of these is a bit mask. */
enum lift {
	LIFT_NEVER,
	LIFT_GIT_HOOKS,
	LIFT_CONFIG_WORKTREE,
	LIFT_ENVRC,
	LIFT_IDEA,
	LIFT_HUSKY,
	LIFT_LEFTHOOK,
	LIFT_PRE_COMMIT,
	LIFT_VSCODE_TASKS,
	LIFT_VSCODE_SETTINGS,
	LIFT_VSCODE_LAUNCH,
	LIFT_VSCODE_MCP,
	LIFT_DEVCONTAINER,
	LIFT_CODE_WORKSPACE,
	LIFT_ZED,
	LIFT_MISE,
	LIFT_JJ,
	LIFT_HG,
	LIFT_SAPLING,
	LIFT_COUNT,
};

_Static_assert(LIFT_COUNT <= 32, "a set of lifts is a mask of 32 bits");

/* NULL for LIFT_NEVER. */
const char *lift_name(enum lift lift);

struct name_meaning {
	enum zone zone;	    /* on a file system that tells letter case apart */
	enum zone any_case; /* on one that does not */
	enum lift lift;	    /* of the rule that knows the name */
	bool looks_alike;   /* it is protected for its likeness to that rule's name */
};

/* What `name` means in a folder of zone `parent`. */
struct name_meaning name_classify(enum zone parent, const char *name, uint32_t lifted);

/* The same as one zone, which is at least ZONE_REFERENCED for a name that looks alike. */
enum zone zone_step(enum zone parent, const char *name, uint32_t lifted);

/* The zone of a folder on the host, given by its real path, if it were the workspace. */
enum zone zone_of_workspace(const char *path, uint32_t lifted);

/* A zone that is as strict as both. */
enum zone zone_merge(enum zone a, enum zone b);

/* Whether a file system that ignores case would take `name` for `lower`, which is in lower case. */
bool name_is(const char *name, const char *lower);

/* Whether it has the form of the second name that NTFS and FAT give to a file, as in GIT~1. */
bool name_is_short(const char *name);

static inline bool zone_is_protected(enum zone zone)
{
	return zone >= ZONE_REFERENCED;
}

static inline bool zone_is_git(enum zone zone)
{
	return zone >= ZONE_GIT && zone <= ZONE_GIT_DATA;
}

/* Whether it is where git keeps objects, refs and the like, and no settings. */
static inline bool zone_is_git_data(enum zone zone)
{
	return zone >= ZONE_GIT_LOGS && zone <= ZONE_GIT_DATA;
}

/* Whether it is a writable folder of some tool other than git. */
static inline bool zone_is_tool_folder(enum zone zone)
{
	return zone > ZONE_OPEN && zone < ZONE_GIT;
}
