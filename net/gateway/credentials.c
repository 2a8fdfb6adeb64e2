#include "net/gateway/credentials.h"

#include <strings.h>

#include "base/base64.h"
#include "policy/request.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-_"

enum {
	WORD_LIMIT = 16 /* of a scheme or a parameter's name: too short to be another key */
};

/* Where services take credentials. One is known by its domain, or by the header of its secret. */
static const struct {
	const char *domain, *header;
	const char *carriers;
} services[] = {
	{ .carriers = "authorization,x-api-key,api-key,apikey,x-goog-api-key,x-auth-token,x-access-"
		      "token,private-token,job-token,deploy-token,?access_token,?api_key,?apikey,?"
		      "private_token,?job_token,?oauth_token" },
	{ "googleapis.com", "x-goog-api-key", "?key,?$key,?bearer_token" },
	{ "slack.com", NULL, "?token" },
	{ "azure.com", "api-key", "ocp-apim-subscription-key,?subscription-key" },
	{ "amazonaws.com", NULL, "x-amz-security-token,?x-amz-credential,?awsaccesskeyid" },
	{ "cloudflare.com", NULL, "x-auth-key,x-auth-user-service-key" },
};

static bool is_within(const char *host, const char *domain)
{
	AUTO_FREE char *dotted = xformat(".%s", domain);

	return equal(host, domain) || ends_with(host, dotted);
}

static bool takes_header(const struct secret_terms *terms, const char *name)
{
	for (const char *at = terms->header; *at; at += *at == ',') {
		size_t length = strcspn(at, ",");

		if (strlen(name) == length && strncasecmp(at, name, length) == 0)
			return true;
		at += length;
	}
	return false;
}

static void list_carriers(const struct vault *vault, uint64_t secrets, const char *host,
			  struct strings *carriers)
{
	FOR_EACH_HELD(secret, vault, secrets) {
		strings_add_split(carriers, secret->terms->header, ",");
		strings_add_split(carriers, secret->terms->carriers, ",");
	}
	FOR_EACH(service, services) {
		bool known = !service->domain || is_within(host, service->domain);

		FOR_EACH_HELD(secret, vault, secrets)
			known |= service->header && takes_header(secret->terms, service->header);
		if (known)
			strings_add_split(carriers, service->carriers, ",");
	}
}

/* USER:PASSWORD, to be freed, if the value is for Basic authentication. */
static char *decode_basic(const char *value)
{
	struct buffer pair = {};

	if (strncasecmp(value, "basic ", 6) == 0 &&
	    base64_decode(value + 6 + strspn(value + 6, " "), &pair) &&
	    strlen(pair.data) == pair.size && strchr(pair.data, ':'))
		return pair.data;
	buffer_free(&pair);
	return NULL;
}

/* With room for nothing else: PLACEHOLDER, Bearer PLACEHOLDER, or Token token="PLACEHOLDER". */
static const char *find_plain(const char *value, const char *placeholder)
{
	static const char *const separators[] = { " ", "=" };
	const char *at = value;

	FOR_EACH(separator, separators) {
		size_t word = strspn(at, LETTERS);

		if (word > 0 && word <= WORD_LIMIT && at[word] == **separator)
			at += word + strspn(at + word, *separator);
	}

	bool quoted = *at == '"';
	const char *rest = after_prefix(at + quoted, placeholder);

	return rest && equal(rest, quoted ? "\"" : "") ? at + quoted : NULL;
}

/* Some services take the token for the user, with no password or one such as x-oauth-basic. */
static const char *find_in_pair(const char *pair, const char *placeholder)
{
	const char *password = strchr(pair, ':') + 1;

	if (equal(password, placeholder))
		return password;
	return after_prefix(pair, placeholder) == password - 1 && strlen(password) <= WORD_LIMIT
		       ? pair
		       : NULL;
}

static bool holds(const char *value, const char *placeholder)
{
	AUTO_FREE char *pair = decode_basic(value);

	return pair ? find_in_pair(pair, placeholder) : find_plain(value, placeholder);
}

static bool is_foreign(const struct vault *vault, uint64_t secrets, const char *value)
{
	FOR_EACH_HELD(secret, vault, secrets)
		if (holds(value, secret->terms->placeholder))
			return false;
	return *value;
}

