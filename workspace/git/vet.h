/*
 * Keeping the host's git from running what the guest wrote. The functions that return text return
 * NULL for yes, and otherwise the reason. Paths are on the host.
 */
#pragma once

#include "workspace/guard.h"
#include "workspace/host.h"

static inline struct host guard_host(const struct guard *guard)
{
	return (struct host){ guard->rules.sharing, guard->root_fd };
}

/* For the path rules of a guard. */
bool repository_is_at(const struct path_rules *rules, const char *folder);

/* Whether git follows what a file of this type there says: config, a .git pointer or commondir. */
bool repository_vets(const struct subject *file, mode_t type);

/* Whether such a file may go from holding `before` to holding `after`. */
const char *repository_check_content(struct guard *guard, const struct subject *file,
				     const char *before, const char *after);

/* Whether such a file is as harmless with this content at the new path as where it was. */
const char *repository_check_moved(struct guard *guard, const struct subject *file,
				   const char *content);

/*
 * Whether a name may be made, if it is the last that git needs to see a repository in its folder.
 */
const char *repository_check_new_name(struct guard *guard, const char *path);

/*
 * Where a .git pointer or commondir with this content leads, as it is written; or NULL. To be
 * freed.
 */
char *repository_pointer_target(const char *name, const char *content);
