/*
 * What of the host the guest sees, and on what terms. It has no pointers, so a child can be sent
 * it.
 */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "policy/agent.h"
#include "policy/mounts.h"
#include "policy/protect.h"

enum {
	READ_SHARE_LIMIT = 16,
	WRITE_SHARE_LIMIT = 8,
	DOTFILE_LIMIT = 16,
	TOOL_SHARE_LIMIT = 24,
	LOCAL_FOLDER_LIMIT = 64,
	/* Two for the workspace, and four for an agent. */
	SHARE_LIMIT = READ_SHARE_LIMIT + WRITE_SHARE_LIMIT + DOTFILE_LIMIT + TOOL_SHARE_LIMIT +
		      AGENT_INSTRUCTIONS_LIMIT + 6,
};

enum share_kind {
	SHARE_WORKSPACE, /* the first share, and any folder of --write */
	SHARE_GIT,	 /* the workspace's repository, where that lies outside it */
	SHARE_READ,
	SHARE_TRANSCRIPTS, /* takes only files with one of `transcript_names` */
};

struct share {
	enum share_kind kind;
	bool is_tool;	     /* a lent installation, whose credentials are hidden */
	char name[16];	     /* in the file server's root */
	char path[PATH_MAX]; /* real */
};

struct protection {
	bool read_only;
	uint32_t lifted;
	uint64_t write_limit; /* 0: none */
	struct patterns protect;
	struct patterns hide;
	struct patterns
		places; /* in twos, as aliases are: one of those patterns, and its FILE:LINE */
	struct patterns lifted_paths; /* from the workspace; absolute for those outside it */
};

struct sharing {
	struct protection protection;
	struct share shares[SHARE_LIMIT]; /* the workspace first; up to SHARE_GIT before the rest */
	size_t count;
	struct patterns transcript_names;
	struct patterns concealed; /* folders in a read-only share that show as empty */
	struct patterns aliases;   /* see mounts.h */
	bool lacks_aliases;	   /* the mounts could not be read, or are too many */

	/* Under --copy, the folder that has a stand-in for each share up to SHARE_GIT; or empty. */
	char copy_folder[PATH_MAX];

	/* The repository that the workspace is in, or would be in after git init. */
	char git_top[PATH_MAX];
	char git_folder[PATH_MAX];
	struct patterns alternates;  /* its folders of borrowed objects that --read covers */
	struct patterns hooks_paths; /* the user's own values of core.hooksPath */
	char home[PATH_MAX];

	/* Who to be on the host when root shares another's folder, or 0. */
	uid_t owner_uid;
	gid_t owner_gid;
};

static inline const char *sharing_workspace(const struct sharing *sharing)
{
	return sharing->shares[0].path;
}

/*
 * Adds a share, names it and finds its aliases. There must be room. A folder of --write is named
 * after its path, so that the undo points of several runs agree on it.
 */
void sharing_add(struct sharing *sharing, enum share_kind kind, const char *path);

/* Where a share's files really are, to be freed. The guest and every rule go by its `path`. */
char *sharing_source(const struct sharing *sharing, const struct share *share);

/* A path on the host as messages show it: from the workspace, if it is in there. */
const char *sharing_shorten(const struct sharing *sharing, const char *host_path);

/* The writable share that holds a path on the host, or NULL. */
const struct share *sharing_find_writable(const struct sharing *sharing, const char *host_path);

/*
 * Between a path on the host and one from the file server's root. The caller frees the result.
 * It is NULL if the path is in no share, or in the second case in no writable one.
 */
char *sharing_to_host(const struct sharing *sharing, const char *path, const struct share **share);
char *sharing_from_host(const struct sharing *sharing, const char *host_path);
