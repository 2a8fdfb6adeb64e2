#include "protocol/task/preferences.h"

#include <sys/stat.h>

const char *const locale_variables[] = {
	"LANG",		  "LC_ALL",	 "LC_ADDRESS",
	"LC_COLLATE",	  "LC_CTYPE",	 "LC_IDENTIFICATION",
	"LC_MEASUREMENT", "LC_MESSAGES", "LC_MONETARY",
	"LC_NAME",	  "LC_NUMERIC",	 "LC_PAPER",
	"LC_TELEPHONE",	  "LC_TIME",	 NULL,
};

static void add_variables(struct strings *preferences, const char *const *names)
{
	for (; *names; names++)
		if (getenv(*names))
			strings_add_format(preferences, "%s=%s", *names, getenv(*names));
}

void preferences_collect(struct strings *preferences)
{
	mode_t mask = umask(0077);

	umask(mask);
	strings_add_format(preferences, PREFERENCE_UMASK "=%o", mask);
	add_variables(preferences, locale_variables);
	add_variables(preferences,
		      (const char *const[]){ "LANGUAGE", "TZ", "TZDIR", "TERM", "TERMINFO",
					     "TERMINFO_DIRS", "HOME", NULL });
}

const char *preferences_find(const struct strings *preferences, const char *name)
{
	for (size_t i = 0; i < preferences->count; i++) {
		const char *rest = after_prefix(preferences->items[i], name);

		if (rest && *rest == '=')
			return rest + 1;
	}
	return NULL;
}