static bool has_foreign_parameter(const struct vault *vault, uint64_t secrets, const char *target,
				  const char *name)
{
	for (const char *at = strchr(target, '?'); at; at = strpbrk(at + 1, "&;")) {
		AUTO_FREE char *key = request_decode(at + 1, strcspn(at + 1, "=&;"));
		const char *rest = at + 1 + strcspn(at + 1, "=&;");
		AUTO_FREE char *value =
			*rest == '=' ? request_decode(rest + 1, strcspn(rest + 1, "&")) : NULL;

		if (value && field_is(&(struct field){ key }, name) &&
		    is_foreign(vault, secrets, value))
			return true;
	}
	return false;
}

char *credentials_find_foreign(const struct vault *vault, uint64_t secrets, const char *host,
			       const struct head *request)
{
	AUTO_STRINGS struct strings carriers = {};

	list_carriers(vault, secrets, host, &carriers);
	for (size_t i = 0; i < carriers.count; i++) {
		const char *carrier = carriers.items[i];

		if (*carrier == '?' && request->target &&
		    has_foreign_parameter(vault, secrets, request->target, carrier + 1))
			return xstrdup(carrier);
		FOR_EACH_FIELD(field, request)
			if (field_is(field, carrier) && is_foreign(vault, secrets, field->value))
				return xstrdup(carrier);
	}
	return NULL;
}

/* The exact name: to a server that tells _ from -, a look-alike is some other header. */
static bool wants(const struct field *field, const struct secret_terms *terms)
{
	return takes_header(terms, field->name) && holds(field->value, terms->placeholder);
}

uint64_t credentials_find_wanted(const struct vault *vault, uint64_t secrets,
				 const struct head *request)
{
	uint64_t wanted = 0;

	FOR_EACH_HELD(secret, vault, secrets)
		FOR_EACH_FIELD(field, request)
			if (wants(field, secret->terms))
				wanted |= BIT(secret - vault->secrets);
	return wanted;
}

void credentials_drop_unusable(const struct vault *vault, uint64_t usable, struct head *request)
{
	AUTO_STRINGS struct strings names = {};

	FOR_EACH_HELD(secret, vault, ~usable)
		FOR_EACH_FIELD(field, request)
			if (*secret->terms->placeholder && wants(field, secret->terms))
				strings_add_once(&names, field->name);
	for (size_t i = 0; i < names.count; i++)
		head_remove(request, names.items[i]);
}

static char *splice_value(const char *text, const char *at, const struct held_secret *secret)
{
	return xformat("%.*s%s%s", (int)(at - text), text, secret->value,
		       at + strlen(secret->terms->placeholder));
}

static void swap_field(struct field *field, const struct held_secret *secret,
		       struct strings *encoded)
{
	const char *placeholder = secret->terms->placeholder;
	AUTO_FREE char *pair = decode_basic(field->value);
	AUTO_FREE char *real =
		pair ? splice_value(pair, find_in_pair(pair, placeholder), secret)
		     : splice_value(field->value, find_plain(field->value, placeholder), secret);
	AUTO_FREE char *token = pair ? base64_encode(real, strlen(real)) : NULL;
	AUTO_FREE char *basic = pair ? xformat("Basic %s", token) : NULL;

	if (pair) {
		strings_add(encoded, token);
		strings_add(encoded, strrchr(field->value, ' ') + 1);
	}
	field_set(field, basic ?: real);
	field->secret = true;
}

static void swap_first(struct head *request, const char *name, const struct held_secret *secret,
		       struct strings *encoded)
{
	FOR_EACH_FIELD(field, request)
		if (strcasecmp(field->name, name) == 0 && wants(field, secret->terms)) {
			swap_field(field, secret, encoded);
			return;
		}
}

/* The first header of each name: a guest that repeats it makes nothing grow. */
void credentials_swap(const struct vault *vault, uint64_t secrets, struct head *request,
		      struct strings *encoded)
{
	FOR_EACH_HELD(secret, vault, secrets) {
		AUTO_STRINGS struct strings names = {};

		strings_add_split(&names, secret->terms->header, ",");
		for (size_t i = 0; i < names.count; i++)
			swap_first(request, names.items[i], secret, encoded);
	}
}
