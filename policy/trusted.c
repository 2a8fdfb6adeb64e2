#include "policy/trusted.h"

#include <sys/stat.h>

#include "base/alloc.h"
#include "base/path.h"
#include "policy/protect.h"

/* Only agent configuration is safe, since --unprotect could lift the rest. */
static bool is_beyond_guest(void *workspace, const char *path, bool is_link UNUSED)
{
	const char *inside = path_beneath(workspace, path);

	if (!inside || !*inside)
		return true;

	AUTO_FREE char *copy = xstrdup(inside);
	enum zone zone = zone_of_workspace(workspace, 0);

	for (char *rest = copy; rest;)
		zone = zone_step(zone, strsep(&rest, "/"), 0);
	return zone == ZONE_AGENT;
}

bool path_is_exposed(const char *workspace, const char *path)
{
	const struct path_walker walker = { path_read_link, is_beyond_guest, (void *)workspace };
	AUTO_FREE char *start = *path == '/' ? xstrdup("") : getcwd(NULL, 0);
	AUTO_FREE char *whole = xformat("%s/%s", start ?: "", path);
	AUTO_FREE char *end = path_walk("/", whole, &walker);

	return !end;
}

bool path_escapes(const char *workspace, const char *path)
{
	AUTO_FREE char *real = path_real(path);

	return !real || (!path_beneath(workspace, real) && path_is_exposed(workspace, path));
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

static bool leads_into(const char *workspace, const char *path)
{
	AUTO_FREE char *real = *path == '/' ? path_real(path) : NULL;

	return real && (path_beneath(workspace, real) || path_is_exposed(workspace, path));
}

static void copy_search_path(const char *workspace, struct strings *environment)
{
	AUTO_STRINGS struct strings folders = {};
	AUTO_BUFFER struct buffer kept = {};

	strings_add_split(&folders, getenv("PATH") ?: "", ":");
	for (size_t i = 0; i < folders.count; i++)
		if (*folders.items[i] == '/' && !leads_into(workspace, folders.items[i])) {
			buffer_append(&kept, folders.items[i], strlen(folders.items[i]));
			buffer_append(&kept, ":", 1);
		}
	strings_add_format(environment, "PATH=%s/usr/bin:/bin", kept.data ?: "");
}

void environment_copy_trusted(const char *workspace, struct strings *environment)
{
	copy_search_path(workspace, environment);
	for (char **variable = environ; *variable; variable++) {
		AUTO_STRINGS struct strings words = {};
		bool trusted = !after_prefix(*variable, "PATH=");

		strings_add_split(&words, *variable, "=: \"'");
		for (size_t i = 0; i < words.count && trusted; i++)
			trusted = !leads_into(workspace, words.items[i]);
		if (trusted)
			strings_add(environment, *variable);
	}
}
