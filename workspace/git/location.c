/*
 * "ext::" and unknown schemes run a program. A user, host or path that starts with a dash is an
 * option to ssh or to the server, and ssh can hand a user or host to a shell. A line break ends a
 * field of the credential helpers' protocol. git decodes %XX before all of these.
 */
#include "workspace/git/location.h"

#include <ctype.h>

#include "base/alloc.h"

#define NAME_MARKS "-_.~+"
/* No square brackets: git takes all that comes before "@[...]" for a part of the host. */
#define PATH_MARKS NAME_MARKS "/:@ %?=&,()"
#define LOGIN_MARKS PATH_MARKS "!\"#$'*;<>[\\]^`{|}"

static const struct scheme {
	const char *prefix;
	bool has_host;
	bool has_password; /* in a login that goes to no shell */
} schemes[] = {
	{ "https://", true, true },
	{ "http://", true, true },
	{ "ssh://", true },
	{ "git://", true },
	{ "file://" },
};

static bool is_one_of(int c, const char *marks)
{
	return c && (isalnum(c) || strchr(marks, c));
}

static bool is_name(const char *text, const char *marks)
{
	for (const char *c = text; *c; c++)
		if (!is_one_of((unsigned char)*c, marks))
			return false;
	return *text != '-';
}

/* `escaped` are the marks that may stand as %XX. Bytes beyond ASCII may stand either way. */
static bool is_encoded(const char *text, const char *plain, const char *escaped)
{
	for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
		bool escape = *c == '%' && isxdigit(c[1]) && isxdigit(c[2]);
		int byte =
			escape ? (int)strtol((char[]){ (char)c[1], (char)c[2], 0 }, NULL, 16) : *c;

		if (isascii(byte) && !is_one_of(byte, escape ? escaped : plain))
			return false;
	}
	return true;
}

static bool is_path(const char *path)
{
	return *path != '-' && is_encoded(path, PATH_MARKS, PATH_MARKS);
}

/* How much of the start of `text` is a host's name, or an IPv6 address in brackets. */
static size_t host_length(const char *text)
{
	size_t length = 0;

	if (*text == '[') {
		length = 1 + strspn(text + 1, "0123456789abcdefABCDEF:.");
		return length > 1 && text[length] == ']' ? length + 1 : 0;
	}
	while (is_one_of((unsigned char)text[length], NAME_MARKS))
		length++;
	return *text == '-' ? 0 : length;
}

/* Passes over [LOGIN@]HOST, where the login ends within `limit` bytes. NULL if it is not inert. */
static const char *after_host(const char *text, size_t limit, bool has_password)
{
	const char *at = memrchr(text, '@', limit), *host = at ? at + 1 : text;
	AUTO_FREE char *login = xstrndup(text, at ? (size_t)(at - text) : 0);

	if (has_password ? !is_encoded(login, NAME_MARKS ":@%=", LOGIN_MARKS)
			 : !is_name(login, NAME_MARKS ":@"))
		return NULL;
	return host_length(host) ? host + host_length(host) : NULL;
}

static bool is_url(const char *rest, const struct scheme *scheme)
{
	if (scheme->has_host || *rest != '/')
		rest = after_host(rest, strcspn(rest, "/"), scheme->has_password);
	if (rest && *rest == ':')
		rest += 1 + strspn(rest + 1, "0123456789");
	return rest && (!*rest || *rest == '/') && is_path(rest);
}

bool git_location_is_inert(const char *value)
{
	size_t first = strcspn(value, ":/");

	FOR_EACH(scheme, schemes)
		if (after_prefix(value, scheme->prefix))
			return is_url(after_prefix(value, scheme->prefix), scheme);
	if (value[first] != ':')
		return *value && is_path(value);

	/* As for scp: [USER@]HOST:PATH. */
	const char *rest = after_host(value, first, false);

	return rest && *rest == ':' && rest[1] != ':' && !after_prefix(rest, "://") &&
	       is_path(rest + 1);
}
