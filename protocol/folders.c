#include "protocol/folders.h"

#include <pwd.h>

#include "base/alloc.h"
#include "base/log.h"

static const struct {
	const char *variable;
	const char *under_home;
} folders[] = {
	[FOLDER_CONFIG] = { "XDG_CONFIG_HOME", ".config" },
	[FOLDER_STATE] = { "XDG_STATE_HOME", ".local/state" },
	[FOLDER_CACHE] = { "XDG_CACHE_HOME", ".cache" },
	[FOLDER_DATA] = { "XDG_DATA_HOME", ".local/share" },
};

char *folder_home(void)
{
	const char *home = getenv("HOME");

	if (home && *home == '/')
		return xstrdup(home);

	const struct passwd *user = getpwuid(geteuid());

	if (!user)
		die("cannot tell where the home folder is; set HOME");
	return xstrdup(user->pw_dir);
}

char *folder_path(enum folder folder)
{
	const char *base = getenv(folders[folder].variable);

	/* The XDG specification has relative paths ignored. */
	if (base && *base == '/')
		return xformat("%s/hutch", base);

	AUTO_FREE char *home = folder_home();

	return xformat("%s/%s/hutch", home, folders[folder].under_home);
}

const char *folder_variable(enum folder folder)
{
	return folders[folder].variable;
}
