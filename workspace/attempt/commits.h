/*
 * Making an attempt's commits ready to be brought over. The host's git does that in a jail where
 * only a staging folder can be written; hutch-apply then stores the result.
 */
#pragma once

#include "policy/sharing.h"
#include "protocol/attempts.h"

/* In the staging folder. */
#define COMMITS_CHECKED "checked" /* the new objects, as pack/pack-NAME.pack and .idx */
#define COMMITS_LOG "log"	  /* for git_report_commits */

enum {
	COMMIT_ID_SIZE = 65
};

/* It has no pointers, so a child can be sent it. */
struct commits {
	uint64_t count; /* with 0, the rest is empty */
	char tip[COMMIT_ID_SIZE];
	char pack[COMMIT_ID_SIZE];
	char branch[80];   /* which does not exist yet */
	bool follows_head; /* the workspace's HEAD is among their ancestors */
};

/* In both, `sharing` is the attempt's. The commit at its HEAD, or an empty text; to be freed. */
char *commits_read_head(const struct attempt *attempt, const struct sharing *sharing);

/*
 * Packs and checks what the attempt's HEAD has and the workspace's repository lacks. It adds a
 * sentence to `remarks` for each thing that stays behind. Returns NULL, or the problem, to be
 * freed.
 */
char *commits_prepare(const struct attempt *attempt, const struct sharing *sharing,
		      struct commits *commits, struct strings *remarks);
