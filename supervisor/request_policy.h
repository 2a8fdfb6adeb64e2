/* The policy for one request to a running VM. The files may have changed since that started. */
#pragma once

#include "policy/policy.h"

struct request_terms {
	const char *const *keys; /* of the options that such a request takes, and then NULL */
	bool reads_user_files;	 /* besides the administrator's */
};

/*
 * Fills `policy` from the files as they are now, under the VM's workspace and profile, applies the
 * options and enforces the limits. Returns NULL, or a message to be freed. Either way the caller
 * frees `policy`.
 */
char *request_policy_make(struct policy *policy, const struct policy *vm,
			  const struct request_terms *terms, const struct strings *options);
