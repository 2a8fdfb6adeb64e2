/* What the network rules allow. The stack asks first, and the gateway asks again. */
#pragma once

#include "policy/rule.h"

enum {
	RULE_LIMIT = 10000
};

struct rules {
	struct rule *items;
	size_t count;
};

enum verdict {
	VERDICT_UNLISTED,
	VERDICT_DENIED,
	VERDICT_COVERED, /* allowed by a wildcard or a range of addresses */
	VERDICT_SPELLED, /* allowed by a rule for this very name or address */
};

static inline bool verdict_allows(enum verdict verdict)
{
	return verdict >= VERDICT_COVERED;
}

/* False if that would be more than RULE_LIMIT rules. */
bool rules_add(struct rules *rules, const struct rule *rule);
bool rules_allow_anything(const struct rules *rules);

/* Names are normalized. A deny beats every allow, whatever their order. */
enum verdict rules_decide_name(const struct rules *rules, const char *name, uint16_t port);
enum verdict rules_decide_address(const struct rules *rules, const struct in6_addr *address,
				  uint16_t port);

/* Whether a name may be looked up: it is allowed on some port. */
enum verdict rules_decide_lookup(const struct rules *rules, const char *name);

/*
 * Whether to connect to an address, after `host` (the verdict on the name or address that the
 * guest asked for) allowed it. `scope` is the address's, or ADDRESS_HOST if it is the host's own.
 */
enum verdict rules_decide_connect(const struct rules *rules, enum verdict host,
				  const struct in6_addr *address, uint16_t port,
				  enum address_scope scope);

/* The last RULE_RESOLVE for this name and port, or NULL. */
const struct rule *rules_find_resolve(const struct rules *rules, const char *name, uint16_t port);
