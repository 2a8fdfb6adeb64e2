/*
 * The versions of protected files that the guest's git wrote and that only it could see (see
 * vmm/fs/git_view.c). The file server tells the review of each, so that it can report those that
 * differ from the host's file in the end.
 */
#pragma once

#include <sys/types.h>

#include "base/channel.h"
#include "base/table.h"

enum {
	GIT_VERSIONS_LIMIT = 32 * MIB /* bytes of names and content, in all */
};

/* All zeros is an empty set. */
struct git_versions {
	struct table by_path;
	size_t size;
	bool overflowed;
};

/* In the file server. `path` is on the host, and a `mode` of 0 says that git removed the file. */
void git_version_announce(int review_fd, const char *path, mode_t mode,
			  const struct buffer *content);
void git_version_withdraw(int review_fd, const char *path);

/* The path in what one of those sent, to be freed. */
char *git_version_path(const struct message *note);

/* In the review: takes what one of those sent. */
void git_versions_take(struct git_versions *versions, const struct message *note);
void git_versions_forget(struct git_versions *versions, const char *path);

/* Whether git's version is a file or symlink with this content. */
bool git_versions_match(struct git_versions *versions, const char *path,
			const struct buffer *content);

/* Adds the paths where the host's file is not git's version, in order. */
void git_versions_list_differing(const struct git_versions *versions, struct strings *paths);
