#include "policy/network.h"

#include "base/alloc.h"
#include "policy/request.h"

bool rules_add(struct rules *rules, const struct rule *rule)
{
	if (rules->count == RULE_COUNT_LIMIT)
		return false;
	rules->items = xresize(rules->items, rules->count + 1, sizeof(*rule));
	memcpy(&rules->items[rules->count++], rule, sizeof(*rule));
	return true;
}

static bool grants(const struct rule *rule)
{
	return rule->action == RULE_ALLOW || rule->action == RULE_SECRET;
}

bool rules_allow_anything(const struct rules *rules)
{
	FOR_EACH_RULE(rule, rules)
		if (grants(rule))
			return true;
	return false;
}

/* A rule on requests shuts out all but HTTP, and one without a port is not meant to stop ssh. */
static bool covers_port(const struct rule *rule, uint16_t port)
{
	if (rule->port)
		return rule->port == port;
	return grants(rule) ? port_is_web(port) : !*rule->methods || port != PORT_SSH;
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

static bool covers_connection(const struct rule *rule, const struct question *question)
{
	return covers_port(rule, question->port) &&
	       (question->name ? covers_name(rule, question->name)
			       : covers_address(rule, &question->address));
}

/* To deny some requests says nothing of the connection. To allow some allows it. */
static bool covers_request(const struct rule *rule, const struct question *question)
{
	if (!*rule->methods)
		return true;
	return question->method ? request_matches(rule, question->method, question->path)
				: rule->action != RULE_DENY;
}

bool rule_covers(const struct rule *rule, const struct question *question)
{
	return covers_connection(rule, question) && covers_request(rule, question);
}

/* What the rules of one action say. */
struct say {
	const struct rule *rule; /* the weightiest that covers the question */
	const struct rule *any;	 /* one at all, on any host */
	bool whole, partial;	 /* some rule on this connection is without methods; with them */
};

static int weight(const struct rule *rule)
{
	if (rule->action == RULE_DENY)
		return rule->administrator;
	return rule->kind == RULE_NAME || rule->prefix == ADDRESS_BITS;
}

static void hear(struct say *say, const struct rule *rule, const struct question *question)
{
	say->any = say->any ?: rule;
	if (!covers_connection(rule, question))
		return;
	*(*rule->methods ? &say->partial : &say->whole) = true;
	if ((!say->rule || weight(rule) > weight(say->rule)) && covers_request(rule, question))
		say->rule = rule;
}

/*
 * A secret allows its whole host only where no rule says which requests are wanted. One that has
 * been removed counts too, or taking it back would allow more.
 */
static const struct rule *find_grant(const struct rules *rules, const struct question *question,
				     const struct say says[RULE_ACTION_COUNT])
{
	const struct rule *best = says[RULE_ALLOW].rule;
	bool narrowed = says[RULE_ALLOW].partial || says[RULE_REMOVED].partial;

	FOR_EACH_RULE(rule, rules)
		if (rule->action == RULE_SECRET && (*rule->methods || !narrowed) &&
		    (!best || weight(rule) > weight(best)) && rule_covers(rule, question))
			best = rule;
	return best;
}

/* No secret goes there, but another account's credential could. */
static bool is_plain_port_of_secret(const struct rules *rules, const struct question *question)
{
	FOR_EACH_RULE(rule, rules)
		if (rule->action == RULE_SECRET && question->port == PORT_HTTP && question->name &&
		    covers_name(rule, question->name))
			return true;
	return false;
}

struct decision rules_decide(const struct rules *rules, const struct question *question)
{
	struct say says[RULE_ACTION_COUNT] = {};
	const struct say *allow = &says[RULE_ALLOW], *deny = &says[RULE_DENY],
			 *bound = &says[RULE_BOUND], *secret = &says[RULE_SECRET],
			 *narrow = &says[RULE_NARROW];

	FOR_EACH_RULE(rule, rules)
		hear(&says[rule->action], rule, question);

	const struct rule *grant = find_grant(rules, question, says);
	bool inspect = deny->partial || secret->whole || secret->partial ||
		       (allow->partial && !allow->whole) || (bound->partial && !bound->whole) ||
		       (narrow->partial && !narrow->whole) ||
		       is_plain_port_of_secret(rules, question);

	if (deny->rule && deny->rule->administrator)
		return (struct decision){ VERDICT_DENIED, deny->rule };
	if (bound->any && !bound->rule)
		return (struct decision){ VERDICT_DENIED, bound->any };
	if (deny->rule)
		return (struct decision){ VERDICT_DENIED, deny->rule };
	if (narrow->any && !narrow->rule)
		return (struct decision){ VERDICT_DENIED, narrow->any };
	if (grant)
		return (struct decision){ weight(grant) ? VERDICT_SPELLED : VERDICT_COVERED, grant,
					  inspect };
	return (struct decision){ question->approved ? VERDICT_SPELLED : VERDICT_UNLISTED, NULL,
				  inspect };
}

const struct rule *rules_find_format(const struct rules *rules, const struct question *question)
{
	const struct rule *first = NULL;

	FOR_EACH_RULE(rule, rules) {
		if (rule->action != RULE_SECRET || !rule_covers(rule, question))
			continue;
		if (!*rule->format)
			return NULL;
		first = first ?: rule;
	}
	return first;
}

struct decision rules_decide_lookup(const struct rules *rules, const char *name)
{
	struct decision best = rules_decide(rules, &(struct question){ name, .port = PORT_HTTPS });
	struct decision other = rules_decide(rules, &(struct question){ name, .port = PORT_HTTP });

	if (!verdict_allows(best.verdict) && other.verdict != VERDICT_DENIED)
		best = other;
	FOR_EACH_RULE(rule, rules) {
		if (verdict_allows(best.verdict) || !grants(rule) || !rule->port ||
		    !covers_name(rule, name))
			continue;
		other = rules_decide(rules, &(struct question){ name, .port = rule->port });
		if (verdict_allows(other.verdict))
			best = other;
	}
	return best;
}

struct decision rules_decide_connect(const struct rules *rules, enum verdict host,
				     const struct in6_addr *address, uint16_t port,
				     enum address_scope scope)
{
	struct decision own =
		rules_decide(rules, &(struct question){ .address = *address, .port = port });

	/* The bounds have been met by the name, and need not list its address too. */
	if (own.rule && (own.rule->action == RULE_BOUND || own.rule->action == RULE_NARROW)) {
		own = (struct decision){};
		FOR_EACH_RULE(rule, rules)
			if (rule->action == RULE_DENY &&
			    rule_covers(rule,
					&(struct question){ .address = *address, .port = port }))
				own = (struct decision){ VERDICT_DENIED, rule };
	}
	if (own.verdict == VERDICT_DENIED || own.verdict == VERDICT_SPELLED)
		return own;
	if (scope == ADDRESS_HOST)
		return (struct decision){};
	/* Whoever can add a subdomain could otherwise point it into the LAN. */
	if (scope == ADDRESS_LAN && host != VERDICT_SPELLED)
		return own;
	return (struct decision){ host };
}

const struct rule *rules_find_resolve(const struct rules *rules, const char *name, uint16_t port)
{
	const struct rule *last = NULL;

	FOR_EACH_RULE(rule, rules)
		if (rule->action == RULE_RESOLVE && rule->port == port && covers_name(rule, name))
			last = rule;
	return last;
}
