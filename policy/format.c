#include "policy/format.h"

#include <fnmatch.h>

#include "policy/request.h"

enum {
	VALUE_LIMIT = 1000000, /* in a body; jansson takes up to 180 bytes for each */
	REFERENCE_LIMIT = 16,  /* of shapes within shapes, for one value */
	PLACE_LIMIT = 200,
	ESCAPE_LENGTH = sizeof("\\u0000") - 1,
};

struct check {
	const json_t *format;
	char *place; /* of the value that is not allowed; it grows on the way back */
	char *problem;
};

static bool is_named(const json_t *shape, const char *name)
{
	return equal(json_string_value(shape) ?: "", name);
}

/* fnmatch would stop at a NUL, where the server reads on. */
static bool matches(const char *glob, const json_t *value)
{
	const char *text = json_string_value(value);
	bool refuses = *glob == '!';

	if (!text || equal(glob, "*"))
		return text != NULL;
	if (strlen(text) != json_string_length(value))
		return refuses;
	return fnmatch(glob + refuses, text, refuses ? FNM_CASEFOLD : 0) == 0;
}

static bool refuses(const json_t *shape)
{
	return *(json_string_value(shape) ?: "") == '!';
}

/* The shape that decides on the value, which is neither a list nor a reference. Or NULL. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by REFERENCE_LIMIT
static const json_t *find_fit(const json_t *format, const json_t *shape, const json_t *value,
			      unsigned depth)
{
	const char *text = json_string_value(shape);
	const json_t *fit = NULL;

	if (!shape || depth++ == REFERENCE_LIMIT)
		return NULL;
	if (is_named(shape, "$any") || (is_named(shape, "$number") && json_is_number(value)))
		return shape;
	if (text && *text == '$')
		return find_fit(format, json_object_get(format, text + 1), value, depth);
	if (text)
		return matches(text, value) ? shape : NULL;
	if (json_is_object(shape) && json_is_object(value)) {
		const json_t *types = json_object_get(shape, "type");

		fit = find_fit(format, types, json_object_get(value, "type") ?: json_null(), depth);
		return !types || (fit && !refuses(fit)) ? shape : NULL;
	}
	for (size_t i = 0; !fit && i < json_array_size(shape); i++)
		fit = find_fit(format, json_array_get(shape, i), value, depth);
	return fit ?: (!json_is_array(shape) && json_equal(shape, value) ? shape : NULL);
}

/* Puts a step before the place, and takes it over. */
static bool fail_within(struct check *check, char *step)
{
	AUTO_FREE char *outer = step, *inner = check->place;

	check->place = xformat("%s%s", strlen(inner ?: "") < PLACE_LIMIT ? outer : "", inner ?: "");
	return false;
}

