/* The secrets' values. The gateway asks the supervisor for one by name when a request needs it. */
#pragma once

#include "net/net.h"
#include "protocol/report.h"

enum vault_answer {
	VAULT_READY,
	VAULT_WAIT, /* until the next vault_take_answer */
	VAULT_FAILED,
};

struct held_secret {
	const struct secret_terms *terms;
	char *value;
	char *previous;	       /* it may still be echoed, and still be valid */
	int64_t settled_until; /* the value or the failure stands */
	bool failed;
	bool wanted;
};

struct vault {
	struct held_secret secrets[SECRET_LIMIT];
	int report_fd;
};

/* A set of secrets is a mask of their indexes. */
#define FOR_EACH_HELD(secret, vault, set)  \
	FOR_EACH(secret, (vault)->secrets) \
		if ((set)&BIT((secret) - (vault)->secrets))

void vault_init(struct vault *vault, const struct secret_terms terms[SECRET_LIMIT], int report_fd);
void vault_free(struct vault *vault);

enum vault_answer vault_request(struct vault *vault, struct held_secret *secret);

/* ANSWER_SECRET or ANSWER_NO_SECRET. */
void vault_take_answer(struct vault *vault, const struct report *answer);
