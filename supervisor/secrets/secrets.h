/* Getting the secrets' values, for the gateway when it asks. */
#pragma once

#include "supervisor/audit/audit.h"
#include "supervisor/secrets/fetch.h"

struct secrets {
	const struct policy *policy;
	struct audit *audit;
	struct channel *gateway;
	struct fetch fetches[SECRET_LIMIT];
};

/*
 * Makes the placeholders, at random unless there is a seed, and adds each secret's variable to the
 * guest's environment. Dies if a source is missing or within the guest's reach, or if a value would
 * get into the guest unasked.
 */
void secrets_prepare(struct policy *policy, const struct strings *command, const char *seed);

/*
 * Logs which are exposed, and sends those that cost nothing to get, so that their echo is caught.
 */
void secrets_start(struct secrets *secrets, const struct policy *policy, struct audit *audit,
		   struct channel *gateway);

/* The gateway gets an answer, now or in a later turn. */
void secrets_request(struct secrets *secrets, const char *name);

void secrets_watch(const struct secrets *secrets, struct loop *loop);
void secrets_turn(struct secrets *secrets, const struct loop *loop);

/* Kills the commands that are still running. */
void secrets_end(struct secrets *secrets);
