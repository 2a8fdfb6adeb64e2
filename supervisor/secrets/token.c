#include "supervisor/secrets/token.h"

#include "base/json.h"
#include "base/text.h"

enum {
	MARGIN_MS = 60000 /* at most: it is renewed at nine tenths of its life */
};

/* OAuth, GitHub, Azure, Google, Kubernetes and AWS each have their own. */
static const char *const value_keys[] = { "token",	  "access_token", "accessToken",
					  "status.token", "value",	  "password" };
static const char *const expiry_keys[] = {
	"expires_at", "expiresAt",    "expires_on", "expiresOn",  "expiry",
	"expires",    "token_expiry", "expiration", "Expiration", "status.expirationTimestamp",
};

static json_t *find(json_t *object, const char *path)
{
	AUTO_FREE char *copy = xstrdup(path);

	for (char *rest = copy; rest;)
		object = json_object_get(object, strsep(&rest, "."));
	return json_is_null(object) ? NULL : object;
}

static bool read_number(const json_t *value, double *number)
{
	uint64_t whole;

	*number = json_number_value(value);
	if (!json_is_string(value))
		return json_is_number(value);
	if (!text_to_number(json_string_value(value), INT64_MAX, &whole))
		return false;
	*number = (double)whole;
	return true;
}

/* RFC 3339, or the same with no zone for local time. */
static bool read_date(const char *text, double *seconds)
{
	struct tm parts = { .tm_isdst = -1 };
	const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &parts)
				   ?: strptime(text, "%Y-%m-%d %H:%M:%S", &parts);

	if (rest && *rest == '.')
		rest += 1 + strspn(rest + 1, "0123456789");
	if (rest && !*rest) {
		*seconds = (double)mktime(&parts);
		return true;
	}
	rest = rest ? strptime(rest, "%z", &parts) : NULL;

	long offset = parts.tm_gmtoff;

	*seconds = (double)(timegm(&parts) - offset);
	return rest && !*rest;
}

static const char *read_lifetime(json_t *root, time_t now, uint64_t *lifetime_ms)
{
	json_t *relative = find(root, "expires_in") ?: find(root, "expiresIn"), *absolute = NULL;
	double seconds;

	FOR_EACH(key, expiry_keys)
		absolute = absolute ?: find(root, *key);
	if (!absolute && !relative)
		return NULL;
	if (!read_number(absolute ?: relative, &seconds) &&
	    !(json_is_string(absolute) && read_date(json_string_value(absolute), &seconds)))
		return "its expiry is neither a number nor a date such as 2030-01-31T12:00:00Z";
	/* In seconds, a time that large would be thousands of years away. */
	if (absolute)
		seconds = (seconds > 1e11 ? seconds / 1000 : seconds) - (double)now;
	if (seconds < 1)
		return "it has expired already";
	*lifetime_ms = (uint64_t)(MIN(seconds, 1e9) * 1000);
	*lifetime_ms -= MIN(*lifetime_ms / 10, MARGIN_MS);
	return NULL;
}

const char *token_parse(const struct buffer *content, const char *field, time_t now,
			struct token *token)
{
	const char *start = content->data ?: "";
	AUTO_FREE char *copy = xstrdup(after_prefix(start, "\xef\xbb\xbf") ?: start);
	const char *text = text_trim(copy);

	*token = (struct token){};
	if (strlen(start) != content->size)
		return "it has NUL bytes";
	if (*text != '{' && !field) {
		token->value = xstrdup(text);
		return *text ? NULL : "it is empty";
	}

	AUTO_JSON *root = json_loads(text, 0, NULL);
	const json_t *value = field ? find(root, field) : NULL;

	FOR_EACH(key, value_keys)
		value = value || field ? value : find(root, *key);
	if (!root)
		return "it is not valid JSON";
	if (json_string_length(value) == 0)
		return field ? "its JSON has no text at that field"
			     : "its JSON has no token or access_token; name the key with 'field ='";
	token->value = xstrdup(json_string_value(value));
	return read_lifetime(root, now, &token->lifetime_ms);
}
