/* A credential that the guest can use and not read. Its hosts are rules, of RULE_SECRET. */
#pragma once

#include "base/alloc.h"
#include "base/util.h"

enum {
	SECRET_LIMIT = 32,
	SECRET_TELLING_LENGTH = 8, /* a shorter value may well turn up by chance */
	SECRET_NAME_SIZE = 64,
	SECRET_VALUE_LIMIT = 16 * KIB,
};

/* What the gateway is told. It has no pointers. */
struct secret_terms {
	char name[SECRET_NAME_SIZE];
	char header[64];    /* in lower case; several with commas */
	char carriers[256]; /* more headers, and ?parameters, that hold credentials; with commas */
	char placeholder[256];
};

enum secret_source {
	SECRET_FROM_VARIABLE,
	SECRET_FROM_FILE,
	SECRET_FROM_COMMAND,
};

struct secret {
	struct secret_terms terms;
	enum secret_source source;
	char *from;	 /* the variable, file or command; NULL for the variable of its own name */
	char *field;	 /* of JSON, or NULL */
	char *user;	 /* for git, or NULL */
	char prefix[32]; /* of its placeholder */
	uint64_t ttl_ms; /* 0: the source's default */
	uint64_t timeout_ms;
	bool brokered; /* it has a host */
	bool exposed;  /* the guest gets the real value */
};

struct policy;

/*
 * Sets `*secret` to the one of that name, which is added if need be. Returns NULL, or the problem.
 */
const char *secret_find(struct policy *policy, const char *name, struct secret **secret);

/* For the settings table: NAME@HOST, and NAME. */
const char *secret_set_brokered(struct policy *policy, const char *value);
const char *secret_set_exposed(struct policy *policy, const char *value);

/* Once all is read: with --no-api-check, a request that still has a format opens its host. */
void secrets_lift_check(struct policy *policy);

/* Once all is read. Returns NULL, or a message to be freed. */
char *secrets_check(const struct policy *policy);

/*
 * A message to be freed if a brokered secret's variable is set, or if its value, where that is not
 * NULL, would get into the guest. Otherwise NULL.
 */
char *secret_check_not_given(const char *name, const char *value, const struct strings *command,
			     const struct strings *environment);
