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
	ZONE_GIT_DATA,

	/* Not writable, and nor is anything beneath. */
	ZONE_USER,     /* --protect */
	ZONE_HOST_RUN, /* the host runs it unasked; --unprotect can lift that */
	ZONE_AGENT,    /* agent configuration */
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
	LIFT_COUNT,
};

/* NULL for LIFT_NEVER. */
const char *lift_name(enum lift lift);

/* The zone of `name` in a folder of zone `parent`. */
enum zone zone_step(enum zone parent, const char *name, uint32_t lifted);

/* The zone of a folder on the host, given by its real path, if it were the workspace. */
enum zone zone_of_workspace(const char *path, uint32_t lifted);

/* Whether a file system that ignores case would take `name` for `lower`, which is in lower case. */
bool name_is(const char *name, const char *lower);

static inline bool zone_is_protected(enum zone zone)
{
	return zone >= ZONE_USER;
}

static inline bool zone_is_git(enum zone zone)
{
	return zone >= ZONE_GIT && zone <= ZONE_GIT_DATA;
}
