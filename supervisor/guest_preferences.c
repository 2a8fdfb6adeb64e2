#include "supervisor/guest_preferences.h"

#include <sys/stat.h>

#include "base/io.h"
#include "base/path.h"
#include "policy/trusted.h"
#include "protocol/guest.h"
#include "protocol/task/preferences.h"

#define TERMINALS "/usr/share/terminfo"
#define USUAL_TERMINAL "xterm-256color"

enum {
	FILE_LIMIT = 128 * KIB
};

struct offer {
	struct channel *config;
	const struct strings *writable;
};

/* Offers the host's `path` as the guest's `place`, if it starts in one of those ways. */
static bool offer_file(struct offer offer, const char *path, const char *place,
		       const char *const magics[])
{
	AUTO_BUFFER struct buffer message = {};
	size_t start = strlen(place) + 1;

	buffer_append(&message, place, start);
	if (*path != '/' || access(path, R_OK) < 0 || path_is_exposed(offer.writable, path) ||
	    !read_plain_file(path, FILE_LIMIT, &message))
		return false;
	while (*magics && !after_prefix(message.data + start, *magics))
		magics++;
	if (*magics)
		channel_put(offer.config, GUEST_SPARE_FILE, message.data, message.size);
	return *magics;
}

static const char *name_zone(const char *path)
{
	const char *folder = strstr(path, "/zoneinfo/");

	return folder ? folder + strlen("/zoneinfo/") : NULL;
}

/* A system may link zones that are alike, so the first name on the way is the user's. */
static bool is_no_zone_yet(void *name, const char *path, bool is_link)
{
	struct stat status;

	if (is_link && name_zone(path) && stat(path, &status) == 0 && S_ISREG(status.st_mode))
		*(char **)name = xstrdup(name_zone(path));
	return !*(char **)name;
}

/* Where the guest is to have a zone's file. Many programs take the zone's name from that. */
static char *place_zone(const char *path)
{
	AUTO_FREE char *linked = NULL;
	AUTO_FREE char *real = path_walk(
		"/", path, &(struct path_walker){ path_read_link, is_no_zone_yet, &linked });
	const char *name = real ? name_zone(real) : linked;

	return name ? xformat(GUEST_ZONES "/%s", name) : xformat("/run/hutch-zones%s", real ?: "");
}

static bool offer_zone(struct offer offer, const char *path, const char *place)
{
	return offer_file(offer, path, place, (const char *const[]){ "TZif", NULL });
}

static void put_preference(struct channel *config, const char *name, const char *value)
{
	AUTO_FREE char *text = value ? xformat("%s=%s", name, value) : NULL;

	if (text)
		channel_put_text(config, GUEST_PREFERENCE, text);
}

/* TZ is a zone's name or path, perhaps after a colon, or else a rule that needs no file. */
static void describe_zone(struct offer offer, const char *value, const char *folder)
{
	const char *zone = value + (*value == ':');
	bool is_name = *zone != '/' && !strstr(zone, "..");
	AUTO_FREE char *path = path_join(folder && *folder == '/' ? folder : GUEST_ZONES, zone);
	AUTO_FREE char *place = is_name ? path_join(GUEST_ZONES, zone) : place_zone(path);

	if (offer_zone(offer, path, place))
		value = path_beneath(GUEST_ZONES, place) ?: place;
	put_preference(offer.config, "TZ", value);
}

/* An entry is in a folder named after its first letter, or after that letter's code. */
static bool offer_terminal(struct offer offer, const struct strings *folders, const char *name,
			   const char *place)
{
	static const char *const magics[] = { "\x1a\x01", "\x1e\x02", NULL };

	for (size_t i = 0; i < folders->count; i++) {
		AUTO_FREE char *by_letter = xformat("%s/%c/%s", folders->items[i], *name, name);
		AUTO_FREE char *by_code =
			xformat("%s/%02x/%s", folders->items[i], (uint8_t)*name, name);

		if (offer_file(offer, by_letter, place, magics) ||
		    offer_file(offer, by_code, place, magics))
			return true;
	}
	return false;
}

/* A terminal that neither side knows is taken for the usual one. */
static void describe_terminal(struct offer offer, const struct strings *preferences)
{
	const char *name = preferences_find(preferences, "TERM") ?: "";
	AUTO_FREE char *place = xformat(TERMINALS "/%c/%s", *name, name);
	AUTO_FREE char *list = xformat("%s:%s/.terminfo:%s:/etc/terminfo:/lib/terminfo:" TERMINALS,
				       preferences_find(preferences, "TERMINFO") ?: "",
				       preferences_find(preferences, "HOME") ?: "",
				       preferences_find(preferences, "TERMINFO_DIRS") ?: "");
	AUTO_STRINGS struct strings folders = {};

	strings_add_split(&folders, list, ":");
	if (*name && *name != '.' && !strchr(name, '/') &&
	    !offer_terminal(offer, &folders, name, place))
		offer_terminal(offer, &folders, USUAL_TERMINAL, place);
}

void guest_preferences_describe(struct channel *config, const struct strings *preferences,
				const struct strings *writable)
{
	const struct offer offer = { config, writable };
	const char *zone = preferences_find(preferences, "TZ");

	put_preference(config, PREFERENCE_UMASK, preferences_find(preferences, PREFERENCE_UMASK));
	put_preference(config, "LANGUAGE", preferences_find(preferences, "LANGUAGE"));
	for (const char *const *name = locale_variables; *name; name++)
		put_preference(config, *name, preferences_find(preferences, *name));
	if (zone)
		describe_zone(offer, zone, preferences_find(preferences, "TZDIR"));
	describe_terminal(offer, preferences);
}

void guest_preferences_describe_system(struct channel *config, const struct strings *writable)
{
	AUTO_FREE char *place = place_zone("/etc/localtime");

	if (offer_zone((struct offer){ config, writable }, "/etc/localtime", place))
		channel_put_text(config, GUEST_ZONE, place);
}
