/* Which folders may be a workspace. */
#pragma once

#include "base/alloc.h"

/* The real path of `given`, to be freed. Dies if sharing that folder would break a promise. */
char *workspace_resolve(const char *given);

/* The same for a folder of --write. */
char *workspace_resolve_further(const char *given);

/*
 * Adds every folder that a task in this workspace can be given to write: the workspace, a
 * repository outside it, that repository's worktrees, transcripts and copies. No option
 * shortens the list, since an earlier task may have run without that option.
 */
void workspace_list_writable(const char *workspace, struct strings *writable);
