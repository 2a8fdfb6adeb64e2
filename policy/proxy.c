#include "policy/proxy.h"

#include <stdio.h>
#include <strings.h>

#include "base/base64.h"
#include "base/text.h"
#include "policy/network.h"
#include "policy/request.h"

static const char *set_credentials(struct proxy *proxy, const char *text, size_t size)
{
	AUTO_FREE char *decoded = request_decode(text, size);
	AUTO_FREE char *pair = xformat(strchr(decoded, ':') ? "%s" : "%s:", decoded);
	AUTO_FREE char *encoded = base64_encode(pair, strlen(pair));
	size_t room = sizeof(proxy->authorization);

	if ((size_t)snprintf(proxy->authorization, room, "Basic %s", encoded) >= room)
		return "its user and password take more than 1 KiB";
	return NULL;
}

const char *proxy_parse(const char *url, struct proxy *proxy)
{
	const char *rest = strncasecmp(url, "http://", 7) == 0 ? url + 7 : url;
	const char *at = strrchr(rest, '@'), *start = at ? at + 1 : rest;
	AUTO_FREE char *authority = xstrndup(start, strcspn(start, "/"));
	struct rule rule;

	*proxy = (struct proxy){};
	if (strstr(rest, "://"))
		return "only http:// proxies are supported";
	if (rule_parse(authority, RULE_ALLOW, &rule) || *rule.methods ||
	    (rule.kind != RULE_NAME && rule.prefix != ADDRESS_BITS))
		return "write http://[USER:PASSWORD@]HOST[:PORT]";
	if (rule.kind == RULE_NAME)
		text_copy(proxy->host, sizeof(proxy->host), rule.name);
	else
		address_format(&rule.address, proxy->host);
	proxy->port = rule.port ?: PORT_HTTP;
	return at ? set_credentials(proxy, rest, (size_t)(at - rest)) : NULL;
}

static const char *variable(const char *lower, const char *upper)
{
	const char *value = getenv(lower);

	value = value && *value ? value : getenv(upper);
	return value && *value ? value : NULL;
}

static char *read_proxy(const char *url, const char *name, struct proxy *proxy)
{
	const char *problem = url ? proxy_parse(url, proxy) : NULL;

	return problem ? xformat("cannot use %s: %s; '--proxy none' connects directly", name,
				 problem)
		       : NULL;
}

char *proxies_read(const char *setting, struct proxies *proxies)
{
	*proxies = (struct proxies){};
	if (setting && equal(setting, "none"))
		return NULL;
	if (!text_copy(proxies->exceptions, sizeof(proxies->exceptions),
		       variable("no_proxy", "NO_PROXY") ?: ""))
		return xstrdup("NO_PROXY is longer than 8 KiB; use domains and address ranges");
	return read_proxy(setting ?: variable("https_proxy", "HTTPS_PROXY"), "HTTPS_PROXY",
			  &proxies->other)
		       ?: read_proxy(setting ?: variable("http_proxy", "HTTP_PROXY"), "HTTP_PROXY",
				     &proxies->plain);
}

/* As with curl, a domain covers itself and its subdomains, with or without a dot before it. */
static bool is_excepted(const char *exception, const char *host, uint16_t port)
{
	struct question question = { .port = port };
	struct rule rule;

	if (equal(exception, "*"))
		return true;
	if (rule_parse(exception + strspn(exception, "*."), RULE_DENY, &rule))
		return false;
	if (!address_parse(host, &question.address))
		question.name = host;
	if (rule.kind == RULE_NAME && question.name && !equal(rule.name, host))
		rule.kind = RULE_SUBDOMAINS;
	return rule_covers(&rule, &question);
}

const struct proxy *proxies_choose(const struct proxies *proxies, const char *host, uint16_t port)
{
	const struct proxy *proxy = port == PORT_HTTP ? &proxies->plain : &proxies->other;
	AUTO_STRINGS struct strings exceptions = {};

	if (!*proxy->host)
		return NULL;
	strings_add_split(&exceptions, proxies->exceptions, ", ");
	for (size_t i = 0; i < exceptions.count; i++)
		if (is_excepted(exceptions.items[i], host, port))
			return NULL;
	return proxy;
}
