/* Reading a value of --cache, which is a folder of the guest's. */
#include "base/path.h"
#include "policy/settings.h"
#include "protocol/folders.h"

enum {
	CACHE_FOLDER_LIMIT = 64
};

const char *setting_cache(struct policy *policy, const char *value)
{
	static const char *const kernel_folders[] = { "/dev", "/proc", "/run", "/sys" };
	AUTO_FREE char *home = folder_home();
	AUTO_FREE char *path = path_join(home, after_prefix(value, "~/") ?: value);
	/* A shell has put the host's home in the place of ~. */
	const char *in_home = path_beneath(home, path);

	if (*value != '/' && !after_prefix(value, "~/"))
		return "write a folder of the guest's that starts with / or ~/; for one in the "
		       "workspace, use --local";
	if (policy->workspace && path_beneath(policy->workspace, path))
		return "it is in the workspace; use --local, which --keep-caches keeps too";
	if (!path[1] || (in_home && !*in_home))
		return "name a folder within it; to keep everything, use 'hutch create'";
	FOR_EACH(folder, kernel_folders)
		if (!in_home && path_beneath(*folder, path))
			return "/dev, /proc, /run and /sys are made anew at each boot";
	if (strpbrk(value, ",:\\*?"))
		return "write one folder, without wildcards or any of , : \\; repeat it for more";

	AUTO_FREE char *folder = in_home ? xformat("~/%s", in_home) : xstrdup(path);

	strings_add_once(&policy->cache_folders, folder);
	return policy->cache_folders.count > CACHE_FOLDER_LIMIT ? "there can be at most 64" : NULL;
}
