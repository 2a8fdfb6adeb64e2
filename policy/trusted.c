#include "policy/trusted.h"

#include "base/alloc.h"
#include "base/path.h"
#include "base/program.h"
#include "policy/protect.h"

static bool is_agent_configuration(const char *workspace, const char *inside)
{
	AUTO_FREE char *copy = xstrdup(inside);
	enum zone zone = zone_of_workspace(workspace, 0);

	for (char *rest = copy; rest;)
		zone = zone_step(zone, strsep(&rest, "/"), 0);
	return zone == ZONE_AGENT;
}

struct writable_folder {
	const char *path;
	bool is_workspace;
};

/* Only the workspace's agent configuration is safe, since --unprotect could lift the rest. */
static bool is_beyond_guest(void *context, const char *path, bool is_link UNUSED)
{
	const struct writable_folder *folder = context;
	const char *inside = path_beneath(folder->path, path);

	return !inside || !*inside ||
	       (folder->is_workspace && is_agent_configuration(folder->path, inside));
}

static bool is_exposed_by(const struct strings *writable, size_t index, const char *path)
{
	struct writable_folder folder = { writable->items[index], index == 0 };
	const struct path_walker walker = { path_read_link, is_beyond_guest, &folder };
	AUTO_FREE char *start = *path == '/' ? xstrdup("") : getcwd(NULL, 0);
	AUTO_FREE char *whole = xformat("%s/%s", start ?: "", path);
	AUTO_FREE char *end = path_walk("/", whole, &walker);

	return !end;
}

bool path_is_exposed(const struct strings *writable, const char *path)
{
	for (size_t i = 0; i < writable->count; i++)
		if (is_exposed_by(writable, i, path))
			return true;
	return false;
}

bool path_touches(const struct strings *writable, const char *path)
{
	AUTO_FREE char *real = path_real(path);

	for (size_t i = 0; real && i < writable->count; i++)
		if (path_beneath(writable->items[i], real))
			return true;
	return path_is_exposed(writable, path);
}

bool path_escapes(const struct strings *writable, const char *path)
{
	AUTO_FREE char *real = path_real(path);

	for (size_t i = 0; real && i < writable->count; i++)
		if (!path_beneath(writable->items[i], real) && is_exposed_by(writable, i, path))
			return true;
	return !real;
}

char *program_find(const struct strings *writable, const char *name)
{
	AUTO_STRINGS struct strings folders = {};

	strings_add_split(&folders, getenv("PATH") ?: "", ":");
	strings_add_split(&folders, "/usr/bin:/usr/sbin:/bin:/sbin", ":");
	for (size_t i = 0; i < folders.count; i++) {
		AUTO_FREE char *path = xformat("%s/%s", folders.items[i], name);

		if (*path == '/' && program_is_at(path) && !path_is_exposed(writable, path))
			return realpath(path, NULL);
	}
	return NULL;
}

static void copy_search_path(const struct strings *writable, struct strings *environment)
{
	AUTO_STRINGS struct strings folders = {};
	AUTO_BUFFER struct buffer kept = {};

	strings_add_split(&folders, getenv("PATH") ?: "", ":");
	for (size_t i = 0; i < folders.count; i++)
		if (*folders.items[i] == '/' && !path_touches(writable, folders.items[i])) {
			buffer_append(&kept, folders.items[i], strlen(folders.items[i]));
			buffer_append(&kept, ":", 1);
		}
	strings_add_format(environment, "PATH=%s/usr/bin:/bin", kept.data ?: "");
}

void environment_copy_trusted(const struct strings *writable, struct strings *environment)
{
	copy_search_path(writable, environment);
	for (char **variable = environ; *variable; variable++) {
		AUTO_STRINGS struct strings words = {};
		bool trusted = !after_prefix(*variable, "PATH=");

		strings_add_split(&words, *variable, "=: \"'");
		for (size_t i = 0; i < words.count && trusted; i++)
			trusted = *words.items[i] != '/' || !path_touches(writable, words.items[i]);
		if (trusted)
			strings_add(environment, *variable);
	}
}
