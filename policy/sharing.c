#include "policy/sharing.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/digest.h"
#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "protocol/guest.h"

void sharing_add(struct sharing *sharing, enum share_kind kind, const char *path)
{
	static const char *const names[] = { [SHARE_WORKSPACE] = GUEST_WORKSPACE_SHARE,
					     [SHARE_GIT] = "git",
					     [SHARE_TRANSCRIPTS] = "transcripts" };
	struct share *share = &sharing->shares[sharing->count];

	share->kind = kind;
	if (kind == SHARE_READ)
		snprintf(share->name, sizeof(share->name), "read%u", (uint8_t)sharing->count);
	else if (kind == SHARE_WORKSPACE && sharing->count > 0)
		snprintf(share->name, sizeof(share->name), "write%010" PRIx64,
			 digest_quick(path, strlen(path)) % BIT(40));
	else
		text_copy(share->name, sizeof(share->name), names[kind]);
	sharing->count++;
	path_store(share->path, path);

	AUTO_BUFFER struct buffer mounts = {};

	if (kind <= SHARE_GIT && (!read_file("/proc/self/mountinfo", 64 * MIB, &mounts) ||
				  !mounts_find_aliases(mounts.data, path, &sharing->aliases)))
		sharing->lacks_aliases = true;
}

char *sharing_source(const struct sharing *sharing, const struct share *share)
{
	return *sharing->copy_folder && share->kind <= SHARE_GIT
		       ? xformat("%s/%s", sharing->copy_folder, share->name)
		       : xstrdup(share->path);
}

const char *sharing_shorten(const struct sharing *sharing, const char *host_path)
{
	const char *inside = path_beneath(sharing_workspace(sharing), host_path);

	return inside && *inside ? inside : host_path;
}

const struct share *sharing_find_writable(const struct sharing *sharing, const char *host_path)
{
	for (const struct share *share = sharing->shares; share < sharing->shares + sharing->count;
	     share++)
		if (share->kind != SHARE_READ && path_beneath(share->path, host_path))
			return share;
	return NULL;
}

static char *join(const char *folder, const char *rest)
{
	return xformat("%s%s%s", folder, *rest && !equal(folder, "/") ? "/" : "", rest);
}

char *sharing_to_host(const struct sharing *sharing, const char *path, const struct share **share)
{
	for (*share = sharing->shares; *share < sharing->shares + sharing->count; ++*share)
		if (path_beneath((*share)->name, path))
			return join((*share)->path, path_beneath((*share)->name, path));
	*share = NULL;
	return NULL;
}

char *sharing_from_host(const struct sharing *sharing, const char *host_path)
{
	const struct share *share = sharing_find_writable(sharing, host_path);

	return share ? join(share->name, path_beneath(share->path, host_path)) : NULL;
}
