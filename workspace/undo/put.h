/*
 * Giving a path a state that a guest may have chosen. Each step asks the guard, keeps what it
 * replaces in the journal, follows no symlink, and happens whole or not at all.
 *
 * Paths start with a share's name. False means that the reason has been reported.
 */
#pragma once

#include "workspace/guard.h"
#include "workspace/undo/changes.h"
#include "workspace/undo/journal.h"

struct putter {
	struct guard guard;
	struct journal journal;
};

/* Completes a jail with the shares writable, scans them, and has the parent record a point. */
void put_begin(struct putter *putter, struct jail *jail, const struct sharing *sharing);

/* Reports REPORT_NOT_PUT, and returns false. */
bool put_fail(const struct putter *putter, const char *path, const char *reason);

/* These only ask the guard what put_remove and put_file would. */
bool put_may_remove(struct putter *putter, const char *path, mode_t type);
bool put_may_make(struct putter *putter, const char *path, const struct file_state *state,
		  const struct content *content);

/* Of a file, or an empty folder. */
bool put_remove(struct putter *putter, const char *path);

/* The mode, and for anything but a folder the time of modification, of what is there. */
bool put_attributes(struct putter *putter, const char *path, const struct file_state *state);

/* The extended attributes of the file or folder that is there. See xattrs.h. */
bool put_xattrs(struct putter *putter, const char *path, const struct buffer *set);

/* Where a new file's bytes come from. Each link is tried if it is given, and then the content. */
struct put_source {
	const struct content *content; /* for a file or a symlink */
	const char *sibling;	       /* a path in the same share, to link to */
	const char *point;	       /* that has a link to take back */
	uint64_t inode;		       /* of that link */
};

/* Makes a folder where there is nothing, or any other file in the place of all but a folder. */
bool put_file(struct putter *putter, const char *path, const struct file_state *state,
	      const struct put_source *source);
