#include "policy/rule.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/text.h"

enum {
	LABEL_LIMIT = 63
};

bool host_name_normalize(const char *text, char name[HOST_NAME_SIZE])
{
	size_t length = strlen(text), label = 0;

	if (length > 0 && text[length - 1] == '.')
		length--;
	if (length >= HOST_NAME_SIZE)
		return false;
	for (size_t i = 0; i < length; i++) {
		unsigned char c = (unsigned char)text[i];

		if (c == '.' && label > 0)
			label = 0;
		else if (!(isalnum(c) || c == '-' || c == '_') || ++label > LABEL_LIMIT)
			return false;
		name[i] = (char)tolower(c);
	}
	name[length] = '\0';

	/* Resolvers take "127.1" and "0x7f000001" for addresses. */
	const char *last = name + length - label;

	return label > 0 && strspn(last, "0123456789") < label &&
	       !inet_aton(name, &(struct in_addr){});
}

void endpoint_format(const char *host, uint16_t port, char text[ENDPOINT_TEXT_SIZE])
{
	snprintf(text, ENDPOINT_TEXT_SIZE, strchr(host, ':') ? "[%s]:%u" : "%s:%u", host, port);
}

/* Cuts ":PORT" off `*text`, and the brackets off an IPv6 address. */
static const char *split_port(char **text, uint16_t *port)
{
	char *colon = strrchr(*text, ':');
	const char *slash = strchr(*text, '/');
	uint64_t number;

	*port = 0;
	if (**text == '[') {
		char *bracket = strchr(++*text, ']');

		if (!bracket || (bracket[1] && bracket[1] != ':'))
			return "write an IPv6 address as [ADDRESS]:PORT";
		*bracket = '\0';
		colon = bracket[1] ? bracket + 1 : NULL;
	} else if (colon != strchr(*text, ':') && !(slash && slash < colon)) {
		colon = NULL;
	}
	if (!colon)
		return NULL;
	*colon = '\0';
	if (!text_to_number(colon + 1, UINT16_MAX, &number) || number == 0)
		return "the port must be a number from 1 to 65535";
	*port = (uint16_t)number;
	return NULL;
}

static const char *parse_network(char *text, struct rule *rule)
{
	const char *address = strsep(&text, "/");
	unsigned before = strchr(address, ':') ? 0 : ADDRESS_V4_PREFIX;
	uint64_t prefix = ADDRESS_BITS - before;

	if (!address_parse(address, &rule->address))
		return "without a method a rule names a host, not a path; write 'GET HOST/PATH', "
		       "or * for any method";
	if (text && !text_to_number(text, prefix, &prefix))
		return "the prefix length is at most 32 for IPv4 and 128 for IPv6";
	rule->kind = RULE_NETWORK;
	rule->prefix = (uint8_t)(before + prefix);
	return NULL;
}

static const char *parse_name(const char *text, struct rule *rule)
{
	const char *domain = after_prefix(text, "*.");

	rule->kind = domain ? RULE_SUBDOMAINS : RULE_NAME;
	if (domain)
		text = domain;
	if (strchr(text, '*'))
		return "a wildcard stands only before a domain, as in *.example.com";
	for (const char *c = text; *c; c++)
		if (!isascii(*c))
			return "write an international name in its ASCII form, which starts with "
			       "xn--";
	if (!host_name_normalize(text, rule->name))
		return "write HOST[:PORT], *.DOMAIN[:PORT], ADDRESS[/BITS][:PORT] or @PRESET";
	return NULL;
}

static const char *parse_endpoint(char *text, struct rule *rule)
{
	if (strstr(text, "://"))
		return "a rule names a host, not a URL; write HOST or HOST:PORT";
	if (strpbrk(text, " \t"))
		return "a rule has no spaces; write HOST[:PORT], with commas between several";

	const char *problem = split_port(&text, &rule->port);

	if (problem)
		return problem;
	if (strchr(text, '/') || address_parse(text, &rule->address))
		return parse_network(text, rule);
	return parse_name(text, rule);
}

static const char *parse_resolve(char *text, struct rule *rule)
{
	char *from = strsep(&text, "=");
	struct rule to = {};

	if (!text || parse_endpoint(from, rule) || rule->kind != RULE_NAME || !rule->port ||
	    parse_endpoint(text, &to) || to.prefix != ADDRESS_BITS || !to.port)
		return "write NAME:PORT=ADDRESS:PORT, as in example.com:443=127.0.0.1:8443";
	rule->address = to.address;
	rule->resolved_port = to.port;
	return NULL;
}

static bool is_method(const char *word)
{
	static const char *const methods[] = { "*",	   "GET",   "HEAD",   "POST",
					       "PUT",	   "PATCH", "DELETE", "OPTIONS",
					       "PROPFIND", "MKCOL", "REPORT" };

	FOR_EACH(method, methods)
		if (strcasecmp(word, *method) == 0)
			return true;
	return false;
}

