/* The time zone, locale and umask of the user on the host. */
#include "protocol/task/preferences.h"

#include <locale.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/path.h"
#include "guest-init/init.h"

#define PLAIN_LOCALE "C.UTF-8"

/* A task can do without it, so a full disk or a read-only folder is no error. */
void preferences_put_spare_file(const char *path, const void *content, size_t size)
{
	AUTO_FREE char *folder = path_folder(path);

	if (access(path, F_OK) < 0 && make_folders(folder, 0755) &&
	    !write_file(path, content, size, 0644))
		unlink(path);
}

void preferences_set_system_zone(const char *path)
{
	const char *name = path_beneath(GUEST_ZONES, path);
	AUTO_FREE char *line = xformat("%s\n", name ?: "");

	unlink("/etc/localtime");
	unlink("/etc/timezone");
	if (symlink(path, "/etc/localtime") == 0 && name)
		preferences_put_spare_file("/etc/timezone", line, strlen(line));
}

/* With a locale that the image lacks, programs would warn and fall back to ASCII. */
static const char *choose_locale(const char *name)
{
	locale_t locale = equal(name, PLAIN_LOCALE) ? NULL : newlocale(LC_CTYPE_MASK, name, NULL);

	if (!locale)
		return PLAIN_LOCALE;
	freelocale(locale);
	return name;
}

static void set_locale(const struct strings *preferences)
{
	const char *language = preferences_find(preferences, "LANGUAGE");

	for (const char *const *name = locale_variables; *name; name++) {
		const char *value = preferences_find(preferences, *name);

		if (value && *value)
			setenv(*name, choose_locale(value), false);
	}
	if (language)
		setenv("LANGUAGE", language, false);
	setenv("LANG", PLAIN_LOCALE, false);
}

void preferences_apply(const struct strings *preferences)
{
	const char *mask = preferences_find(preferences, PREFERENCE_UMASK),
		   *zone = preferences_find(preferences, "TZ");

	if (mask)
		umask((mode_t)strtoul(mask, NULL, 8));
	if (zone)
		setenv("TZ", zone, false);
	/* The host's LC_ALL must not overrule the LANG of the image or the policy. */
	if (!getenv("LANG"))
		set_locale(preferences);
}
