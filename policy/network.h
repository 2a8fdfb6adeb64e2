/* What the network rules allow. The stack asks first, and the gateway asks again. */
#pragma once

#include "policy/rule.h"

enum {
	RULE_COUNT_LIMIT = 10000
};

struct rules {
	struct rule *items;
	size_t count;
};

#define FOR_EACH_RULE(item, list) FOR_EACH_OF(const struct rule, item, (list)->items, (list)->count)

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

/* A connection or, with a method, one request on it. */
struct question {
	const char *name; /* normalized; NULL for an address */
	struct in6_addr address;
	uint16_t port;
	const char *method;
	const char *path; /* decoded, as by request_path_parse */
	bool approved;	  /* the user has said yes to this connection */
};

struct decision {
	enum verdict verdict;
	const struct rule *rule; /* that decided, or NULL if none did */
	bool inspect;		 /* each request has to be decided, or may get a secret */
};

/* False if that would be more than RULE_COUNT_LIMIT rules. */
bool rules_add(struct rules *rules, const struct rule *rule);
bool rules_allow_anything(const struct rules *rules);

/*
 * The strongest first, whatever the order of the rules: the administrator's denials and bounds,
 * other denials, what is allowed, and then nothing.
 */
struct decision rules_decide(const struct rules *rules, const struct question *question);

/* Whether a rule has a say in this question. */
bool rule_covers(const struct rule *rule, const struct question *question);

/* The secret's rule whose format a request must be in. NULL if none, or a plain secret covers it.
 */
const struct rule *rules_find_format(const struct rules *rules, const struct question *question);

/* Whether a name may be looked up: it is allowed on some port. */
struct decision rules_decide_lookup(const struct rules *rules, const char *name);

/*
 * Whether to connect to an address, after `host` (the verdict on the name or address that the
 * guest asked for) allowed it. `scope` is the address's, or ADDRESS_HOST if it is the host's own.
 */
struct decision rules_decide_connect(const struct rules *rules, enum verdict host,
				     const struct in6_addr *address, uint16_t port,
				     enum address_scope scope);

/* The last RULE_RESOLVE for this name and port, or NULL. */
const struct rule *rules_find_resolve(const struct rules *rules, const char *name, uint16_t port);
