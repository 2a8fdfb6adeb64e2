#include "policy/network.h"

#include "base/alloc.h"

bool rules_add(struct rules *rules, const struct rule *rule)
{
	if (rules->count == RULE_LIMIT)
		return false;
	rules->items = xresize(rules->items, rules->count + 1, sizeof(*rule));
	memcpy(&rules->items[rules->count++], rule, sizeof(*rule));
	return true;
}

bool rules_allow_anything(const struct rules *rules)
{
	for (size_t i = 0; i < rules->count; i++)
		if (rules->items[i].action == RULE_ALLOW)
			return true;
	return false;
}

static bool covers_port(const struct rule *rule, uint16_t port)
{
	if (rule->port)
		return rule->port == port;
	return rule->action == RULE_DENY || port_is_web(port);
}

static bool covers_name(const struct rule *rule, const char *name)
{
	if (rule->kind != RULE_SUBDOMAINS)
		return rule->kind == RULE_NAME && equal(name, rule->name);

	size_t length = strlen(name), domain = strlen(rule->name);

	return length > domain && name[length - domain - 1] == '.' && ends_with(name, rule->name);
}

/* An IPv6 range such as ::/0 holds the mapped addresses, but nobody means IPv4 by it. */
static bool covers_address(const struct rule *rule, const struct in6_addr *address)
{
	return rule->kind == RULE_NETWORK &&
	       address_within(address, &rule->address, rule->prefix) &&
	       (rule->prefix >= ADDRESS_V4_PREFIX || !IN6_IS_ADDR_V4MAPPED(address));
}

/* On an address or, if that is NULL, on a name. */
static enum verdict decide(const struct rules *rules, const char *name,
			   const struct in6_addr *address, uint16_t port)
{
	enum verdict verdict = VERDICT_UNLISTED;

	for (size_t i = 0; i < rules->count; i++) {
		const struct rule *rule = &rules->items[i];
		bool spelled = rule->kind == RULE_NAME || rule->prefix == ADDRESS_BITS;

		if (!covers_port(rule, port) ||
		    !(address ? covers_address(rule, address) : covers_name(rule, name)))
			continue;
		if (rule->action == RULE_DENY)
			return VERDICT_DENIED;
		if (rule->action == RULE_ALLOW)
			verdict = MAX(verdict, spelled ? VERDICT_SPELLED : VERDICT_COVERED);
	}
	return verdict;
}

enum verdict rules_decide_name(const struct rules *rules, const char *name, uint16_t port)
{
	return decide(rules, name, NULL, port);
}

enum verdict rules_decide_address(const struct rules *rules, const struct in6_addr *address,
				  uint16_t port)
{
	return decide(rules, "", address, port);
}

enum verdict rules_decide_lookup(const struct rules *rules, const char *name)
{
	enum verdict best =
		MAX(rules_decide_name(rules, name, 80), rules_decide_name(rules, name, 443));

	for (size_t i = 0; i < rules->count && !verdict_allows(best); i++) {
		const struct rule *rule = &rules->items[i];

		if (rule->action == RULE_ALLOW && rule->port && covers_name(rule, name))
			best = MAX(best, rules_decide_name(rules, name, rule->port));
	}
	return best;
}

enum verdict rules_decide_connect(const struct rules *rules, enum verdict host,
				  const struct in6_addr *address, uint16_t port,
				  enum address_scope scope)
{
	enum verdict own = rules_decide_address(rules, address, port);

	if (own == VERDICT_DENIED || own == VERDICT_SPELLED)
		return own;
	if (scope == ADDRESS_HOST)
		return VERDICT_UNLISTED;
	/* Whoever can add a subdomain could otherwise point it into the LAN. */
	if (scope == ADDRESS_LAN && host != VERDICT_SPELLED)
		return own;
	return host;
}

const struct rule *rules_find_resolve(const struct rules *rules, const char *name, uint16_t port)
{
	for (size_t i = rules->count; i-- > 0;) {
		const struct rule *rule = &rules->items[i];

		if (rule->action == RULE_RESOLVE && rule->port == port && covers_name(rule, name))
			return rule;
	}
	return NULL;
}