/* Some servers take Type for type, and U+212A for k. */
static const json_t *find_field(const json_t *shape, const char *name)
{
	const json_t *listed = *name == '$' ? NULL : json_object_get(shape, name);

	if (listed || name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_")])
		return listed;
	return json_object_get(shape, "*");
}

static bool check_value(struct check *check, const json_t *shape, json_t *value);

// NOLINTNEXTLINE(misc-no-recursion): as deep as jansson parses
static bool check_fields(struct check *check, const json_t *shape, json_t *object)
{
	const char *name;
	json_t *item;
	size_t i;

	json_array_foreach(json_object_get(shape, "$required"), i, item) {
		const json_t *value = json_object_get(object, json_string_value(item));

		if (value && !json_is_null(value) && !json_is_array(value))
			continue;
		check->problem = xformat("is not allowed without %s", json_string_value(item));
		return false;
	}
	json_object_foreach(object, name, item) {
		const json_t *field = find_field(shape, name);

		if (!field || !check_value(check, field, item))
			return fail_within(check, xformat(".%.64s", name));
	}
	return true;
}

// NOLINTNEXTLINE(misc-no-recursion): likewise
static bool check_value(struct check *check, const json_t *shape, json_t *value)
{
	const json_t *fit = find_fit(check->format, shape, value, 0);
	const char *type = json_get_text(value, "type");

	if (json_is_null(value) || is_named(fit, "$any"))
		return true;
	for (size_t i = 0; i < json_array_size(value); i++)
		if (!check_value(check, shape, json_array_get(value, i)))
			return fail_within(check, xformat("[%zu]", i));
	if (json_is_object(fit))
		return check_fields(check, fit, value);
	if (json_is_array(value) || (fit && !refuses(fit)))
		return true;
	if (*type)
		check->problem = xformat("has the type %.64s, which is not allowed", type);
	return false;
}

static char *check_part(const json_t *format, const char *part, json_t *value)
{
	struct check check = { format };

	if (check_value(&check, json_object_get(format, part), value))
		return NULL;

	AUTO_FREE char *place = check.place, *problem = check.problem;

	return xformat("%s%s %s", part, place ?: "", problem ?: "is not allowed");
}

char *format_check_query(const json_t *format, const char *query)
{
	AUTO_STRINGS struct strings pairs = {};
	char *problem = NULL;

	strings_add_split(&pairs, query, "&;");
	for (size_t i = 0; i < pairs.count && !problem; i++) {
		const char *pair = pairs.items[i], *sign = strchrnul(pair, '=');
		AUTO_FREE char *name = request_decode(pair, (size_t)(sign - pair));
		AUTO_FREE char *text = request_decode(sign + !!*sign, strlen(sign));
		AUTO_JSON *parameter = json_pack("{ss}", name, text);

		problem = parameter ? check_part(format, "query", parameter)
				    : xstrdup("its query is not UTF-8");
	}
	return problem;
}

/* Whether `text` starts with \uD, one of those digits, and two more. */
static bool is_surrogate(const char *text, const char *digits)
{
	return after_prefix(text, "\\u") && (text[2] == 'd' || text[2] == 'D') && text[3] &&
	       strchr(digits, text[3]) && text[4] && text[5] &&
	       strspn((char[]){ text[4], text[5], '\0' }, "0123456789abcdefABCDEF") == 2;
}

/* Returns how far to go on. JavaScript writes half a pair where it has cut a text short. */
static size_t mend_escape(char *escape)
{
	if (is_surrogate(escape, "89abAB") && is_surrogate(escape + ESCAPE_LENGTH, "cdefCDEF"))
		return 2 * (size_t)ESCAPE_LENGTH;
	if (is_surrogate(escape, "89abcdefABCDEF"))
		memcpy(escape, (const char[]){ "\\ufffd" }, ESCAPE_LENGTH);
	return 2;
}

/* Returns no less than the number of values within the body. */
static size_t mend_and_count(struct buffer *body)
{
	size_t values = 0;
	bool quoted = false;

	for (size_t at = 0; at < body->size;) {
		char c = body->data[at];

		quoted ^= c == '"';
		values += !quoted && (c == ',' || c == '[' || c == '{');
		at += c == '\\' ? mend_escape(body->data + at) : 1;
	}
	return values;
}

char *format_check_body(const json_t *format, struct buffer *body)
{
	json_error_t error;

	if (mend_and_count(body) > VALUE_LIMIT)
		return xstrdup("its body has more than a million values");

	AUTO_JSON *request = json_loadb(
		body->data ?: "", body->size,
		JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &error);

	if (!request)
		return xformat("its body is not strict JSON: %s, at byte %d", error.text,
			       error.position);
	if (!json_is_object(request))
		return xstrdup("its body is not a JSON object");
	return check_part(format, "body", request);
}

bool format_takes_body(const json_t *format)
{
	const json_t *shape = json_object_get(format, "body");

	return shape && (!json_is_array(shape) || json_array_size(shape) > 0);
}

static char *validate_required(const json_t *names)
{
	bool valid = json_is_array(names);

	for (size_t i = 0; i < json_array_size(names); i++)
		valid &= json_is_string(json_array_get(names, i));
	return valid ? NULL : xstrdup("$required takes a list of names");
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as jansson parses
static char *validate_shape(const json_t *format, const json_t *shape)
{
	const char *reference = after_prefix(json_string_value(shape) ?: "", "$"), *name;
	char *problem = NULL;
	const json_t *inner;

	if (reference && !equal(reference, "any") && !equal(reference, "number") &&
	    !json_object_get(format, reference))
		return xformat("no shape is named %.64s", reference);
	for (size_t i = 0; i < json_array_size(shape) && !problem; i++)
		problem = validate_shape(format, json_array_get(shape, i));
	json_object_foreach((json_t *)shape, name, inner) {
		if (!problem)
			problem = equal(name, "$required") ? validate_required(inner)
							   : validate_shape(format, inner);
	}
	return problem;
}

char *format_validate(const json_t *format)
{
	return json_is_object(format) ? validate_shape(format, format)
				      : xstrdup("write an object of named shapes");
}
