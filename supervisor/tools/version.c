#include "supervisor/tools/version.h"

#include <ctype.h>

#include "base/alloc.h"

#define SIGNS "<>=!^~"

struct version version_read(const char *text)
{
	struct version version = {};
	char *end;

	for (text += strcspn(text, "0123456789");
	     isdigit((unsigned char)*text) && version.count < ARRAY_SIZE(version.parts);
	     text = *end == '.' ? end + 1 : "")
		version.parts[version.count++] = strtoul(text, &end, 10);
	return version;
}

int version_compare(const struct version *a, const struct version *b, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (a->parts[i] != b->parts[i])
			return a->parts[i] < b->parts[i] ? -1 : 1;
	return 0;
}

/* How many of the bound's parts a version must keep, under a sign that allows later ones. */
static size_t count_fixed_parts(const char *sign, const struct version *bound)
{
	if (equal(sign, "^"))
		return MIN(bound->count, bound->parts[0] ? 1 : 2);
	if (equal(sign, "~"))
		return MIN(bound->count, 2);
	return MAX(bound->count, 2) - 1;
}

static bool meets(const struct version *version, const char *sign, const struct version *bound)
{
	int order = version_compare(version, bound, bound->count);

	if (bound->count == 0)
		return true;
	if (version->count == 0)
		return false;
	if (*sign == '^' || *sign == '~')
		return order >= 0 &&
		       version_compare(version, bound, count_fixed_parts(sign, bound)) == 0;
	if (*sign == '!')
		return order != 0;
	if (order == 0)
		return !*sign || strchr(sign, '=');
	return *sign == (order < 0 ? '<' : '>');
}

static bool meets_all(const struct version *version, const char *terms)
{
	const char *dash = strstr(terms, " - ");

	for (const char *c = terms; *(c += strspn(c, " \t,"));) {
		AUTO_FREE char *sign = xstrndup(c, strspn(c, SIGNS));

		c += strlen(sign);
		c += strspn(c, " \t");

		AUTO_FREE char *word = xstrndup(c, strcspn(c, " \t," SIGNS));
		const struct version bound = version_read(word);

		if (!meets(version, !dash ? sign : c < dash ? ">=" : "<=", &bound))
			return false;
		c += strlen(word);
	}
	return true;
}

bool version_is_in(const struct version *version, const char *range)
{
	AUTO_STRINGS struct strings choices = {};

	strings_add_split(&choices, range, "|");
	for (size_t i = 0; i < choices.count; i++)
		if (meets_all(version, choices.items[i]))
			return true;
	return choices.count == 0;
}
