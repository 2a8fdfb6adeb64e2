/*
 * May this operation touch this name? Every request that changes anything asks here first.
 * Paths start at the folder that holds the shares, and so with a share's name.
 * The answer is 0 or a negative errno, and a refusal is reported to the supervisor.
 */
#pragma once

#include <sys/stat.h>

#include "base/alloc.h"
#include "workspace/path_rules.h"

struct guard {
	struct path_rules rules;
	struct scan *scan; /* see scan.h */
	/* route_walk_outside, which a jailed process must replace with route_ask_parent. */
	char *(*find_entrance)(const struct sharing *sharing, const char *path);
	int root_fd;
	int report_fd;
	int review_fd;
	char *last_noted;
	char *last_reported;
	bool noted_git;
	uint64_t written; /* towards --max-write */
};

/* A yes, on the condition that guard_content has passed all that the file is to hold. */
enum {
	GUARD_VETTED = 1
};

enum {
	GUARD_BLOCK = 4 * KIB /* what a new name, or a part of a hole, is taken to cost */
};

void guard_init(struct guard *guard, const struct sharing *sharing, int root_fd, int report_fd,
		int review_fd);
void guard_free(struct guard *guard);

/* A path, with what the rules say of it. */
struct subject {
	char *path; /* on the host; NULL for the root that holds the shares */
	struct path_info info;
};

void subject_free(struct subject *subject);
#define AUTO_SUBJECT CLEANUP(subject_free) struct subject

/* `path` starts at the file server's root. */
struct subject guard_subject(struct guard *guard, const char *path);
struct subject guard_child(struct guard *guard, const struct subject *folder, const char *name);

/* Why a file of this type there must stay as it is, or NULL. */
const char *guard_why_protected(const struct subject *subject, mode_t type);

struct explanation {
	char *text;	 /* the whole of it, for people; NULL if the file is not protected */
	char *origin;	 /* the FILE:LINE that causes it, or NULL */
	char *unprotect; /* what --unprotect would take to lift it, or NULL */
};

/* The same in full. */
struct explanation guard_explain(const struct guard *guard, const struct subject *subject,
				 mode_t type);
void explanation_free(struct explanation *explanation);

/* Where the cause of its treatment is written, as FILE:LINE, to be freed; or NULL. */
char *guard_origin(const struct guard *guard, const struct subject *subject);

/* To make the name `path`, for a file of this type. `target` is a new symlink's, or NULL. */
int guard_make(struct guard *guard, const char *path, mode_t type, const char *target);

/* For a file of this type that exists. guard_file is for content and attributes. */
int guard_file(struct guard *guard, const char *path, mode_t type);
int guard_remove(struct guard *guard, const char *path, mode_t type);
int guard_move(struct guard *guard, const char *from, const char *to, mode_t type);

/* After guard_file: to set or remove the extended attribute `name`. */
int guard_xattr(struct guard *guard, const char *path, const char *name);

/* Whether guard_file would say yes. Nothing is reported or noted. */
bool guard_allows_file(struct guard *guard, const char *path, mode_t type);

/* After GUARD_VETTED: for the file at `path`, which may not exist yet, to hold `content`. */
int guard_content(struct guard *guard, const char *path, const struct buffer *content);

/* For what cannot be vetted, such as a hard link: turns GUARD_VETTED into a refusal. */
int guard_unvetted(struct guard *guard, const char *path, int answer);

/* To take this much more of the host's disk, for the file at `path`. */
int guard_spend(struct guard *guard, const char *path, uint64_t size);
