/*
 * All that the rules say of one path on the host: its zone by name, the user's patterns, the marks
 * on what protected files point to, and all of those for the other paths of the same file.
 */
#pragma once

#include "policy/sharing.h"
#include "workspace/path_table.h"

/* Added to a protected name that a package ships, so that no program on the host knows it. */
#define ESCAPE_SUFFIX "~hutch"

/* Why a path is treated as it is, where its name does not say. */
struct cause {
	const char *file; /* that points to it, or has the rule; or NULL */
	unsigned line;	  /* 0 if there is none, as in a symlink */
	enum lift lift;	  /* the name that --unprotect takes for it */
};

struct mark {
	enum zone zone;	     /* replaces a weaker one, for all that is beneath too */
	enum zone file_zone; /* the same, unless the name is a folder */
	bool hidden;
	bool reported; /* a change to it is */
	struct cause cause;
};

/* With only `sharing` set, it has no marks. */
struct path_rules {
	const struct sharing *sharing;
	struct path_table marks; /* by the path in lower case */
	struct path_table cause_files;
	/* A relative core.hooksPath holds in every working tree, those that the guest adds too. */
	struct patterns hook_folders;
	/* Aliases: the targets of the symlinks that the user's patterns pass through. */
	struct patterns linked_folders;
	bool overflowed; /* a mark was lost, so nothing is writable */

	/* Optional: what only the host's file system can tell. See git/vet.h and host.h. */
	bool (*is_repository)(const struct path_rules *rules, const char *path);
	bool (*ignores_case)(const struct path_rules *rules, const char *path);
	bool (*is_short_name)(const struct path_rules *rules, const char *path);
};

struct path_info {
	enum zone zone;
	enum zone file_zone;
	/* The zone that it would have in another letter case. That makes it ZONE_REFERENCED. */
	enum zone likeness;
	struct cause cause; /* its text lasts as long as the rules */
	const char *reason; /* for a protection that has no other explanation */
	const char *tool;   /* the root of the lent installation that it is in, or NULL */
	bool writable;	    /* it is in a writable share */
	bool hidden;
	bool reported;
	bool marked;	 /* it, or a folder above it, has its zone from a mark */
	bool no_symlink; /* one here would lead past a rule */
	bool holds_packages;
	bool in_transcripts;
	bool in_package; /* beneath a folder such as node_modules */
	bool escapes;	 /* made by the guest, it is stored with ESCAPE_SUFFIX */
};

/* Also keeps symlinks off the way to `path`. False when there are too many marks. */
bool path_rules_mark(struct path_rules *rules, const char *path, struct mark mark);
struct mark path_rules_find_mark(struct path_rules *rules, const char *path);
void path_rules_free(struct path_rules *rules);

/* Whether --unprotect names this path, or a folder above it. */
bool path_rules_is_lifted(const struct path_rules *rules, const char *path);

/* Whether a pattern of --protect or --hide names this as a folder on its way. */
bool path_rules_pass_through(const struct path_rules *rules, const char *path);

/* Whether a folder of this name is one such as node_modules. */
bool path_rules_holds_packages(const char *name);

/* `share` holds `path`. With NULL, nothing is writable. */
struct path_info path_rules_lookup(struct path_rules *rules, const struct share *share,
				   const char *path);

/* The same for a name from a listing, given what holds for its folder. */
struct path_info path_rules_step(struct path_rules *rules, const struct path_info *folder,
				 const char *path);

/* The zone that counts for a file of this type. */
enum zone path_info_zone(const struct path_info *info, mode_t type);
