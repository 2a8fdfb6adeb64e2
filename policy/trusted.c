#include "policy/trusted.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "policy/protect.h"

enum {
	SYMLINK_LIMIT = 40
};

const char *path_beneath(const char *folder, const char *path)
{
	const char *rest = after_prefix(path, equal(folder, "/") ? "" : folder);

	if (!rest || (*rest && *rest != '/'))
		return NULL;
	return *rest ? rest + 1 : rest;
}

/* `path` has no symlinks but perhaps its last name. */
static bool is_writable_name(const char *workspace, const char *path)
{
	const char *inside = path_beneath(workspace, path);

	if (!inside || !*inside)
		return false;

	AUTO_FREE char *copy = xstrdup(inside);
	enum zone zone = zone_of_workspace(workspace);

	for (char *rest = copy; rest;)
		zone = zone_step(zone, strsep(&rest, "/"));
	return !zone_is_protected(zone);
}

static void drop_last_name(struct buffer *path)
{
	char *slash = strrchr(path->data, '/');

	path->size = slash ? (size_t)(slash - path->data) : 0;
	path->data[path->size] = '\0';
}

bool path_is_exposed(const char *workspace, const char *path)
{
	AUTO_FREE char *start = *path == '/' ? xstrdup("") : getcwd(NULL, 0);
	AUTO_FREE char *pending = xformat("%s/%s", start ?: "", path);
	AUTO_BUFFER struct buffer walked = {};
	char target[PATH_MAX];
	unsigned links = 0;

	buffer_append(&walked, "", 0);
	for (char *rest = pending; rest;) {
		const char *name = strsep(&rest, "/");

		if (equal(name, ".."))
			drop_last_name(&walked);
		if (!*name || equal(name, ".") || equal(name, ".."))
			continue;
		buffer_append(&walked, "/", 1);
		buffer_append(&walked, name, strlen(name));
		if (is_writable_name(workspace, walked.data))
			return true;

		ssize_t length = readlink(walked.data, target, sizeof(target));

		if (length <= 0)
			continue;
		if (++links > SYMLINK_LIMIT)
			return true;
		do
			drop_last_name(&walked);
		while (*target == '/' && walked.size > 0);
		rest = xformat("%.*s/%s", (int)length, target, rest ?: "");
		free(pending);
		pending = rest;
	}
	return false;
}

char *program_find(const char *workspace, const char *name)
{
	AUTO_STRINGS struct strings folders = {};

	strings_add_split(&folders, getenv("PATH") ?: "", ":");
	strings_add_split(&folders, "/usr/bin:/usr/sbin:/bin:/sbin", ":");
	for (size_t i = 0; i < folders.count; i++) {
		AUTO_FREE char *path = xformat("%s/%s", folders.items[i], name);
		struct stat status;

		if (*path == '/' && stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
		    access(path, X_OK) == 0 && !path_is_exposed(workspace, path))
			return realpath(path, NULL);
	}
	return NULL;
}
