/* Which of the agent's keys a task may use, and to log in where. */
#pragma once

#include "base/channel.h"
#include "policy/policy.h"

struct ssh_key {
	struct buffer blob;
	char *endpoint; /* HOST:PORT, for a host's key */
};

struct ssh_keys {
	struct ssh_key *items;
	size_t count;
};

struct ssh_grant {
	const char *socket; /* the host's agent; NULL if nothing is granted */
	struct ssh_keys own, hosts;
};

/*
 * Finds the keys, and queues the guest's known_hosts and variable. Dies with the fix if any is
 * missing.
 */
void ssh_grant_prepare(struct ssh_grant *grant, const struct policy *policy,
		       struct channel *config);
