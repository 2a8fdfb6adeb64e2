#include "policy/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

#include "base/alloc.h"

#define SECOND UINT64_C(1000)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define VALUE_LIMIT 0x1p53 /* beyond it a double skips integers */

struct unit {
	const char *names[5];
	uint64_t scale;
};

static const struct unit sizes[] = {
	{ { "k", "kb", "kib", "ki" }, KIB },
	{ { "m", "mb", "mib", "mi" }, MIB },
	{ { "g", "gb", "gib", "gi" }, GIB },
	{ { "t", "tb", "tib", "ti" }, 1024 * GIB },
	{},
};

static const struct unit durations[] = {
	{ { "ms" }, 1 },
	{ { "", "s", "sec", "second", "seconds" }, SECOND },
	{ { "m", "min", "minute", "minutes" }, MINUTE },
	{ { "h", "hr", "hour", "hours" }, HOUR },
	{ { "d", "day", "days" }, DAY },
	{ { "w", "week", "weeks" }, 7 * DAY },
	{},
};

static uint64_t find_scale(const struct unit *unit, const char *text, size_t length)
{
	for (; unit->scale; unit++)
		FOR_EACH(name, unit->names)
			if (*name && strlen(*name) == length &&
			    strncasecmp(*name, text, length) == 0)
				return unit->scale;
	return 0;
}

/* Adds one number and its unit to `*total`. Returns the rest of the text, or NULL. */
static const char *parse_term(const char *text, const struct unit *units, uint64_t *total)
{
	size_t digits = strspn(text, "0123456789."), letters = 0;
	char *end;
	double number = strtod(text, &end);

	if (!isdigit((unsigned char)*text) || end != text + digits)
		return NULL;
	end += strspn(end, " ");
	while (isalpha((unsigned char)end[letters]))
		letters++;

	uint64_t scale = find_scale(units, end, letters);
	double sum = (double)*total + number * (double)scale;

	/* In "1h30" the 30 could be minutes or seconds. */
	if (!scale || sum > VALUE_LIMIT || (letters == 0 && (*total > 0 || *end)))
		return NULL;
	*total = (uint64_t)sum;
	return end + letters + strspn(end + letters, " ");
}

bool units_parse_size(const char *text, uint64_t *bytes)
{
	*bytes = 0;
	text = parse_term(text, sizes, bytes);
	return text && !*text;
}

bool units_parse_duration(const char *text, uint64_t *milliseconds)
{
	*milliseconds = 0;
	do
		text = parse_term(text, durations, milliseconds);
	while (text && *text);
	return text;
}

char *units_format_size(uint64_t bytes)
{
	const struct unit *unit = sizes;

	while (unit[1].scale && bytes >= unit[1].scale)
		unit++;
	return xformat("%.1f%c", (double)bytes / (double)unit->scale, toupper(**unit->names));
}

char *units_format_span(int64_t seconds)
{
	uint64_t span = (uint64_t)MAX(seconds, 0) * SECOND;

	if (span >= DAY)
		return xformat("%" PRIu64 "d%" PRIu64 "h", span / DAY, span % DAY / HOUR);
	if (span >= HOUR)
		return xformat("%" PRIu64 "h%" PRIu64 "m", span / HOUR, span % HOUR / MINUTE);
	return xformat("%" PRIu64 "m%" PRIu64 "s", span / MINUTE, span % MINUTE / SECOND);
}
