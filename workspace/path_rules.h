/*
 * All that the rules say of one path on the host: its zone by name, the user's patterns, and the
 * marks on what protected files point to.
 */
#pragma once

#include "base/table.h"
#include "policy/sharing.h"

/* Added to a protected name that a package ships, so that no program on the host knows it. */
#define ESCAPE_SUFFIX "~hutch"

struct mark {
	enum zone zone;	     /* replaces a weaker one, for all that is beneath too */
	enum zone file_zone; /* the same, unless the name is a folder */
};

/* With only `sharing` set, it has no marks. */
struct path_rules {
	const struct sharing *sharing;
	struct table marks;
	/* A relative core.hooksPath holds in every working tree, those that the guest adds too. */
	struct patterns hook_folders;
	/* Optional: whether git would take a folder for a repository, whatever its name. */
	bool (*is_repository)(const struct path_rules *rules, const char *path);
};

struct path_info {
	enum zone zone;
	enum zone file_zone;
	bool writable; /* it is in a writable share */
	bool hidden;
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

/* `share` holds `path`. With NULL, nothing is writable. */
struct path_info path_rules_lookup(struct path_rules *rules, const struct share *share,
				   const char *path);

/* The same, given what holds for its folder. */
struct path_info path_rules_step(struct path_rules *rules, const struct path_info *folder,
				 const char *path);

/* The zone that counts for a file of this type. */
enum zone path_info_zone(const struct path_info *info, mode_t type);
