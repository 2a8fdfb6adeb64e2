/*
 * What 'hutch apply' has brought over from an attempt, so that a later one does not take that for
 * the user's edit. The file is a list of a struct applied and a path with its NUL, in turn. It only
 * grows, and a path's last entry counts. These run in the jail.
 */
#pragma once

#include "protocol/journal.h"
#include "workspace/path_table.h"

struct applied {
	struct file_state in_copy, in_workspace;
	struct file_state
		earlier; /* from the apply before, which an undo brings back; or the same */
};

/* Adds a struct applied for each path, and moves `fd` to where the next entry goes. */
void applied_read(int fd, struct path_table *table);

/* If this fails, a later apply sees a conflict too many. */
void applied_add(int fd, const char *path, const struct applied *applied);
