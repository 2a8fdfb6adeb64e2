/* One network rule, and how it is spelled. Rules hold no pointers, so a child can be sent them. */
#pragma once

#include "policy/address.h"

enum {
	HOST_NAME_SIZE = 254,
	ENDPOINT_TEXT_SIZE = HOST_NAME_SIZE + sizeof("[]:65535"),
	PORT_SSH = 22,
	PORT_HTTP = 80,
	PORT_HTTPS = 443,
};

/* The format of a listed request that names none. */
#define FORMAT_NO_BODY "no-body"

enum rule_action {
	RULE_ALLOW,
	RULE_DENY,
	RULE_RESOLVE, /* name and port lead to address and resolved_port; allows nothing */
	RULE_SECRET,  /* where a secret is used, which is allowed too */
	RULE_BOUND,   /* if there are any, all that none covers is denied */
	RULE_NARROW,  /* the same once more, within the bounds, for a request to hutch serve */
	RULE_REMOVED, /* from a running VM */
	RULE_ACTION_COUNT,
};

enum rule_kind {
	RULE_NAME,
	RULE_SUBDOMAINS, /* of name, at any depth */
	RULE_NETWORK,	 /* address and prefix */
};

struct rule {
	enum rule_action action;
	enum rule_kind kind;
	char name[HOST_NAME_SIZE];
	struct in6_addr address;
	uint8_t prefix;
	uint16_t port; /* 0: ports 80 and 443 to allow, every port to deny */
	uint16_t resolved_port;
	char methods[48]; /* as in GET|PUT, or *; empty for a rule on whole connections */
	char path[256];	  /* a pattern, with its escapes; it never ends with a slash */
	char format[32];  /* that a secret's request must be in, or empty */
	uint8_t secret;	  /* an index into the policy's secrets */
	bool administrator;
	uint32_t entry; /* the index of the policy's entry that it came from */
};

/* These return NULL, or what is wrong with the text and how to write it. */
const char *rule_parse(const char *text, enum rule_action action, struct rule *rule);
/* An allow rule for the host and port of an http or https URL. */
const char *rule_parse_url(const char *url, struct rule *rule);

/* The rule as it would be written, but for its action. The caller frees the result. */
char *rule_format(const struct rule *rule);

/* Copies a host name in lower case and without a final dot. False if it is not a host name. */
bool host_name_normalize(const char *text, char name[HOST_NAME_SIZE]);

/* HOST:PORT as a rule would spell it, for a name or an address. */
void endpoint_format(const char *host, uint16_t port, char text[ENDPOINT_TEXT_SIZE]);

/* Whether the rule is for a request to a model's API. */
bool rule_checks_body(const struct rule *rule);

static inline bool port_is_web(uint16_t port)
{
	return port == PORT_HTTP || port == PORT_HTTPS;
}
