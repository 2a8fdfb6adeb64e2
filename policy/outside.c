#include "policy/outside.h"

#include <sys/stat.h>

#include "base/path.h"
#include "policy/settings.h"
#include "protocol/folders.h"

enum {
	ASKED_PATH_LIMIT = 512 /* so that a prompt stays on the screen */
};

const struct entry *outside_find_denial(const struct policy *policy, const char *path, bool beneath)
{
	FOR_EACH_ENTRY(entry, policy) {
		AUTO_FREE char *denied =
			equal(entry->setting->name, entry->secret ? "file" : "deny-read")
				? path_real(entry->value)
				: NULL;

		if (denied && (beneath ? path_beneath(path, denied) : path_beneath(denied, path)))
			return entry;
	}
	return NULL;
}

static bool is_hidden(const struct policy *policy, const char *path)
{
	AUTO_FREE char *copy = xstrdup(path + 1);

	for (char *rest = copy; rest;)
		if (glob_match(&policy->protection.hide, NULL, strsep(&rest, "/")) == GLOB_MATCHES)
			return true;
	return false;
}

bool outside_overlaps_hutch(const char *path)
{
	for (enum folder kind = FOLDER_CONFIG; kind <= FOLDER_DATA; kind++) {
		AUTO_FREE char *folder = folder_path(kind), *real = path_real(folder);

		if (real && (path_beneath(real, path) || path_beneath(path, real)))
			return true;
	}
	return path_beneath(FOLDER_SYSTEM_POLICY, path);
}

/* The guest cannot do without its own. */
static const char *const system_folders[] = {
	"/",	    "/bin",	"/etc", "/lib", "/lib64", "/sbin", "/usr",
	"/usr/bin", "/usr/lib", "/var", "/run", "/tmp",	  "/dev",
};

const char *outside_why_unshareable(const char *given)
{
	AUTO_FREE char *here = getcwd(NULL, 0), *place = path_join(here ?: "/", given),
		       *real = realpath(given, NULL);
	struct stat status;

	if (!real || stat(real, &status) < 0)
		return strerror(errno);
	if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode))
		return "it is neither a file nor a folder";

	bool special = path_beneath("/proc", real) || path_beneath("/sys", real);

	FOR_EACH(folder, system_folders)
		special = special || equal(place, *folder) || equal(real, *folder);
	return special ? "it would cover the guest's own system; name something within it" : NULL;
}

const char *outside_why_unaskable(const struct policy *policy, const struct sharing *sharing,
				  const char *path)
{
	const struct entry *denial = outside_find_denial(policy, path, false);

	if (denial)
		return denial->secret ? "it holds a secret" : "a deny-read rule covers it";
	if (sharing_find_writable(sharing, path))
		return "it is in the workspace, whose rules no approval changes";
	if (is_hidden(policy, path))
		return "it is hidden";
	if (zone_is_protected(zone_of_workspace(path, 0)) || outside_overlaps_hutch(path))
		return "it is protected";
	/* The environment of any of the user's processes could hold a secret. */
	if (path_beneath("/proc", path) || path_beneath("/sys", path) || path_beneath("/dev", path))
		return "it belongs to the kernel";
	return strlen(path) > ASKED_PATH_LIMIT ? "its path is longer than 512 bytes" : NULL;
}