static const char *parse_methods(char *text, struct rule *rule)
{
	bool fits = text_copy(rule->methods, sizeof(rule->methods), text);

	for (char *c = rule->methods; *c; c++)
		*c = (char)toupper((unsigned char)*c);
	while (text)
		if (!fits || !is_method(strsep(&text, "|")))
			return "put commas between several rules; before a space comes a method "
			       "such as GET, GET|POST or *";
	return NULL;
}

/* A folder stands for all that is in it, as in .gitignore. */
static const char *parse_path(const char *text, struct rule *rule)
{
	AUTO_FREE char *whole = xformat(ends_with(text, "/") ? "%s**" : "%s", text);
	AUTO_FREE char *padded = xformat("%s/", whole);

	if (strpbrk(whole, "?#"))
		return "a rule covers a path, whatever its query; leave out the ? or # and the "
		       "rest";
	if (strstr(padded, "//") || strstr(padded, "/./") || strstr(padded, "/../"))
		return "write the path without //, . or ..";
	for (const char *stars = padded; (stars = strstr(stars, "**")); stars += 2)
		if (stars[-1] != '/' || stars[2] != '/')
			return "** stands for whole segments, as in /repos/**; within one, write *";
	return text_copy(rule->path, sizeof(rule->path), whole)
		       ? NULL
		       : "the path takes at most 255 bytes";
}

/* METHODS [SCHEME://]HOST[:PORT][/PATH] */
static const char *parse_request(char *text, struct rule *rule)
{
	const char *problem = parse_methods(strsep(&text, " \t"), rule);

	text = text_trim(text);

	char *secure = (char *)after_prefix(text, "https://");
	char *plain = (char *)after_prefix(text, "http://");
	char *host = secure ?: plain ?: text, *slash = strchrnul(host, '/');

	if (!problem && strpbrk(text, " \t"))
		problem = "write METHOD HOST/PATH, with commas between several and %20 for a space";
	problem = problem ?: parse_path(*slash ? slash : "/", rule);
	*slash = '\0';
	problem = problem ?: parse_endpoint(host, rule);
	if (!problem && rule->kind == RULE_NETWORK)
		return "a rule on requests needs a name; give the address one with --resolve";
	if (!rule->port && (secure || plain))
		rule->port = secure ? PORT_HTTPS : PORT_HTTP;
	return problem;
}

const char *rule_parse(const char *text, enum rule_action action, struct rule *rule)
{
	AUTO_FREE char *copy = xstrdup(text);

	memset(rule, 0, sizeof(*rule));
	rule->action = action;
	if (action == RULE_RESOLVE)
		return parse_resolve(copy, rule);
	if (*text != '*' && is_method(text))
		return "a method needs a host after it; write several as GET|POST HOST/PATH";
	return strpbrk(text, " \t") ? parse_request(copy, rule) : parse_endpoint(copy, rule);
}

const char *rule_parse_url(const char *url, struct rule *rule)
{
	const char *rest = after_prefix(url, "https://") ?: after_prefix(url, "http://");

	if (!rest)
		return "it is not an http or https URL";

	AUTO_FREE char *authority = xstrndup(rest, strcspn(rest, "/?#"));
	const char *at = strrchr(authority, '@');
	const char *problem = rule_parse(at ? at + 1 : authority, RULE_ALLOW, rule);

	if (!problem && (rule->kind == RULE_SUBDOMAINS || *rule->methods))
		return "its host has a wildcard or a space";
	return problem;
}

bool rule_checks_body(const struct rule *rule)
{
	return *rule->format && !equal(rule->format, FORMAT_NO_BODY);
}

static char *format_host(const struct rule *rule)
{
	bool v4 = IN6_IS_ADDR_V4MAPPED(&rule->address);
	char address[INET6_ADDRSTRLEN];

	if (rule->kind != RULE_NETWORK)
		return xformat("%s%s", rule->kind == RULE_SUBDOMAINS ? "*." : "", rule->name);
	address_format(&rule->address, address);
	if (rule->prefix < ADDRESS_BITS)
		return xformat("%s/%d", address, rule->prefix - (v4 ? ADDRESS_V4_PREFIX : 0));
	return xformat(v4 || !rule->port ? "%s" : "[%s]", address);
}

char *rule_format(const struct rule *rule)
{
	AUTO_FREE char *host = format_host(rule);
	AUTO_FREE char *port = rule->port ? xformat(":%u", rule->port) : xstrdup("");

	if (rule->action == RULE_RESOLVE) {
		char address[INET6_ADDRSTRLEN], target[ENDPOINT_TEXT_SIZE];

		address_format(&rule->address, address);
		endpoint_format(address, rule->resolved_port, target);
		return xformat("%s%s=%s", host, port, target);
	}
	return xformat("%s%s%s%s%s", rule->methods, *rule->methods ? " " : "", host, port,
		       rule->path);
}
